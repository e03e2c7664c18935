"""Calls, and what their attributes say of their effects."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, cast

from passmgr.errors import IRError
from passmgr.ir.basics.attribute_names import OF_FUNCTIONS, OF_RESULTS
from passmgr.ir.basics.attributes import (
    ANY_EFFECTS,
    NO_ACCESS,
    NO_ATTRIBUTES,
    READ,
    READ_WRITE,
    WRITE,
    Access,
    Attributes,
    MemoryEffects,
    checked_attributes,
    checked_per_parameter,
)
from passmgr.ir.basics.constants import FALSE, TRUE, InlineAsm
from passmgr.ir.basics.guard import put
from passmgr.ir.basics.header import checked_convention, one_of
from passmgr.ir.basics.spelling import quote
from passmgr.ir.basics.types import FunctionType, PointerType
from passmgr.ir.basics.values import Value
from passmgr.ir.globals import Callee
from passmgr.ir.instructions.instruction import Details, Instruction
from passmgr.ir.instructions.terminators import Terminator

if TYPE_CHECKING:
    from passmgr.ir.functions.block import Block
    from passmgr.ir.functions.function import Function

_INERT_BUNDLES = ('"ptrauth"', '"kcfi"', '"convergencectrl"', '"deactivation-symbol"')
_READING_BUNDLES = ('"deopt"', '"funclet"')
_MEMORY_INTRINSICS = ("memcpy", "memcpy.inline", "memmove", "memset", "memset.inline")


class CallBase(Instruction):
    """A `call`, an `invoke` or a `callbr`. Operands: the arguments, those of the bundles, and last the callee."""

    __slots__ = ()
    __match_args__ = ("callee", "arguments")

    def __init__(
        self,
        callee: Value,
        arguments: Iterable[Value] = (),
        function_type: FunctionType | None = None,
        name: str | None = None,
    ) -> None:
        arguments = tuple(arguments)
        details = Details(element_type=function_type, argument_attributes=(NO_ATTRIBUTES,) * len(arguments))
        if isinstance(callee, Callee):  # Attributes such as `byval` and `zeroext` must agree on both sides.
            function_type = function_type or callee.function_type
            details = details._replace(
                element_type=function_type,
                convention=callee.convention,
                return_attributes=callee.return_attributes,
                argument_attributes=(callee.parameter_attributes + details.argument_attributes)[: len(arguments)],
            )
        if function_type is None:
            raise IRError("an indirect call needs its function_type")
        Instruction.__init__(self, function_type.result, (*arguments, callee), details, name)

    @property
    def callee(self) -> Value:
        """What is called. To assign it changes neither the call's `function_type` nor its convention."""
        return self.operands[-1]

    @callee.setter
    def callee(self, callee: Value) -> None:
        if not isinstance(callee, Value) or not isinstance(callee.type, PointerType):
            raise IRError(f"a callee is a function or another pointer, not {callee!r}")
        self.set_operand(-1, callee)

    @property
    def convention(self) -> str:
        """The calling convention, or "" for C's. Behaviour is undefined unless it is the callee's."""
        return self.details.convention

    @convention.setter
    def convention(self, convention: str) -> None:
        self.set_details(self.details._replace(convention=checked_convention(convention)))

    @property
    def tail(self) -> str:
        """`tail`, `musttail`, `notail` or ""."""
        return self.details.tail

    @tail.setter
    def tail(self, word: str) -> None:
        if word and self.opcode != "call":
            raise IRError(f"only a call can be '{word}'")
        checked = one_of(word, ("tail", "musttail", "notail"), "a tail marker") if word else ""
        self.set_details(self.details._replace(tail=checked))

    @property
    def attributes(self) -> Attributes:
        """The function attributes that the call itself states. `has_attribute` also asks the callee."""
        return self.details.attributes

    @attributes.setter
    def attributes(self, attributes: Iterable[str]) -> None:
        checked = checked_attributes(attributes, OF_FUNCTIONS, self.details.attributes)
        self.set_details(self.details._replace(attributes=checked))

    @property
    def return_attributes(self) -> Attributes:
        """The attributes of the result that the call itself states."""
        return self.details.return_attributes

    @return_attributes.setter
    def return_attributes(self, attributes: Iterable[str]) -> None:
        checked = checked_attributes(attributes, OF_RESULTS, self.details.return_attributes)
        self.set_details(self.details._replace(return_attributes=checked))

    @property
    def argument_attributes(self) -> tuple[Attributes, ...]:
        """The attributes of each argument that the call itself states."""
        return self.details.argument_attributes

    @argument_attributes.setter
    def argument_attributes(self, attributes: Iterable[Iterable[str]]) -> None:
        checked = checked_per_parameter(attributes, self.details.argument_attributes)
        self.set_details(self.details._replace(argument_attributes=checked))

    @property
    def function_type(self) -> FunctionType:
        """The signature that the call assumes."""
        return cast(FunctionType, self.details.element_type)

    @property
    def called_function(self) -> Function | None:
        """The callee, if the call is direct and has the callee's own type."""
        callee = self.operands[-1]
        if isinstance(callee, Callee) and callee._function_type is self.details.element_type:
            return callee  # type: ignore[return-value]
        return None

    @property
    def arguments(self) -> Sequence[Value]:
        """The values that are passed. `set_operand` changes one."""
        return self.operands[: len(self.details.argument_attributes)]

    @property
    def bundles(self) -> list[tuple[str, Sequence[Value]]]:
        """Each operand bundle: its tag, without quotation marks, and its operands."""
        bundles, start = [], len(self.details.argument_attributes)
        for tag, count in self.details.bundles:
            bundles.append((tag[1:-1], self.operands[start : start + count]))
            start += count
        return bundles

    @bundles.setter
    def bundles(self, bundles: Iterable[tuple[str, Iterable[Value]]]) -> None:
        listed = [(tag, tuple(values)) for tag, values in bundles]
        added = [value for _, values in listed for value in values]
        if not all(isinstance(tag, str) for tag, _ in listed) or not all(isinstance(each, Value) for each in added):
            raise IRError(f"a bundle is a tag and a list of values; these are not: {listed!r}")
        arguments = self.arguments
        self._drop_uses(self.operands[len(arguments) : -1])
        put(self, "operands", (*arguments, *added, self.operands[-1]))
        self._add_uses(added)
        tags = [quote(tag) if '"' in tag else f'"{tag}"' for tag, _ in listed]
        counts = [len(values) for _, values in listed]
        self.set_details(self.details._replace(bundles=tuple(zip(tags, counts, strict=True))))
        self._touch()

    @property
    def intrinsic(self) -> str | None:
        """Which intrinsic is called: "memcpy" for `llvm.memcpy.p0.p0.i64`. A rare one keeps its type suffixes."""
        callee = self.operands[-1]
        return callee._intrinsic.name if isinstance(callee, Callee) and callee._intrinsic else None

    @property
    def lifetime_pointer(self) -> Value | None:
        """The slot of a lifetime marker, in the one-argument or the older two-argument form; None for other calls."""
        count = len(self.details.argument_attributes)
        return self.operands[count - 1] if count and self.intrinsic in ("lifetime.start", "lifetime.end") else None

    @property
    def is_volatile(self) -> bool:
        """Whether it is a volatile `memcpy`, `memmove` or `memset`."""
        return self.intrinsic in _MEMORY_INTRINSICS and self.operands[len(self.arguments) - 1] is not FALSE

    def has_attribute(self, name: str) -> bool:
        """Whether the call or its callee has a function attribute. An intrinsic has its own, however declared."""
        if name in self.details.attributes._values:
            return True
        callee = self.operands[-1]
        if not isinstance(callee, Callee):
            return False
        return name in (callee._intrinsic or callee._header).attributes._values

    def argument_attribute(self, index: int, name: str) -> str | None:
        """An argument's attribute, from the call or else the callee: its value, "" if it has none, or None."""
        found = self.details.argument_attributes[index]._values.get(name)
        callee = self.called_function
        if found is None and callee is not None:
            known = callee._intrinsic
            declared = callee._header.parameter_attributes if known is None else known.parameters
            if index < len(declared):
                found = declared[index]._values.get(name)
        return found

    def return_attribute(self, name: str) -> str | None:
        """An attribute of the result, as `argument_attribute` gives one."""
        found = self.details.return_attributes.get(name)
        callee = self.called_function
        if found is not None or callee is None:
            return found
        return (callee.return_attributes if callee._intrinsic is None else callee._intrinsic.result).get(name)

    @property
    def memory(self) -> MemoryEffects:
        """What the callee may do to memory. The copy of a `byval` argument is made besides; see `argument_access`."""
        details, callee = self.details, self.operands[-1]
        if not isinstance(callee, Callee):
            return details.attributes.memory
        if callee._intrinsic is not None and self.is_volatile:
            return ANY_EFFECTS
        effects = (callee._intrinsic or callee._header).attributes.memory
        if details.bundles:
            added = self._bundle_access()
            effects = MemoryEffects(*(access.join(added) for access in effects))
        return effects.meet(details.attributes.memory)

    def argument_access(self, index: int) -> Access:
        """What the call may do through one pointer argument."""
        if self.argument_attribute(index, "byval") is not None:
            return READ
        access = self.memory.arguments
        for name, allowed in (("readnone", NO_ACCESS), ("readonly", READ), ("writeonly", WRITE)):
            if self.argument_attribute(index, name) is not None:
                access = access.meet(allowed.join(self._bundle_access()))
        return access

    def _bundle_access(self) -> Access:
        tags = [tag for tag, _ in self.details.bundles if tag not in _INERT_BUNDLES]
        if not tags or self.intrinsic == "assume":
            return NO_ACCESS
        return READ if all(tag in _READING_BUNDLES for tag in tags) else READ_WRITE

    @property
    def may_read(self) -> bool:
        """Whether it may read memory."""
        return self.memory.reads or any(
            self.argument_attribute(index, "byval") is not None for index in range(len(self.arguments))
        )

    @property
    def may_write(self) -> bool:
        """Whether it may write memory, or counts as doing so."""
        return self.memory.writes

    @property
    def may_unwind(self) -> bool:
        """Whether an exception may leave it."""
        callee = self.operands[-1]
        if isinstance(callee, InlineAsm) and not callee.has_keyword("unwind"):
            return False
        return not self.has_attribute("nounwind")

    @property
    def will_return(self) -> bool:
        """False if it may run for ever or end the program."""
        return self.has_attribute("willreturn") and not self.is_volatile


class Call(CallBase):
    """A `call`."""

    __slots__ = ()
    opcode = "call"

    @property
    def is_removable(self) -> bool:
        """Whether it can be erased once nothing uses its result."""
        if not self.has_attribute("willreturn") or self.details.tail == "musttail":
            return False
        intrinsic, callee = self.intrinsic, self.operands[-1]
        if intrinsic == "assume":
            return self.operands[0] is TRUE and not self.details.bundles
        if isinstance(callee, InlineAsm) and callee.has_keyword("sideeffect"):
            return False
        return intrinsic == "stacksave" or not (self.may_unwind or self.may_write)


class Invoke(CallBase, Terminator):
    """A call with two ways out. Its result exists only along the edge to `normal`."""

    __slots__ = ()
    opcode = "invoke"

    def __init__(
        self,
        callee: Value,
        arguments: Iterable[Value],
        normal: Block,
        unwind: Block,
        function_type: FunctionType | None = None,
        name: str | None = None,
    ) -> None:
        self.targets = (normal, unwind)
        super().__init__(callee, arguments, function_type, name)

    @property
    def normal(self) -> Block:
        """Where control goes when the callee returns."""
        return self.targets[0]

    @property
    def unwind(self) -> Block:
        """Where control goes when the callee throws."""
        return self.targets[1]


class CallBr(CallBase, Terminator):
    """`asm goto`. Its targets are the block that it falls through to, then the indirect ones."""

    __slots__ = ()
    opcode = "callbr"

    def __init__(
        self,
        callee: Value,
        arguments: Iterable[Value],
        targets: Iterable[Block],
        function_type: FunctionType | None = None,
        name: str | None = None,
    ) -> None:
        self.targets = tuple(targets)
        super().__init__(callee, arguments, function_type, name)
