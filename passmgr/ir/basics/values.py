"""Values and their use lists."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from passmgr.errors import IRError
from passmgr.ir.basics.guard import Guarded, put
from passmgr.ir.basics.types import Type

if TYPE_CHECKING:
    from passmgr.ir.basics.attributes import Attributes
    from passmgr.ir.functions.function import Function
    from passmgr.ir.instructions.debug import DebugRecord
    from passmgr.ir.instructions.instruction import Instruction


class Value(Guarded):
    """Anything that can be an operand. Values compare and hash by identity."""

    __slots__ = ("_users", "type")
    type: Type
    # How many operands of each user are this value. A constant has None: functions share it, and a function pass
    # must see nothing of other functions.
    _users: dict[Instruction, int] | None


class Local(Value):
    """A value that lives in one function: an argument, an instruction or a block."""

    __slots__ = ("_debug", "_name")
    _users: dict[Instruction, int]
    _name: str | None
    _debug: dict[DebugRecord, None] | None

    @property
    def name(self) -> str | None:
        """The name without its `%`, or None. Names may clash: the printer tells them apart."""
        return self._name

    @name.setter
    def name(self, name: str | None) -> None:
        self._name = checked_name(name)
        self._touch()

    @property
    def users(self) -> tuple[Instruction, ...]:
        """The instructions that have this value as an operand, each once. Debug records are not among them."""
        return tuple(self._users)

    @property
    def is_used(self) -> bool:
        """Whether any instruction has it as an operand."""
        return bool(self._users)

    @property
    def user_count(self) -> int:
        """How many `users` it has."""
        return len(self._users)

    @property
    def debug_users(self) -> tuple[DebugRecord, ...]:
        """The debug records that describe this value."""
        return tuple(self._debug) if self._debug else ()

    def replace_uses(self, new: Value, where: Callable[[Instruction], bool] | None = None) -> None:
        """Make every user take `new` instead, or only those that `where` accepts.

        Debug records follow when all uses are replaced. `new` itself keeps its operands unless it is a phi, so a
        value can be replaced by something built from it.
        """
        if new is self:
            return
        if not isinstance(new, Value):
            raise IRError(f"cannot replace a value with {new!r}, which is not a Value")
        if new.type is not self.type:
            raise IRError(f"cannot replace a value of type {self.type} with one of type {new.type}")
        for user in tuple(self._users):
            if (user is not new or user.opcode == "phi") and (where is None or where(user)):
                user.replace_operand(self, new)
        if self._debug and where is None:
            for record in tuple(self._debug):
                record.replace_operand(self, new)

    def _touch(self) -> None:
        raise NotImplementedError

    def _advice(self, name: str) -> str:
        return "make a new one and call replace_uses" if name == "type" else "edit the IR through its methods"


class Argument(Local):
    """A parameter of a function, as its body sees it."""

    __slots__ = ("function", "index")
    __match_args__ = ("index",)
    function: Function
    index: int

    def __init__(self, function: Function, index: int, name: str | None = None) -> None:
        """For the function, which makes its own."""
        put(self, "type", function.function_type.parameters[index])
        put(self, "function", function)
        put(self, "index", index)
        put(self, "_name", name)
        put(self, "_users", {})
        put(self, "_debug", None)

    @property
    def attributes(self) -> Attributes:
        """The attributes of the parameter. They are part of the function's header."""
        return self.function.parameter_attributes[self.index]

    @attributes.setter
    def attributes(self, attributes: Iterable[str]) -> None:
        listed: list[Iterable[str]] = list(self.function.parameter_attributes)
        listed[self.index] = attributes
        self.function.parameter_attributes = listed

    def _touch(self) -> None:
        self.function.revision += 1

    def __repr__(self) -> str:
        return f"<argument {self.type} %{self._name or self.index}>"


def checked_name(name: str | None) -> str | None:
    """The name of a local value as it is stored, with None for none."""
    if name is not None and (not isinstance(name, str) or "\0" in name):
        raise IRError(f"a name is None or a str with no NUL in it, not {name!r}")
    return name or None
