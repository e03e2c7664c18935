"""Constants and metadata from their syntax trees, each checked against the type that its place demands."""

from __future__ import annotations

from collections.abc import Sequence

from passmgr.errors import IRError
from passmgr.formats.llvm.syntax import Fault, Node
from passmgr.formats.llvm.terms import Terms, canonical
from passmgr.ir.basics.constants import (
    CAST_OPCODES,
    FALSE,
    TRUE,
    BlockAddress,
    Constant,
    ConstantAggregate,
    ConstantExpr,
    ConstantFloat,
    ConstantInt,
    ConstantString,
    InlineAsm,
    Null,
    Poison,
    Undef,
    ZeroInitializer,
    zero,
)
from passmgr.ir.basics.header import UnreadArray
from passmgr.ir.basics.spelling import unquote_bytes
from passmgr.ir.basics.types import (
    FLOAT,
    I1,
    LABEL,
    METADATA,
    TOKEN,
    ArrayType,
    FloatType,
    IntType,
    PointerType,
    StructType,
    TargetType,
    Type,
    VectorType,
    shaped_like,
)
from passmgr.ir.functions.function import Function
from passmgr.ir.globals import Global
from passmgr.ir.instructions.operations import INT_PREDICATES
from passmgr.ir.internals import body_of
from passmgr.ir.verifier.operands import can_cast

MAX_DIGITS = 4000  # Python's own limit on reading a decimal integer is a little higher.
_HEX_FLOATS = {"H": ("half", 4), "R": ("bfloat", 4), "K": ("x86_fp80", 20), "L": ("fp128", 32), "M": ("ppc_fp128", 32)}
_NUMBERS = (ConstantInt, ConstantFloat, Null, Poison, Undef, ZeroInitializer)
_INTEGER_OPCODES = ("add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor")
_OPERAND_COUNTS = {
    "splat": (1,),
    "fneg": (1,),
    "select": (3,),
    "insertelement": (3,),
    "shufflevector": (3,),
    "ptrauth": (2, 3, 4, 5),
    "freeze": (),
    "resume": (),
}


def integer(word: str, type: Type, token: int) -> ConstantInt:
    if not isinstance(type, IntType):
        raise Fault(f"an integer cannot have type {type}", token)
    if word[0] in "us":
        value = int(word[3:], 16)
        # LLVM drops the leading zeros first, so the highest bit that is set is the sign.
        return ConstantInt(type, value - (1 << value.bit_length()) if word[0] == "s" and value else value)
    if len(word) > MAX_DIGITS:
        raise Fault(f"this integer has more than {MAX_DIGITS} digits, which is the limit; write it as u0x...", token)
    return ConstantInt(type, int(word))


def mismatch(word: str, actual: Type, wanted: Type, token: int) -> Fault:
    return Fault(f"'{word}' has type {actual}, but {wanted} is expected here", token)


class Constants(Terms):
    def typed_constant(self, node: Node) -> Constant:
        return self.constant(self.value_type(node.children[0]), node.children[1])

    def constant(self, type: Type, node: Node) -> Constant:
        word = self.words[node.start]
        if node.rule == "INT":
            return integer(word, type, node.start)
        if node.rule == "LOCAL":
            raise Fault(f"expected a constant, found '{word}'", node.start)
        if type is LABEL or type is METADATA:
            raise Fault("expected the %name of a block" if type is LABEL else "expected metadata", node.start)
        try:
            made = self._constant(type, node)
        except IRError as error:  # It would have a type that cannot be.
            raise Fault(str(error), node.start) from None
        if made.type is not type:
            raise mismatch(word[:40], made.type, type, node.start)
        return made

    def table(self, type: Type, node: Node) -> UnreadArray:
        """Check a long array of integers now, and build it only when asked."""
        word = self.words[node.start]
        count = word.count(",") + 1
        if not isinstance(type, ArrayType) or not type.count == count == word.count(f"{type.element} "):
            raise Fault(f"this array of {count} integers cannot have type {type}", node.start)
        return UnreadArray(type, word[1:-1], lambda item: ConstantInt(type.element, int(item.partition(" ")[2])))

    def symbol(self, node: Node) -> Global:
        word = self.words[node.start]
        found = self.context.tables.symbols.get(canonical(word))
        if found is None:
            raise Fault(f"use of undefined global '{word}'", node.start)
        return found

    def check_metadata(self, root: Node) -> None:
        """Check that all that a piece of metadata mentions exists, and that its constants are well formed."""
        for node in root.find("METADATA_ID", "typed"):
            if node.rule == "typed":
                self.typed_constant(node)
            elif canonical(self.words[node.start]) not in self.context.tables.nodes:
                raise Fault(f"use of undefined metadata '{self.words[node.start]}'", node.start)

    def _constant(self, type: Type, node: Node) -> Constant:
        parts, word = node.children, self.words[node.start]
        match node.rule:
            case "GLOBAL":
                return self.symbol(node)
            case "FLOAT":
                return _float(word, type, node.start)
            case "BYTES":
                return ConstantString(unquote_bytes(word[1:]))
            case "TABLE":
                return self.table(type, node)()
            case "simple_constant":
                return _simple_constant(word, type, node.start)
            case "aggregate":
                return self._aggregate(type, node)
            case "inline_asm":
                return InlineAsm(self.text(node))
            case "block_address":
                function = self.symbol(parts[0])
                # A body that is being read has its source, but no blocks yet.
                if not isinstance(function, Function) or (function.is_declaration and not body_of(function).source):
                    raise Fault("blockaddress takes a function that is defined in this module", parts[0].start)
                return BlockAddress(function, canonical(self.words[parts[1].start]))
            case "wrapped_global":
                target = self.symbol(parts[0])
                return ConstantExpr(target.type, word, (target,))
        return self.expression(type, node)

    def expression(self, type: Type, node: Node) -> Constant:
        """A constant expression. Only a `splat` needs `type`: the others have theirs from their operands."""
        parts, opcode = node.children, self.words[node.start]
        operands = [self.typed_constant(part) for part in parts if part.rule == "typed"]
        if node.rule == "cast_expression":
            target = self.value_type(parts[-1])
            if not can_cast(opcode, operands[0].type, target):
                raise Fault(f"'{opcode}' cannot turn {operands[0].type} into {target}", node.start)
            return _folded(ConstantExpr(target, opcode, operands))
        listed = next(part for part in parts if part.rule == "expression_flags")
        flags = self.text(listed).replace(", ", ",").split()
        flags = [flag.replace(",", ", ") for flag in flags]
        if node.rule == "gep_expression":
            source = self.type(parts[1])
            result = self.gep_type(source, [operand.type for operand in operands], parts[2:])
            return _folded(ConstantExpr(result, opcode, operands, flags, source))
        if len(operands) not in _OPERAND_COUNTS.get(opcode, (2,)):
            raise Fault(f"a constant '{opcode}' cannot have {len(operands)} operands", node.start)
        first = operands[0].type
        match opcode:
            case "splat":
                if not isinstance(type, VectorType):
                    raise Fault(f"a splat is a vector, but {type} is expected here", node.start)
                result = shaped_like(type, first)
            case "icmp" | "fcmp":
                result = shaped_like(first, I1)
            case "select":
                result = operands[1].type
            case "extractelement":
                result = first.scalar
            case "shufflevector":
                result = shaped_like(operands[2].type, first.scalar)
            case "insertelement" | "ptrauth" | "fneg":
                result = first
            case _:
                result = first
                if operands[1].type is not first:
                    raise Fault(f"the operands of '{opcode}' must have one type", parts[-1].start)
        return _folded(ConstantExpr(result, opcode, operands, flags))

    def gep_type(self, source: Type, types: Sequence[Type], operands: Sequence[Node]) -> Type:
        """The result of a `getelementptr`, whose operands have `types`."""
        if not isinstance(types[0].scalar, PointerType):
            raise Fault("the base of a getelementptr must be a pointer", operands[0].start)
        for position in range(1, len(types)):
            node = operands[position]
            if not isinstance(types[position].scalar, IntType):
                raise Fault("an index of a getelementptr must be an integer", node.start)
            if position > 1:
                source = self.index_into(source, node)
        return shaped_like(next((type for type in types if isinstance(type, VectorType)), types[0]), types[0].scalar)

    def index_into(self, outer: Type, node: Node) -> Type:
        if isinstance(outer, ArrayType | VectorType):
            return outer.element
        if not isinstance(outer, StructType):
            raise Fault(f"too many indices: {outer} has no elements", node.start)
        index = self.typed_constant(node)
        if isinstance(index.type, VectorType):
            index = index.parts[0] if index.parts else zero(index.type.element)
        if not isinstance(index, ConstantInt) or index.type.bits != 32 or index.value >= len(outer.fields):
            raise Fault(f"an index into {outer} must be an i32 constant below {len(outer.fields)}", node.start)
        return outer.fields[index.value]

    def _aggregate(self, type: Type, node: Node) -> Constant:
        opening = self.words[node.start]
        # In `<{ i8 } { i8 1 }>` the brace would open a type, but a vector cannot hold structs.
        packed = opening == "<" and self.words[node.start + 1] == "{"
        if isinstance(type, StructType):
            fits, count = not type.opaque and (packed if type.packed else opening == "{"), len(type.fields)
        elif isinstance(type, ArrayType):
            fits, count = opening == "[", type.count
        elif isinstance(type, VectorType):
            fits, count = opening == "<" and not packed and not type.scalable, type.count
        else:
            fits = False
        if not fits:
            raise Fault(f"this constant cannot have type {type}", node.start)
        if len(node.children) != count:
            raise Fault(f"type {type} has {count} elements, but this constant has {len(node.children)}", node.start)
        elements = []
        for position, part in enumerate(node.children):
            wanted = type.fields[position] if isinstance(type, StructType) else type.element  # type: ignore[attr-defined]
            given = self.type(part.children[0])
            if given is not wanted:
                raise Fault(f"this element has type {given}, but {wanted} is expected here", part.start)
            elements.append(self.constant(given, part.children[1]))
        return ConstantAggregate(type, elements)


def _folded(expression: ConstantExpr) -> Constant:
    """LLVM folds an expression of plain numbers as it reads it, so one may stand wherever a number must."""
    opcode, operands, type = expression.opcode, expression.operands, expression.type
    first = operands[0]
    if opcode == "bitcast" and first.type is type and isinstance(first, Null | Poison | ConstantInt):
        return first
    if opcode == "splat" or not all(map(_is_plain, operands)):
        return expression
    from passmgr.ir import folding
    from passmgr.ir.folding import aggregates

    found = None
    if opcode in CAST_OPCODES:
        is_zero = first is zero(first.type) and opcode != "addrspacecast" and not isinstance(type, TargetType)
        found = zero(type) if is_zero else folding.simplify_cast(opcode, first, type)
    elif opcode == "getelementptr":
        found = first if first.type is type and all(each is zero(each.type) for each in operands) else None
    elif opcode in _INTEGER_OPCODES and isinstance(type.scalar, IntType):
        found = folding.simplify_binary(opcode, *operands)
    elif opcode == "icmp" and first.type is operands[1].type and "".join(expression.flags) in INT_PREDICATES:
        found = folding.simplify_icmp(expression.flags[-1], first, operands[1])
    elif opcode == "select" and first in (TRUE, FALSE):
        found = operands[1 if first is TRUE else 2]
    elif isinstance(first.type, VectorType) and isinstance(operands[-1].type.scalar, IntType):
        if opcode == "extractelement":
            found = aggregates.simplify_extract_element(*operands)
        elif opcode == "insertelement" and operands[1].type is type.scalar:
            found = aggregates.simplify_insert_element(*operands)
        elif opcode == "shufflevector" and operands[1].type is first.type and isinstance(type, VectorType):
            found = aggregates.simplify_shuffle(type, *operands)
    return found if isinstance(found, Constant) and found.type is type else expression


def _is_plain(constant: Constant) -> bool:
    """Whether it is a number, or a vector of them."""
    if isinstance(constant, ConstantAggregate) or (isinstance(constant, ConstantExpr) and constant.opcode == "splat"):
        return all(isinstance(part, _NUMBERS) for part in constant.parts)
    return isinstance(constant, _NUMBERS)


def _simple_constant(word: str, type: Type, token: int) -> Constant:
    match word:
        case "true" | "false":
            return TRUE if word == "true" else FALSE
        case "none":
            return ZeroInitializer(TOKEN)
        case "null":
            if not isinstance(type, PointerType):
                raise Fault(f"'null' is a pointer, but {type} is expected here", token)
            return Null(type)
        case "zeroinitializer":
            return zero(type)
    return Undef(type) if word == "undef" else Poison(type)


def _float(word: str, type: Type, token: int) -> Constant:
    fault = Fault(f"'{word[:40]}' is not a value of type {type}", token)
    if not isinstance(type, FloatType):
        raise fault
    if word.startswith("0x") and word[2] in _HEX_FLOATS:
        name, digits = _HEX_FLOATS[word[2]]
        if type.text != name or len(word) > digits + 3:
            raise fault
        return ConstantFloat(type, word[:3] + word[3:].upper())
    if word.startswith("0x") and int(word, 16) >> 64:
        raise fault
    try:
        made = ConstantFloat(type, word)
    except IRError:
        raise fault from None
    # LLVM does not round: the number must be exact. A NaN is unequal to itself, and its payload is kept as written.
    if type is FLOAT and made.value is not None and made.value == made.value:
        rounded = ConstantFloat(type, made.value)
        if rounded is not made:
            raise Fault(f"'{word[:40]}' is not exactly a float; the nearest is {rounded.text}", token)
    return made
