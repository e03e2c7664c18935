"""What all instructions share: operands, a place in a block, flags, metadata and effects."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from passmgr.errors import IRError
from passmgr.ir.basics.attributes import NO_ATTRIBUTES, Attributes
from passmgr.ir.basics.constants import ConstantInt, Poison
from passmgr.ir.basics.guard import put, unguarded
from passmgr.ir.basics.types import Type
from passmgr.ir.basics.values import Local, Value, checked_name
from passmgr.ir.metadata import DILocation, MDNode
from passmgr.ir.metadata.attachments import Attachments, checked_attachment, read_attachments

if TYPE_CHECKING:
    from passmgr.ir.functions.block import Block
    from passmgr.ir.functions.function import Function
    from passmgr.ir.instructions.debug import DebugRecord

FAST_MATH_FLAGS = frozenset({"fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"})
POISON_FLAGS = frozenset(
    {"nuw", "nsw", "exact", "disjoint", "nneg", "samesign", "inbounds", "nusw", "nnan", "ninf", "fast"}
)
UNWINDS_TO_CALLER = "unwind to caller"  # The flag of a catchswitch whose targets are all handlers.
_OTHER_FLAGS = frozenset({"volatile", "weak", "cleanup", "inalloca", "swifterror", UNWINDS_TO_CALLER})
_FLAGS = FAST_MATH_FLAGS | POISON_FLAGS | _OTHER_FLAGS
_IMPLIED_FLAGS = {"fast": FAST_MATH_FLAGS, "inbounds": frozenset({"nusw"})}
NOWHERE: Any = None  # The `block` of an instruction that is in none.


class Details(NamedTuple):
    """All that an instruction says besides its opcode, type, operands and metadata.

    It is immutable and hashable, so instructions share one, and it can be part of a key.
    """

    flags: frozenset[str] = frozenset()  # Also `volatile`, `weak`, `cleanup`, `inalloca` and `swifterror`.
    predicate: str = ""  # Of a comparison; the operation of an `atomicrmw`.
    element_type: Type | None = None  # What is allocated or indexed; the function type of a call.
    align: int | None = None
    ordering: str | None = None
    failure_ordering: str | None = None
    syncscope: str | None = None  # With its quotation marks.
    indices: tuple[int, ...] = ()
    clauses: tuple[str, ...] = ()  # `catch` or `filter`, for each operand of a `landingpad`.
    tail: str = ""
    convention: str = ""
    address_space: int | None = None  # Of a call, where it was written.
    return_attributes: Attributes = NO_ATTRIBUTES
    argument_attributes: tuple[Attributes, ...] = ()  # One for each argument.
    attributes: Attributes = NO_ATTRIBUTES
    bundles: tuple[tuple[str, int], ...] = ()  # Each tag, with its quotation marks, and its number of operands.


PLAIN = Details()


class Instruction(Local):
    """One instruction. An assignment to it takes effect and counts in the function's `revision`, or raises."""

    __slots__ = ("_meta", "_next", "_order", "_prev", "_records", "block", "details", "operands")
    opcode: ClassVar[str]
    is_terminator: ClassVar[bool] = False
    is_pad: ClassVar[bool] = False  # landingpad, catchpad, cleanuppad or catchswitch: first in its block, after phis.

    operands: Sequence[Value]
    details: Details
    block: Block
    _prev: Instruction | None
    _next: Instruction | None
    _order: float  # Meaningful while the block's `_ordered` holds.
    _meta: str  # As printed: ", !tbaa !5, !dbg !7".
    _records: tuple[DebugRecord, ...]

    def __init__(
        self, type: Type, operands: Iterable[Value] = (), details: Details = PLAIN, name: str | None = None
    ) -> None:
        operands = tuple(operands)
        for operand in operands:
            if not isinstance(operand, Value):
                raise self._not_a_value(operand)
        put(self, "type", type)
        put(self, "operands", operands)
        put(self, "details", details)
        put(self, "block", NOWHERE)
        put(self, "_name", checked_name(name))
        put(self, "_users", {})
        put(self, "_debug", None)
        put(self, "_prev", None)
        put(self, "_next", None)
        put(self, "_meta", "")
        put(self, "_records", ())
        self._add_uses(operands)

    def clone(self, values: Mapping[Value, Value] | None = None) -> Self:
        """A copy that is in no block yet, with its operands looked up in `values`. Debug records are not copied."""
        made: Self = object.__new__(unguarded(self.__class__))
        made.type, made.details, made._name, made._meta = self.type, self.details, self._name, self._meta
        made.operands = tuple([values.get(old, old) for old in self.operands] if values else self.operands)
        made.block = NOWHERE
        made._users = {}
        made._debug = made._prev = made._next = None
        made._records = ()
        made.__class__ = self.__class__
        made._add_uses(made.operands)
        return made

    # Place

    @property
    def function(self) -> Function:
        """The function that it is in. It is an error to ask one that is in no block."""
        return self._placed().function

    @property
    def is_erased(self) -> bool:
        """True when it is in no block: erased, or not inserted yet."""
        return self.block is NOWHERE

    @property
    def previous(self) -> Instruction | None:
        """The instruction before it in its block, or None."""
        return self._prev

    @property
    def next(self) -> Instruction | None:
        """The instruction after it in its block, or None."""
        return self._next

    def comes_before(self, other: Instruction) -> bool:
        """Whether this stands earlier than another instruction of the same block, in amortised constant time."""
        if not self.block._ordered:
            self.block._number()
        return self._order < other._order

    def insert_before(self, anchor: Instruction) -> Self:
        """Put this instruction, new or already placed, just before another."""
        block = anchor._placed()
        if anchor is not self:
            self._detach()
            block._link(self, anchor)
        return self

    def insert_after(self, anchor: Instruction) -> Self:
        """Put this instruction, new or already placed, just after another."""
        block = anchor._placed()
        if anchor is not self:
            self._detach()
            block._link(self, anchor._next)
        return self

    def erase(self) -> None:
        """Remove an instruction that nothing uses. Debug records that described it say poison from here on."""
        if self._users and (len(self._users) > 1 or self not in self._users):
            user = next(user for user in self._users if user is not self)
            raise IRError(f"cannot erase '{self}': '{user}' still uses it")
        self._discard()

    def replace_with(self, new: Value | int) -> None:
        """Give all uses to `new` and erase this. A `new` instruction that is in no block takes this one's place."""
        if new is self:
            return
        if isinstance(new, int):
            new = ConstantInt(self.type, new)
        elif isinstance(new, Instruction) and new.block is NOWHERE and new.type is self.type:
            new.insert_before(self)
            new._name = new._name or self._name
            if new.get_metadata("dbg") is None:
                new.set_metadata("dbg", self.get_metadata("dbg"))
        self.replace_uses(new)
        self.erase()

    # Operands

    def set_operand(self, index: int, new: Value) -> None:
        """Take `new` as one operand."""
        old = self.operands[index]
        if old is not new:
            if not isinstance(new, Value):
                raise self._not_a_value(new)
            operands = list(self.operands)
            operands[index] = new
            put(self, "operands", tuple(operands))
            self._drop_uses((old,))
            self._add_uses((new,))
            self._touch()

    def replace_operand(self, old: Value, new: Value) -> None:
        """Take `new` wherever `old` is an operand."""
        count = self.operands.count(old)
        if count and old is not new:
            if not isinstance(new, Value):
                raise self._not_a_value(new)
            put(self, "operands", tuple([new if operand is old else operand for operand in self.operands]))
            self._move_uses(old, new, count)

    # Flags, details and metadata

    @property
    def flags(self) -> frozenset[str]:
        """Words such as `nsw`, `exact`, `inbounds`, `fast` and `volatile`."""
        return self.details.flags

    @flags.setter
    def flags(self, flags: Iterable[str]) -> None:
        self.set_flags(flags)

    def set_flags(self, flags: Iterable[str]) -> None:
        """Have exactly these flags. The verifier checks that they suit the opcode."""
        self.set_details(self.details._replace(flags=flag_set(flags)))

    def drop_poison_flags(self) -> None:
        """Drop the flags under which the result can be poison although no operand is."""
        if self.details.flags & POISON_FLAGS:
            self.set_flags(_with_implied(self.details.flags) - POISON_FLAGS)

    def intersect_flags(self, other: Instruction) -> None:
        """Keep only the flags that `other` has too, as an instruction must before it stands in for another."""
        if not self.details.flags <= other.details.flags:
            common = _with_implied(self.details.flags) & _with_implied(other.details.flags)
            self.set_flags(common.difference(*(_IMPLIED_FLAGS[f] - {f} for f in common if f in _IMPLIED_FLAGS)))

    def set_details(self, details: Details) -> None:
        """Change anything in `details`, as in `load.set_details(load.details._replace(align=4))`."""
        if not isinstance(details, Details):
            raise IRError(f"the details of an instruction are a Details, not {details!r}")
        if details != self.details:
            put(self, "details", details)
            self._touch()

    @property
    def metadata(self) -> Mapping[str, str]:
        """The attachments, such as `{"tbaa": "!5"}`. The module's `metadata` says what the nodes hold."""
        return Attachments(read_attachments(self._meta) if self._meta else ())

    def get_metadata(self, kind: str) -> str | None:
        """The node that is attached as `kind`, as text."""
        meta = self._meta
        if kind not in meta:
            return None
        if "{" in meta or "(" in meta:
            return read_attachments(meta).get(kind)
        return meta.partition(f", !{kind} ")[2].partition(",")[0] or None

    def set_metadata(self, kind: str, node: MDNode | str | None) -> None:
        """Attach a node: an object, a number (`!5`) or its text (`!{i32 0, i32 2}`). None removes the attachment."""
        if node is not None:
            node = checked_attachment(
                None if self.block is NOWHERE else self.block.function.module.metadata, kind, node
            )
        if self.get_metadata(kind) != node:
            if not self._meta:
                put(self, "_meta", f", !{kind} {node}")
            else:
                attachments = read_attachments(self._meta) | {kind: node}
                self._meta = "".join([f", !{key} {value}" for key, value in attachments.items() if value])
            self._touch()

    def attachment(self, kind: str) -> MDNode | None:
        """The node that is attached as `kind`, such as "range" or "tbaa"."""
        node = self.get_metadata(kind)
        return None if node is None else self.function.module.metadata.node(node)

    @property
    def location(self) -> DILocation | None:
        """Where in the source it comes from: its `!dbg` attachment."""
        node = self.attachment("dbg")
        return node if isinstance(node, DILocation) else None

    @location.setter
    def location(self, location: DILocation | None) -> None:
        if location is not None and not isinstance(location, DILocation):
            raise IRError(f"a location is a DILocation or None, not {location!r}")
        self.set_metadata("dbg", location)

    @property
    def debug_records(self) -> tuple[DebugRecord, ...]:
        """The debug records that stand just before this instruction."""
        return self._records

    # Effects. The subclasses that have any say so.

    @property
    def may_read(self) -> bool:
        """Whether it may read memory."""
        return False

    @property
    def may_write(self) -> bool:
        """As in LLVM, volatile and ordered accesses count as writes."""
        return False

    @property
    def may_unwind(self) -> bool:
        """Whether an exception may leave it."""
        return False

    @property
    def will_return(self) -> bool:
        """False if it may run for ever or end the program."""
        return True

    @property
    def always_continues(self) -> bool:
        """Whether control is sure to reach the next instruction, unless behaviour is undefined."""
        return self.will_return and not self.may_unwind

    @property
    def is_removable(self) -> bool:
        """Whether it can be erased once nothing uses its result."""
        return True

    @property
    def is_speculatable(self) -> bool:
        """Whether it can also run where it did not before: no effect, no memory, no undefined behaviour."""
        from passmgr.ir.semantics import can_speculate

        return can_speculate(self)

    def __str__(self) -> str:
        from passmgr.ir.text.printing import format_instruction

        return format_instruction(self)

    def __repr__(self) -> str:
        return f"<{self}>"

    # The bookkeeping behind every edit

    def _assign(self, name: str, value: Any) -> None:
        if name == "details":
            self.set_details(value)
        elif name == "operands" and len(new := tuple(value)) == len(self.operands):
            for operand in new:
                if not isinstance(operand, Value):
                    raise self._not_a_value(operand)
            for index, operand in enumerate(new):
                self.set_operand(index, operand)
        else:
            super()._assign(name, value)

    def _advice(self, name: str) -> str:
        advice = {"operands": "their number is fixed", "block": "use insert_before or Block.append"}
        return advice.get(name) or super()._advice(name)

    def _not_a_value(self, operand: object) -> IRError:
        return IRError(f"an operand of '{self.opcode}' must be a Value, not {operand!r}")

    def _placed(self) -> Block:
        if self.block is NOWHERE:
            raise IRError(f"'{self}' is in no block: it was erased, or never inserted")
        return self.block

    def _touch(self) -> None:
        if self.block is not NOWHERE:
            function = self.block.function
            function.revision += 1
            for journal in function._journals:
                journal[self] = None

    def _detach(self) -> None:
        if self.block is not NOWHERE:
            self.block._unlink(self)

    def _discard(self) -> None:
        """Erase, whatever still uses this."""
        if self._debug:
            poison = Poison(self.type)
            for record in tuple(self._debug):
                record.replace_operand(self, poison)
        if self.block is not NOWHERE:
            self.block._unlink(self)
        for operand in self.operands:
            if operand._users:
                operand._users.pop(self, None)

    def _add_uses(self, operands: Iterable[Value]) -> None:
        for operand in operands:
            users = operand._users
            if users is not None:
                users[self] = users.get(self, 0) + 1

    def _drop_uses(self, operands: Iterable[Value]) -> None:
        for operand in operands:
            users = operand._users
            if users is not None:
                if users.get(self, 0) > 1:
                    users[self] -= 1
                else:
                    users.pop(self, None)

    def _move_uses(self, old: Value, new: Value, count: int) -> None:
        if old._users is not None:
            old._users.pop(self, None)
        users = new._users
        if users is not None:
            users[self] = users.get(self, 0) + count
        self._touch()


def flag_set(flags: Iterable[str]) -> frozenset[str]:
    """Flags given as words, or as one string of them."""
    words = frozenset(flags.split() if isinstance(flags, str) else flags)
    if not words <= _FLAGS:
        raise IRError(f"{min(map(repr, words - _FLAGS))} is not a flag of any instruction")
    return words


def with_flags(flags: Iterable[str]) -> Details:
    return Details(flag_set(flags)) if flags else PLAIN


def _with_implied(flags: frozenset[str]) -> frozenset[str]:
    return flags.union(*(_IMPLIED_FLAGS[flag] for flag in flags if flag in _IMPLIED_FLAGS))
