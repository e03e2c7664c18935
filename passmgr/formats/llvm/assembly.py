"""Blocks and instructions from templates. This is the reader's hot loop, so it fills the IR's slots directly.

Until the body is complete, blocks and instructions have unguarded classes.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from passmgr.formats.llvm.constants import integer, mismatch
from passmgr.formats.llvm.syntax import Fault
from passmgr.formats.llvm.templates import ABSENT, FieldNumbers, LineNumbers, RecordTemplate, Template
from passmgr.formats.llvm.terms import Context, canonical, is_numbered, take_number
from passmgr.ir.basics.constants import ConstantInt
from passmgr.ir.basics.guard import put
from passmgr.ir.basics.line_numbers import LINE_NUMBER
from passmgr.ir.basics.spelling import read_name
from passmgr.ir.basics.types import I32, LABEL, VOID, FunctionType, PointerType, Type
from passmgr.ir.basics.values import Local, Value
from passmgr.ir.functions.block import Block
from passmgr.ir.functions.copying import BLANK, BLANK_BLOCK, BLANKS
from passmgr.ir.functions.function import Function
from passmgr.ir.instructions.debug import DebugRecord
from passmgr.ir.instructions.phi import Phi
from passmgr.ir.instructions.terminators import Ret, Switch
from passmgr.ir.metadata.attachments import read_attachments


class _Forward(Local):
    """A value that is used before its definition. The definition takes over its list of users."""

    __slots__ = ("definition",)
    __setattr__ = put

    def __init__(self, type: Type) -> None:
        self.type = type
        self.definition: Local = self
        self._users = {}


class Assembler:
    """Fills one function. A `Fault` gives a position in `holes`."""

    def __init__(self, context: Context, function: Function, holes: list[str]) -> None:
        self.context = context
        self.function = function
        self.holes = holes
        self.scope: dict[str, Any] = {}
        self.undefined: dict[str, int] = {}  # Where each name that is still to be defined was first used.
        self.forwards: list[_Forward] = []
        self.blocks: list[Block] = []
        self.records: list[DebugRecord] = []
        self.classes: list[type] = []  # Of each instruction.
        self.number = 0
        for argument, key in zip(function.arguments, function._body.argument_names, strict=True):
            self.scope[key] = argument
            if argument._name is None:
                self.number = int(key[1:]) + 1

    def run(self, templates: Sequence[Template], end: int) -> None:
        holes, scope, find, new = self.holes, self.scope, self.scope.get, object.__new__
        symbol, add_class = self.function.module._symbols.get, self.classes.append
        block: Any = None
        previous: Any = None
        listed: list[Any] = []
        records: tuple[DebugRecord, ...] = ()
        at = 0
        for template in templates:
            cls = template.cls
            if cls is None:
                if template.record is not None:
                    records += (self._record(template, template.record, at),)
                elif template.label is not None:
                    if block is not None or records:
                        raise Fault("the block before this label does not end in a terminator", template.start)
                    block = self._open(template.label, template.start)
                at += template.size
                continue
            if block is None:
                block = self._open('%""', template.start)

            blank = BLANKS[cls]
            made: Any = new(blank)
            operands = []
            for position, type, integers in template.slots:
                if position < 0:
                    operands.append(type)
                    continue
                text = holes[at + position]
                value = find(text)
                if value is not None and value.type is type:
                    users = value._users
                    users[made] = users[made] + 1 if made in users else 1
                else:
                    value = integers.get(text) or symbol(text)
                    if value is None or value.type is not type:
                        is_last = position == template.slots[-1][0]
                        callee_type = template.details.element_type if is_last else None
                        value = self._operand(at + position, type, integers, callee_type)
                        made._add_uses((value,))
                operands.append(value)
            made.operands = tuple(operands)
            made.type = type = template.type
            made.details = template.details
            made.block = block
            made._users = {}
            made._name = made._debug = made._next = None
            made._prev = previous
            made._records = records
            if records:
                for record in records:
                    put(record, "instruction", made)
                records = ()
            meta = template.meta
            if meta.__class__ is int:
                meta = holes[at + meta]
                if meta[0] != ",":
                    raise Fault("expected attachments", at)
            made._meta = meta
            if previous is not None:
                previous._next = made
            previous = made
            add_class(cls)
            listed.append(made)

            if type is not VOID:
                key = holes[at + template.result] if template.result >= 0 else '%""'
                if key in scope:
                    self._define(made, key, at + max(template.result, template.start))
                elif "%A" <= key < "&":  # It starts with a letter or an underscore.
                    scope[key] = made
                    made._name = key[1:]
                elif key == f"%{self.number}":
                    scope[key] = made
                    self.number += 1
                else:
                    self._define(made, key, at + max(template.result, template.start))
            if cls is Phi:
                self._finish_phi(made, template, at)
            elif blank is not BLANK:
                self._close(block, listed, template, at)
                block = previous = None
                listed = []
            at += template.size
        if block is not None or records:
            raise Fault("the last block does not end in a terminator", end)
        self._finish(end)

    def _operand(self, position: int, type: Type, integers: dict[str, Value], signature: Type | None) -> Value:
        """An operand that the quick lookups did not find. Of a callee, `signature` is the call's function type."""
        text, unnoted = self.holes[position], self.function.module._unnoted
        found: Value | None
        if text[0] == "%":
            key = canonical(text)
            found = self._block(position) if type is LABEL else self.scope.get(key)
            if found is None:
                found = self.scope[key] = _Forward(type)
                self.forwards.append(found)
                self.undefined[key] = position
        elif text[0] == "@":
            found = self.function.module._symbols.get(canonical(text)) or self._intrinsic(position, type, signature)
        elif text[0] in ",!":
            raise Fault("expected a value", position)
        elif isinstance(integers, LineNumbers) and unnoted is not None and re.fullmatch(LINE_NUMBER, text):
            unnoted.append(int(text))
            found = integers[text] = ConstantInt._unnoted(I32, int(text))
        else:
            found = integer(text, type, position)
            if not isinstance(integers, FieldNumbers):
                integers[text] = found
            elif found.text not in integers:
                raise Fault("the struct has no such field", position)
        if found.type is not type:
            raise mismatch(text, found.type, type, position)
        return found

    def _intrinsic(self, position: int, type: Type, signature: Type | None) -> Function:
        """LLVM lets a callee, and no other operand, be an intrinsic that is not declared."""
        name = canonical(self.holes[position])
        if not (name.startswith("@llvm.") and isinstance(signature, FunctionType) and isinstance(type, PointerType)):
            raise Fault(f"use of undefined global '{self.holes[position]}'", position)
        undeclared = self.context.undeclared
        if (name, signature) not in undeclared:
            module = self.function.module
            undeclared[name, signature] = Function(module, name, signature, address_space=type.address_space)
        return undeclared[name, signature]

    def _claim(self, key: str, position: int) -> tuple[str, str | None]:
        """The key in the scope, and the name, of a value that is being defined."""
        if key[0] != "%":
            raise Fault("expected a %name", position)
        key = canonical(key)
        if is_numbered(key):
            self.number = take_number(key, self.number, position) + 1
            key = f"%{self.number - 1}"
        if key in self.scope and self.undefined.pop(key, None) is None:
            raise Fault(f"'{key}' is already defined in this function", position)
        return key, read_name(key[1:])

    def _define(self, made: Local, key: str, position: int) -> None:
        key, made._name = self._claim(key, position)
        early = self.scope.get(key)
        if early is not None:
            if early.type is not made.type or made.type is LABEL:
                raise Fault(f"'{key}' has type {made.type}, but it was used earlier as {early.type}", position)
            made._users, early.definition = early._users, made
        self.scope[key] = made

    def _block(self, position: int) -> Block:
        text = self.holes[position]
        found = self.scope.get(text)
        if found is None:
            if text[0] != "%":
                raise Fault("expected the %name of a block", position)
            key = canonical(text)
            found = self.scope.get(key)
            if found is None:
                found = self.scope[key] = self._new_block()
                self.undefined[key] = position
        if not isinstance(found, Block):
            raise mismatch(text, found.type, LABEL, position)
        return found

    def _new_block(self) -> Block:
        block: Block = object.__new__(BLANK_BLOCK)
        block._start(self.function, None)
        return block

    def _open(self, key: str, position: int) -> Block:
        name = None
        if key == f"%{self.number}" and (key not in self.scope or self.undefined.pop(key, None) is not None):
            self.number += 1  # The usual case, for which `_claim` takes much longer.
        else:
            key, name = self._claim(key, position)
        block = self.scope.get(key)
        if block is None:
            block = self.scope[key] = self._new_block()
        elif not isinstance(block, Block):
            raise Fault(f"'{key}' is a block, but it was used earlier as {block.type}", position)
        block._name = name
        if self.blocks:
            block._prev = self.blocks[-1]
            self.blocks[-1]._next = block
        self.blocks.append(block)
        return block

    def _close(self, block: Block, listed: list[Any], template: Template, at: int) -> None:
        last = listed[-1]
        block._first, block._last, block._listed = listed[0], last, tuple(listed)
        last.targets = targets = tuple([self._block(at + position) for position in template.labels])
        block.successors = tuple(dict.fromkeys(targets)) if len(targets) > 1 else targets
        for target in targets:
            target._preds[block] = target._preds.get(block, 0) + 1
        if template.cls is Ret:
            given, wanted = last.operands[0].type if last.operands else VOID, self.function.function_type.result
            if given is not wanted:
                raise Fault(f"this returns {given}, but the function returns {wanted}", template.start)
        elif template.cls is Switch:
            seen = set()
            for case, position in zip(last.operands[1:], template.labels[1:], strict=True):
                if not isinstance(case, ConstantInt) or case in seen:
                    raise Fault("each case of a switch must be a different integer constant", position - 3)
                seen.add(case)

    def _finish_phi(self, phi: Phi, template: Template, at: int) -> None:
        """The text has an entry for each edge, and the IR one for each block."""
        phi._blocks = blocks = [self._block(at + position) for position in template.labels]
        phi.operands = list(phi.operands)
        phi._index = phi._where = phi._spelling = None
        if len(set(blocks)) < len(blocks):
            entries: dict[Block, Value] = {}
            for block, value, position in zip(blocks, phi.operands, template.labels, strict=True):
                if block in entries:
                    if entries[block] is not value:
                        raise Fault("this phi already has a different value for this block", at + position)
                    phi._drop_uses((value,))
                entries[block] = value
            phi._blocks, phi.operands = list(entries), list(entries.values())
            if len(list(groupby(blocks))) > len(entries):  # The printer would put the repeats together.
                phi._spelling = tuple(blocks)

    def _record(self, template: Template, form: RecordTemplate, at: int) -> DebugRecord:
        holes = self.holes
        values = []
        for position, type, integers in template.slots:
            value = type if position == ABSENT else self.scope.get(holes[at + position])
            if value is None or (position != ABSENT and value.type is not type):
                value = self._operand(at + position, type, integers, None)
            values.append(value)
        texts = [text if isinstance(text, str) else holes[at + text] for text in form.texts]
        if form.is_call:
            meta = template.meta if isinstance(template.meta, str) else holes[at + template.meta]
            texts[2] = read_attachments(meta).get("dbg", "") if meta[:1] == "," else meta
        if any(text and text[0] != "!" for text in texts):
            raise Fault("expected metadata", template.start)
        address, assignment = (values.pop(), (texts[3], texts[4])) if form.kind == "assign" else (None, None)
        record = DebugRecord(form.kind, values, texts[0], texts[1], texts[2], form.is_list, address, assignment)
        self.records.append(record)
        return record

    def _finish(self, end: int) -> None:
        for key, position in self.undefined.items():
            what = "block" if isinstance(self.scope[key], Block) else "value"
            raise Fault(f"use of undefined {what} '{key}'", position)
        if not self.blocks:
            raise Fault("a function's body needs at least one block", end)
        for user in dict.fromkeys(user for early in self.forwards for user in early._users):
            operands = list(map(_defined, user.operands))
            put(user, "operands", operands if isinstance(user, Phi) else tuple(operands))
        for record in self.records:
            if self.forwards:
                put(record, "values", tuple(map(_defined, record.values)))
                put(record, "address", record.address and _defined(record.address))
            record._watch()
        classes = iter(self.classes)
        for block in self.blocks:
            for instruction in block._listed or ():
                instruction.__class__ = next(classes)
            block.__class__ = Block
        body = self.function._body
        body.first, body.last, body.listed = self.blocks[0], self.blocks[-1], tuple(self.blocks)


def _defined(value: Value) -> Value:
    return value.definition if isinstance(value, _Forward) else value
