"""Debug records: `#dbg_value` and its kin, and the `llvm.dbg.*` calls that LLVM 18 and older write for them.

A record is not an instruction and its operands are not uses, so no pass behaves differently under -g.
It stands before an instruction, and slides to the next one when that is moved or erased.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from passmgr.errors import IRError
from passmgr.ir.basics.guard import Guarded, put, unguarded
from passmgr.ir.basics.values import Local, Value

if TYPE_CHECKING:
    from passmgr.ir.instructions.instruction import Instruction


class DebugRecord(Guarded):
    """Says where a source variable is. `kind` is "value", "declare", "declare_value", "assign" or "label".

    `variable`, `expression` and `location` are metadata, as text; a label has only the first and the last.
    `values` usually has one entry; under `is_list` (a `!DIArgList`) it has any number. A place that was written as
    bare metadata, such as `!{}`, is a `MetadataValue`. An "assign" record also has the `address` stored to, and
    `assignment`: its `!DIAssignID` and the expression for the address.
    """

    __slots__ = (
        "address",
        "assignment",
        "expression",
        "instruction",
        "is_list",
        "kind",
        "location",
        "values",
        "variable",
    )

    def __init__(
        self,
        kind: str,
        values: Iterable[Value],
        variable: str,
        expression: str,
        location: str,
        is_list: bool = False,
        address: Value | None = None,
        assignment: tuple[str, str] | None = None,
    ) -> None:
        cls = self.__class__
        put(self, "__class__", unguarded(cls))
        self.kind = kind
        self.values = tuple(values)
        self.variable = variable
        self.expression = expression
        self.location = location
        self.is_list = is_list
        self.address = address
        self.assignment = assignment
        self.instruction: Instruction | None = None
        self.__class__ = cls

    def clone(self, values: Mapping[Value, Value] | None = None) -> DebugRecord:
        """A copy that stands nowhere yet, with its operands looked up in `values`."""
        values = values or {}
        return DebugRecord(
            self.kind,
            [values.get(value, value) for value in self.values],
            self.variable,
            self.expression,
            self.location,
            self.is_list,
            self.address and values.get(self.address, self.address),
            self.assignment,
        )

    def insert_before(self, instruction: Instruction, first: bool = False) -> DebugRecord:
        """Stand before an instruction that is not a phi or a pad: after the records already there, or `first`."""
        self.erase()
        records = instruction._records
        instruction._records = (self, *records) if first else (*records, self)
        put(self, "instruction", instruction)
        self._watch()
        instruction._touch()
        return self

    def erase(self) -> None:
        """Remove it from where it stands."""
        instruction = self.instruction
        if instruction is not None:
            instruction._records = tuple([record for record in instruction._records if record is not self])
            instruction._touch()
            put(self, "instruction", None)
        self._unwatch()

    def replace_operand(self, old: Value, new: Value) -> None:
        """Describe `new` wherever it described `old`."""
        self.values = tuple([new if value is old else value for value in self.values])
        if self.address is old:
            self.address = new

    def _assign(self, name: str, value: Any) -> None:
        if name in ("instruction", "kind"):
            raise IRError(f"cannot assign the '{name}' of a DebugRecord: use insert_before, or make a new one")
        value = tuple(value) if name == "values" else value
        if name in ("address", "assignment") and self.kind != "assign":
            raise IRError(f"only a DebugRecord of the kind 'assign' has an '{name}'")
        described = value if name == "values" else (value,) if name == "address" else ()
        if not all(isinstance(each, Value) for each in described):
            raise IRError(f"a DebugRecord describes values, not {value!r}")
        if name in ("variable", "expression", "location") and not (isinstance(value, str) and value[:1] == "!"):
            raise IRError(f"the '{name}' of a DebugRecord is the text of a node, not {value!r}")
        self._unwatch()
        put(self, name, value)
        if self.instruction is not None or name in ("values", "address"):
            self._watch()
        if self.instruction is not None:
            self.instruction._touch()

    def _watch(self) -> None:
        for value in (*self.values, self.address):
            if isinstance(value, Local):
                if value._debug is None:
                    put(value, "_debug", {self: None})
                else:
                    value._debug[self] = None

    def _unwatch(self) -> None:
        for value in (*self.values, self.address):
            if isinstance(value, Local) and value._debug:
                value._debug.pop(self, None)

    def __repr__(self) -> str:
        return f"<#dbg_{self.kind} {self.variable}>"
