"""The rules that tie the debug info in a body to its function.

LLVM answers invalid debug info in its input with a warning, and strips it all. So each flaw here is excusable, and a
body that no pass has touched is not looked at.
"""

from __future__ import annotations

import re

from passmgr.errors import IRError
from passmgr.ir.basics.constants import MetadataValue
from passmgr.ir.basics.types import IntType, PointerType
from passmgr.ir.functions.function import Function
from passmgr.ir.instructions.calls import CallBase
from passmgr.ir.instructions.debug import DebugRecord
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.instructions.phi import Phi
from passmgr.ir.metadata import DILocation, DIScope, DISubprogram, MDNode
from passmgr.ir.verifier.findings import DEBUG_INFO, Excusable, Finding

# Nearly every instruction has a location of its own, and to parse each would cost more than all other checks together.
_PLAIN_LOCATION = re.compile(r"!DILocation\(line: \d+(?:, column: \d+)?, scope: (![0-9]+)(?:, atom\w+: \d+)*\)")
_PLAIN_BLOCK = re.compile(r"(?:distinct )?!DILexicalBlock\(scope: (![0-9]+)(?:, (?:file: !|line: |column: )\d+)*\)")
_PLAIN_VARIABLE = re.compile(r'!DILocalVariable\(name: "\w+", scope: (![0-9]+)(?:, (?:file: !|line: |type: !)\d+)*\)')


def check_debug_info(function: Function) -> Finding | None:
    checker = _Checker(function)
    for block in function.blocks:
        for it in block.instructions:
            if it._meta or it._records or checker.own:
                try:
                    message = checker.check(it)
                except IRError as error:  # It names a node that is not there.
                    return it, str(error)
                if message:
                    return it, Excusable(message, DEBUG_INFO)
    return None


class _Checker:
    def __init__(self, function: Function) -> None:
        self.table = function.module.metadata
        self.own = function.debug_info
        self.homes: dict[str, DISubprogram | None] = {}  # The subprogram of each location that has passed.
        self.scopes = {self.own.text} if self.own else set()  # Those that are known to lie in this function.
        self.subprograms: dict[DIScope | None, DISubprogram | None] = {}
        self.variables: dict[str, DISubprogram | None] = {}
        self.arguments: dict[int, MDNode] = {}

    def check(self, it: Instruction) -> str | None:
        location = it.get_metadata("dbg")
        if location is None:
            if self.own and isinstance(it, CallBase) and _may_be_inlined(it):
                return "a call that can be inlined needs a !dbg location, since its function has debug info"
        elif location not in self.homes and (message := self._location(location)):
            return message
        if self.own and "llvm.loop" in it._meta and (loop := it.attachment("llvm.loop")):
            for each in loop.operands:
                if isinstance(each, DILocation) and (message := self._location(each.text)):
                    return f"in !llvm.loop, {message}"
        for record in it._records:
            if message := self._record(record):
                return f"in the #dbg_{record.kind} before it, {message}"
        return "a debug record cannot stand before a phi" if it._records and isinstance(it, Phi) else None

    def _location(self, text: str) -> str | None:
        plain = _PLAIN_LOCATION.fullmatch(self.table[text])
        if plain and self._is_own_scope(plain[1]):
            self.homes[text] = self.own
            return None
        location = self.table.node(text)
        if not isinstance(location, DILocation):
            return f"{text} is not a location"
        chain = location.inlining_chain
        subprograms = [self._subprogram_of(each.scope) for each in chain]
        if None in subprograms:
            stray = chain[subprograms.index(None)]
            return f"the scope of the location {stray.text} must be a subprogram or a lexical block"
        outermost = subprograms[-1]
        if chain[-1].field("inlinedAt", object) is not None:
            return f"the location {text} must be inlined at another location"
        if self.own and outermost is not self.own:
            name = outermost.name if outermost else ""
            return f"the location {text} lies in another function's scope, that of '{name}'"
        self.homes[text] = subprograms[0]
        if plain and self.own:
            self.scopes.add(plain[1])
        return None

    def _subprogram_of(self, scope: DIScope | None) -> DISubprogram | None:
        """None unless it is a local scope."""
        if scope not in self.subprograms:
            self.subprograms[scope] = scope.subprogram if scope and _is_local(scope) else None
        return self.subprograms[scope]

    def _is_own_scope(self, scope: str) -> bool:
        """Whether plain lexical blocks lead from a scope to one that is known to lie in this function."""
        passed: set[str] = set()
        while scope not in self.scopes:
            block = None if scope in passed else _PLAIN_BLOCK.fullmatch(self.table[scope])
            if block is None:
                return False
            passed.add(scope)
            scope = block[1]
        self.scopes |= passed
        return True

    def _record(self, record: DebugRecord) -> str | None:
        if not record.location:
            return "there is no location"
        if record.location not in self.homes and (message := self._location(record.location)):
            return message
        if record.variable not in self.variables and record.kind != "label":
            plain = _PLAIN_VARIABLE.fullmatch(self.table[record.variable])
            if plain and self._is_own_scope(plain[1]):
                self.variables[record.variable] = self.own
        if record.variable not in self.variables:
            variable = self.table.node(record.variable)
            wanted = "DILabel" if record.kind == "label" else "DILocalVariable"
            scope = variable.field("scope", DIScope)
            if variable.kind != wanted or scope is None or not _is_local(scope):
                return f"{record.variable} is not a {wanted} of a function"
            self.variables[record.variable] = self._subprogram_of(scope)
            number = variable.field("arg", int)
            is_own = self.own and "inlinedAt" not in self.table[record.location]
            if number and is_own and self.arguments.setdefault(number, variable).fields != variable.fields:
                return f"{record.variable} and {self.arguments[number].text} both describe parameter {number}"
        if self.variables[record.variable] is not self.homes[record.location]:
            return "the variable and the location lie in different functions"
        if record.kind == "label":
            return None
        if record.expression != "!DIExpression()" and self.table.node(record.expression).kind != "DIExpression":
            return f"{record.expression} is not an expression"
        if record.kind == "declare" and not record.is_list:
            address = record.values[0]
            if not isinstance(address, MetadataValue) and not isinstance(address.type, PointerType | IntType):
                return "the address must be a pointer"
        if record.assignment and self.table.node(record.assignment[0]).kind != "DIAssignID":
            return f"{record.assignment[0]} is not a DIAssignID"
        return None


def _is_local(scope: DIScope | None) -> bool:
    return scope is not None and scope.kind in ("DISubprogram", "DILexicalBlock", "DILexicalBlockFile")


def _may_be_inlined(call: CallBase) -> bool:
    callee = call.called_function
    return callee is not None and not callee.is_declaration and not callee.is_interposable and bool(callee.subprogram)
