"""The template of each kind of statement, from its syntax tree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from passmgr.errors import IRError
from passmgr.formats.llvm.constants import Constants
from passmgr.formats.llvm.syntax import Fault, Node
from passmgr.formats.llvm.templates import ABSENT, FieldNumbers, RecordTemplate, Template, Text
from passmgr.formats.llvm.terms import Context, canonical
from passmgr.ir.basics.attributes import NO_ATTRIBUTES
from passmgr.ir.basics.constants import Constant, ConstantInt, MetadataValue
from passmgr.ir.basics.spelling import spell_name
from passmgr.ir.basics.types import (
    I1,
    I32,
    METADATA,
    TOKEN,
    VOID,
    ArrayType,
    FunctionType,
    PointerType,
    StructType,
    Type,
    VectorType,
    element_at,
    shaped_like,
)
from passmgr.ir.instructions import calls, exceptions, memory, opcodes, operations, terminators
from passmgr.ir.instructions.instruction import PLAIN, UNWINDS_TO_CALLER, Details, Instruction
from passmgr.ir.instructions.phi import Phi
from passmgr.ir.verifier.operands import FLAGS, UPDATES

_CLASSES: dict[str, type[Instruction]] = {
    cls.opcode: cls
    for module in (opcodes, operations, memory, calls, exceptions, terminators)
    for cls in vars(module).values()
    if isinstance(cls, type) and issubclass(cls, Instruction) and "opcode" in vars(cls)
} | {"phi": Phi, "br": terminators.Br}

_FLAGS = FLAGS | {opcode: FLAGS[opcode] | {"atomic"} for opcode in ("load", "store")}
_PLAIN_OPERANDS = {
    "fneg": 1,
    "freeze": 1,
    "resume": 1,
    "extractelement": 2,
    "select": 3,
    "insertelement": 3,
    "shufflevector": 3,
}
_RECORD_FIELDS = {
    "value": 3,
    "declare": 3,
    "declare_value": 3,
    "addr": 3,
    "assign": 6,
    "label": 1,
}  # Less the location.


class Statements(Constants):
    """Makes templates whose positions are those of the tokens."""

    template: Template
    opcode: str

    def __init__(self, context: Context, words: list[str], integers: dict[Any, dict[str, Constant]]) -> None:
        super().__init__(context, words)
        self.integers = integers

    def statement(self, node: Node) -> Template:
        self.template = template = Template(node.start)
        parts = node.children
        if node.rule == "LABEL":
            template.label = label_key(self.words[node.start])
        elif node.rule == "record":
            kind = self.words[node.start].removeprefix("#dbg_")
            if kind == "addr" or _RECORD_FIELDS.get(kind) != len(parts) - 2:
                raise Fault(f"there is no debug record '#dbg_{kind}' with {len(parts) - 1} operands", node.start)
            self._record(kind, parts[1:-1], self._metadata_text(parts[-1]))
        elif node.rule == "instruction":
            if parts[0].rule == "LOCAL":
                template.result, parts = node.start, parts[1:]
            operation = parts[0]
            self.opcode = "call" if operation.rule == "call" else self.words[operation.start]
            template.cls = _CLASSES[self.opcode]
            try:
                template.type = getattr(self, "_" + operation.rule)(operation.children, operation) or VOID
            except IRError as error:  # Its result would have a type that cannot be.
                raise Fault(str(error), operation.start) from None
            if complaint := template.broken_rule():
                raise Fault(complaint, operation.start)
            if template.type is VOID and template.result != ABSENT:
                raise Fault(f"this '{self.opcode}' has no result, so it cannot have a name", node.start)
            for attachment in parts[1:]:
                self.check_metadata(attachment)
            template.meta = "".join([self.text(attachment) for attachment in parts[1:]])
        return template

    # Operands

    def _operand(self, type: Type, node: Node) -> Type:
        if node.rule in ("LOCAL", "GLOBAL") or (node.rule == "INT" and self.words[node.start][0] not in "us"):
            self.template.slots.append((node.start, type, self.integers.setdefault(type, {})))
        else:
            self._fixed(self.constant(type, node))
        return type

    def _fixed(self, constant: Constant) -> None:
        self.template.slots.append((ABSENT, constant, None))

    def _typed(self, node: Node) -> Type:
        return self._operand(self.value_type(node.children[0]), node.children[-1])

    def _labels(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            if self.words[node.start] != "label" or node.end - node.start != 2 or node.children[1].rule != "LOCAL":
                raise Fault("expected 'label' and the %name of a block", node.start)
            self.template.labels.append(node.start + 1)

    def _flags(self, node: Node) -> frozenset[str]:
        if node.end == node.start:
            return PLAIN.flags
        for token in range(node.start, node.end):
            if self.words[token] not in _FLAGS.get(self.opcode, ()):
                raise Fault(f"'{self.opcode}' cannot be '{self.words[token]}'", token)
        return frozenset(self.words[node.start : node.end])

    def _set_flags(self, node: Node) -> None:
        if node.end > node.start:
            self.template.details = Details(self._flags(node))

    # Computation

    def _binary(self, parts: Sequence[Node], node: Node) -> Type:
        self._set_flags(parts[-3])
        return self._operand(self._typed(parts[-2]), parts[-1])

    def _compare(self, parts: Sequence[Node], node: Node) -> Type:
        predicate = self.words[parts[2].start]
        if predicate not in (operations.INT_PREDICATES if self.opcode == "icmp" else operations.FLOAT_PREDICATES):
            raise Fault(f"'{predicate}' is not a predicate of '{self.opcode}'", parts[2].start)
        self.template.details = Details(self._flags(parts[1]), predicate)
        return shaped_like(self._operand(self._typed(parts[3]), parts[4]), I1)

    def _cast(self, parts: Sequence[Node], node: Node) -> Type:
        self._set_flags(parts[1])
        self._typed(parts[2])
        return self.value_type(parts[3])

    def _plain(self, parts: Sequence[Node], node: Node) -> Type:
        self._set_flags(parts[1])
        types = [self._typed(part) for part in parts[2:]]
        if len(types) != _PLAIN_OPERANDS[self.opcode]:
            raise Fault(f"'{self.opcode}' takes {_PLAIN_OPERANDS[self.opcode]} operands", node.start)
        match self.opcode:
            case "select":
                return types[1]
            case "extractelement":
                return types[0].scalar
            case "shufflevector":
                self.typed_constant(parts[-1])
                return shaped_like(types[2], types[0].scalar)
        return VOID if self.opcode == "resume" else types[0]

    def _indexed(self, parts: Sequence[Node], node: Node) -> Type:
        types = [self._typed(part) for part in parts if part.rule == "typed"]
        if len(types) != (1 if self.opcode == "extractvalue" else 2):
            raise Fault(f"wrong number of operands for '{self.opcode}'", node.start)
        inner, indices = types[0], []
        for part in parts[1 + len(types) :]:
            indices.append(self.count(part, 32))
            try:
                if isinstance(inner, VectorType) or (isinstance(inner, ArrayType) and indices[-1] >= inner.count):
                    raise IRError
                inner = element_at(inner, indices[-1])
            except IRError:
                raise Fault(f"type {inner} has no member {indices[-1]}", part.start) from None
        self.template.details = Details(indices=tuple(indices))
        return inner if self.opcode == "extractvalue" else types[0]

    def _phi(self, parts: Sequence[Node], node: Node) -> Type:
        self._set_flags(parts[0])
        type = self.value_type(parts[1])
        for value in parts[2::2]:
            self._operand(type, value)
        self.template.labels = [block.start for block in parts[3::2]]
        return type

    # Memory

    def _alloca(self, parts: Sequence[Node], node: Node) -> Type:
        align, space = None, 0
        for part in parts[2:]:
            if part.rule == "typed":
                self._typed(part)
            elif part.rule == "align":
                align = self.align(part)
            else:
                space = self.address_space(part)
        self.template.details = Details(self._flags(parts[0]), element_type=self.element_type(parts[1]), align=align)
        return PointerType(space)

    def _access(self, parts: Sequence[Node], node: Node, operation: str = "") -> list[Type]:
        """Read what follows the flags of a load, a store or an atomic operation. Return the types of its operands."""
        flags, types, orderings, scope, align = self._flags(parts[0]), [], [], None, None
        for part in parts[1:]:
            if part.rule == "typed":
                types.append(self._typed(part))
            elif part.rule == "align":
                align = self.align(part)
            elif part.rule == "ORDERING":
                orderings.append(self.words[part.start])
            elif part.rule == "syncscope":
                scope = self.words[part.start + 2]
        wanted = 2 if self.opcode == "cmpxchg" else int(node.rule == "atomic" or "atomic" in flags)
        if len(orderings) != wanted:
            raise Fault(f"this '{self.opcode}' takes {('no', 'one', 'a second')[wanted]} atomic ordering", node.start)
        success, failure = (*orderings, None, None)[:2]
        self.template.details = Details(flags - {"atomic"}, operation, None, align, success, failure, scope)
        return types

    def _load(self, parts: Sequence[Node], node: Node) -> Type:
        self._access(parts, node)
        return self.value_type(parts[1])

    def _store(self, parts: Sequence[Node], node: Node) -> None:
        self._access(parts, node)

    def _atomic(self, parts: Sequence[Node], node: Node) -> Type:
        if self.opcode != "atomicrmw":
            types = self._access(parts, node)
            return StructType((types[1], I1)) if types else VOID
        operation = self.words[parts[1].start]
        if operation not in UPDATES:
            raise Fault(f"'{operation}' is not an operation of 'atomicrmw'", parts[1].start)
        return self._access(parts, node, operation)[1]

    def _gep(self, parts: Sequence[Node], node: Node) -> Type:
        inner = source = self.type(parts[1])
        self.template.details = Details(self._flags(parts[0]), element_type=source)
        types = [self._typed(part) for part in parts[2:]]
        result = self.gep_type(source, types, parts[2:])
        slots = self.template.slots
        for position, part in enumerate(parts[4:], 2):
            # What may follow depends on the field, so only the last field number can vary within one template.
            if isinstance(inner, StructType) and part is parts[-1] and slots[position][1] is I32:
                slots[position] = (slots[position][0], I32, self._field_numbers(len(inner.fields)))
            elif isinstance(inner, StructType):
                slots[position] = (ABSENT, self.typed_constant(part), None)
            inner = self.index_into(inner, part)
        return result

    def _field_numbers(self, count: int) -> dict[str, Constant]:
        if count not in self.integers:
            self.integers[count] = FieldNumbers({str(number): ConstantInt(I32, number) for number in range(count)})
        return self.integers[count]

    def _va_arg(self, parts: Sequence[Node], node: Node) -> Type:
        self._typed(parts[0])
        return self.value_type(parts[1])

    # Calls

    def _call(self, parts: Sequence[Node], node: Node) -> Type:
        tail = self.words[node.start] if parts[0].rule == "TAIL" else ""
        flags, convention, returned, space, stated, callee, listed, attributes, bundles = parts[bool(tail) :][:9]
        arguments = [argument for argument in listed.children if argument.rule != "variadic"]
        takes_metadata = any(argument.rule == "metadata_argument" for argument in arguments)
        if takes_metadata and self._debug_call(callee, arguments):
            return VOID
        if len(arguments) < len(listed.children) and tail != "musttail":
            raise Fault("only a musttail call can pass on '...'", listed.end - 2)
        types = [self._argument(argument) for argument in arguments]
        type = self.type(stated)
        if isinstance(type, FunctionType):
            _check_arguments(type, types, arguments, listed)
        else:
            type = FunctionType(self.result_type(stated), types)
        for bundle in bundles.children:
            for argument in bundle.children[1:]:
                self._argument(argument)
        written_space = self.address_space(space.children[0]) if space.children else None
        if callee.rule == "inline_asm":
            self._fixed(self.constant(PointerType(), callee))
        else:
            pointer = PointerType(self.context.address_spaces["P"] if written_space is None else written_space)
            self._operand(pointer, callee)
        self.template.details = Details(
            self._flags(flags),
            element_type=type,
            tail=tail,
            convention=self.convention(convention),
            address_space=written_space,
            return_attributes=self.attributes(returned),
            argument_attributes=tuple(
                [self.attributes(each.children[1]) if each.rule == "argument" else NO_ATTRIBUTES for each in arguments]
            ),
            attributes=self.attributes(attributes),
            bundles=tuple([(self.words[bundle.start], len(bundle.children) - 1) for bundle in bundles.children]),
        )
        return type.result

    def _invoke(self, parts: Sequence[Node], node: Node) -> Type:
        self._labels(parts[9:])
        return self._call(parts, node)

    _callbr = _invoke

    def _argument(self, node: Node) -> Type:
        if node.rule == "argument":
            return self._typed(node)
        self._metadata_operand(node.children[0])
        return METADATA

    def _metadata_operand(self, node: Node) -> None:
        if node.rule == "typed":
            self._typed(node)
        else:
            self.check_metadata(node)
            self._fixed(MetadataValue(self.text(node)))

    # Debug records

    def _debug_call(self, callee: Node, arguments: Sequence[Node]) -> bool:
        """Make a record of a call, if it is one of the debug intrinsics."""
        if self.opcode != "call" or callee.rule != "GLOBAL":
            return False
        kind = canonical(self.words[callee.start]).removeprefix("@llvm.dbg.")
        if _RECORD_FIELDS.get(kind) != len(arguments) or any(each.rule == "argument" for each in arguments):
            return False
        self._record(kind, [argument.children[0] for argument in arguments], None)
        return True

    def _record(self, kind: str, fields: Sequence[Node], location: Text | None) -> None:
        is_list = kind != "label" and self.words[fields[0].start] == "!DIArgList"
        if kind == "label":
            texts = [self._metadata_text(fields[0]), "", location or ""]
        else:
            for place in fields[0].children[1:] if is_list else fields[:1]:
                if is_list and place.rule != "typed":
                    raise Fault("expected a type and a value", place.start)
                self._metadata_operand(place)
            texts = [self._metadata_text(fields[1]), self._metadata_text(fields[2]), location or ""]
        if kind == "assign":
            self._metadata_operand(fields[4])
            texts += [self._metadata_text(fields[3]), self._metadata_text(fields[5])]
        self.template.cls = None
        self.template.record = RecordTemplate(kind, tuple(texts), is_list, location is None)

    def _metadata_text(self, node: Node) -> Text:
        if node.rule == "typed":
            raise Fault("expected a metadata node", node.start)
        self.check_metadata(node)
        return node.start if node.rule == "METADATA_ID" else self.text(node)

    # Terminators and exception handling

    def _ret(self, parts: Sequence[Node], node: Node) -> None:
        if parts[0].rule == "typed":
            self._typed(parts[0])

    def _br(self, parts: Sequence[Node], node: Node) -> None:
        if len(parts) > 1:
            self.template.cls = terminators.CondBr
            self._typed(parts[0])
        self._labels(parts[-2:])

    def _switch(self, parts: Sequence[Node], node: Node) -> None:
        type = self._typed(parts[0])
        for case in parts[2::2]:
            if self._typed(case) is not type:
                raise Fault(f"each case of this switch must have type {type}", case.start)
        self._labels(parts[1::2])

    def _indirectbr(self, parts: Sequence[Node], node: Node) -> None:
        self._typed(parts[0])
        self._labels(parts[1:])

    def _unreachable(self, parts: Sequence[Node], node: Node) -> None:
        pass

    def _landingpad(self, parts: Sequence[Node], node: Node) -> Type:
        for part in parts:
            if part.rule == "typed":
                self._fixed(self.typed_constant(part))
        self.template.details = Details(
            frozenset(part.rule for part in parts if part.rule == "cleanup"),
            clauses=tuple(self.words[part.start] for part in parts if part.rule == "CLAUSE"),
        )
        return self.value_type(parts[0])

    def _funclet_pad(self, parts: Sequence[Node], node: Node) -> Type:
        self._operand(TOKEN, parts[1])
        for argument in parts[2:]:
            self._argument(argument)
        return TOKEN

    def _catchswitch(self, parts: Sequence[Node], node: Node) -> Type:
        if parts[-1].rule == "to_caller":
            self.template.details = Details(frozenset({UNWINDS_TO_CALLER}))
        self._catchret(parts, node)
        return TOKEN

    def _catchret(self, parts: Sequence[Node], node: Node) -> None:
        self._operand(TOKEN, parts[0])
        self._labels([part for part in parts[1:] if part.rule != "to_caller"])

    _cleanupret = _catchret


def label_key(word: str) -> str:
    """How operands spell the block that `word`, with its colon, introduces."""
    name = word[:-1]
    return canonical("%" + (name if name[0] == '"' or name.isdigit() else spell_name(name)))


def _check_arguments(type: FunctionType, given: Sequence[Type], arguments: Sequence[Node], listed: Node) -> None:
    if len(given) < len(type.parameters) or (len(given) > len(type.parameters) and not type.variadic):
        raise Fault(f"a call of type {type} cannot have {len(given)} arguments", listed.start)
    for wanted, actual, node in zip(type.parameters, given, arguments, strict=False):
        if actual is not wanted:
            raise Fault(f"this argument has type {actual}, but {wanted} is expected here", node.start)
