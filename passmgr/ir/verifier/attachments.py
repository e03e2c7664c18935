"""The rules of the metadata that is attached to instructions, but for `!dbg`."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

from passmgr.errors import IRError
from passmgr.ir.basics.constants import ConstantFloat, ConstantInt
from passmgr.ir.basics.types import FLOAT, I32, I64, FloatType, PointerType, Type
from passmgr.ir.instructions.calls import Call, CallBase, Invoke
from passmgr.ir.instructions.instruction import Instruction
from passmgr.ir.instructions.terminators import Terminator
from passmgr.ir.metadata import MDNode, MDOperand
from passmgr.ir.verifier.findings import DEBUG_INFO, Excusable, Memo

_ACCESSES = ("load", "store", "call", "va_arg", "atomicrmw", "cmpxchg")
_CALLS = ("call", "invoke", "callbr")
# The opcodes that can have each kind.
_PLACES = {
    "range": ("load", "call", "invoke"),
    "noalias.addrspace": ("load", "store", "atomicrmw", "cmpxchg", "call"),
    "invariant.group": ("load", "store"),
    "nonnull": ("load",),
    "align": ("load",),
    "dereferenceable": ("load", "inttoptr"),
    "dereferenceable_or_null": ("load", "inttoptr"),
    "nofree": ("inttoptr",),
    "captures": ("store",),
    "tbaa": _ACCESSES,
    "mmra": ("load", "store", "atomicrmw", "cmpxchg", "fence", *_CALLS),
    **dict.fromkeys(("memprof", "callsite", "callee_type", "alloc_token"), _CALLS),
}
_OF_POINTERS = ("nonnull", "align", "dereferenceable", "dereferenceable_or_null")


def check_attachments(it: Instruction, text: str, memo: Memo) -> str | None:
    """`text` spells the attachments. It is noted if they would suit any instruction of this class, or of its type."""
    if (typed := (type(it), it.type, text)) in memo.passed:
        return None
    is_general = suits_type = True
    table = memo.module.metadata
    for kind, spelled in it.metadata.items():
        if kind == "dbg":
            continue
        try:
            node = table.node(spelled)
        except IRError as error:
            return f"in !{kind}, {error}"
        if it.opcode not in _PLACES.get(kind, (it.opcode,)):
            return f"a '{it.opcode}' cannot have !{kind}"
        if kind in _OF_POINTERS and not isinstance(it.type, PointerType):
            return f"!{kind} is only for pointers"
        rule = memo.access_tags.check if kind == "tbaa" else _OF_NODES.get(kind)
        if rule and (kind, node) not in memo.passed:
            if message := rule(node):
                return message
            memo.passed.add((kind, node))
        if kind in _OF_INSTRUCTIONS and (message := _OF_INSTRUCTIONS[kind](it, node)):
            return message
        is_general = is_general and kind not in _OF_INSTRUCTIONS and kind not in _OF_POINTERS
        suits_type = suits_type and (kind == "range" or kind not in _OF_INSTRUCTIONS)
    if suits_type:
        memo.passed.add(typed)
    if is_general:
        memo.attachments[type(it)].add(text)
    return None


def check_ranges(node: MDNode, type: Type, kind: str = "range") -> str | None:
    ends = [each for each in node.operands if isinstance(each, ConstantInt) and each.type is type]
    if not ends or len(ends) % 2 or len(ends) != len(node.operands):
        return f"!{kind} must list pairs of constants of type {type}"
    mask = ends[0].type.mask
    ranges = [(low, (high.value - low.value) & mask) for low, high in zip(ends[::2], ends[1::2], strict=True)]
    if any(not size and not (kind == "absolute_symbol" and low.value == mask) for low, size in ranges):
        return f"a range of !{kind} can be neither empty nor full"
    if any(first.signed >= second.signed for (first, _), (second, _) in pairwise(ranges)):
        return f"the ranges of !{kind} must be in signed order"
    for (first, size), (second, other) in pairwise(ranges + ranges[:1] * (len(ranges) > 2)):
        if (second.value - first.value) & mask <= size or (first.value - second.value) & mask <= other:
            return f"the ranges of !{kind} may neither overlap nor touch"
    return None


def _profile(it: Instruction, node: MDNode) -> str | None:
    name, *rest = node.operands or (None,)
    if not isinstance(name, str) or not rest:
        return "!prof must list a name and then its data"
    if name == "VP":
        if len(rest) % 2 or not all(isinstance(each, ConstantInt) for each in rest):
            return "a value profile lists its kind, a total, and pairs of a value and a count"
        return None if isinstance(it, CallBase) or rest[0] not in _KINDS_OF_CALLS else "this value profile is for calls"
    if name not in ("branch_weights", "unknown"):
        return Excusable(f"'{name}' is not a kind of !prof")
    if isinstance(it, Call) or it.opcode == "select":
        wanted = [1 if isinstance(it, Call) else 2]
    elif isinstance(it, Terminator) and it.opcode in ("br", "switch", "indirectbr", "invoke", "callbr"):
        wanted = [1, 2] if isinstance(it, Invoke) else [len(it.targets)]
    else:
        return f"a '{it.opcode}' cannot have branch weights"
    if name == "unknown":
        return None
    weights = rest[isinstance(rest[0], str) :]
    if len(weights) not in wanted:
        return f"!prof has {len(weights)} branch weights, but this '{it.opcode}' needs {wanted[-1]}"
    return None if all(isinstance(each, ConstantInt) for each in weights) else "each branch weight must be an integer"


_KINDS_OF_CALLS = (ConstantInt(I32, 0), ConstantInt(I32, 1))


def _accuracy(it: Instruction, node: MDNode) -> str | None:
    if not isinstance(it.type.scalar, FloatType):
        return "!fpmath is only for floating-point results"
    match node.operands:
        case (ConstantFloat(float(ulps)) as given,) if given.type is FLOAT and 0 < ulps < float("inf"):
            return None
    return "!fpmath must hold one positive float"


def _one_i64(node: MDNode) -> int | None:
    match node.operands:
        case (ConstantInt(number) as given,) if given.type is I64:
            return number
    return None


def _size(node: MDNode) -> str | None:
    return "a number of dereferenceable bytes must be one i64" if _one_i64(node) is None else None


def _alignment(node: MDNode) -> str | None:
    number = _one_i64(node) or 0
    return None if number.bit_count() == 1 and number <= 1 << 32 else "!align must hold one i64, a power of two"


def check_scope_list(node: MDNode) -> str | None:
    for scope in node.operands:
        if not _is_identified(scope, 2):
            return "an alias scope must list itself or a name, then its domain, then perhaps a description"
        assert isinstance(scope, MDNode)
        if not _is_identified(scope.operands[1], 1):
            return "the domain of an alias scope must list itself or a name, then perhaps a description"
    return None


def _is_identified(node: MDOperand, length: int) -> bool:
    if not isinstance(node, MDNode) or len(node.operands) not in (length, length + 1):
        return False
    first = node.operands[0]
    return (first is node or isinstance(first, str)) and all(isinstance(each, str) for each in node.operands[length:])


def _lists(test: Callable[[MDOperand], bool], message: str) -> Callable[[MDNode], str | None]:
    return lambda node: None if node.operands and all(map(test, node.operands)) else message


def _is_strings(operand: MDOperand) -> bool:
    return all(isinstance(each, str) for each in (operand.operands if isinstance(operand, MDNode) else (operand,)))


def _assignment(it: Instruction, node: MDNode) -> str | None:
    if node.kind == "DIAssignID" and it.opcode in ("alloca", "store", "call"):
        return None
    return Excusable("only an alloca, a store or a memory intrinsic can have a !DIAssignID", DEBUG_INFO)


_COMPONENTS = ("address", "address_is_null", "provenance", "read_provenance")
_OF_NODES: dict[str, Callable[[MDNode], str | None]] = {
    "alias.scope": check_scope_list,
    "noalias": check_scope_list,
    "align": _alignment,
    "dereferenceable": _size,
    "dereferenceable_or_null": _size,
    "nonnull": lambda node: "!nonnull must be empty" if node.operands else None,
    "nofree": lambda node: "!nofree must be empty" if node.operands else None,
    "noalias.addrspace": lambda node: check_ranges(node, I32, "noalias.addrspace"),
    "annotation": _lists(_is_strings, "!annotation must list strings, or tuples of them"),
    "callsite": _lists(lambda each: isinstance(each, ConstantInt), "!callsite must list integers"),
    "memprof": _lists(lambda each: isinstance(each, MDNode) and len(each.operands) > 1, "!memprof must list stacks"),
    "captures": _lists(lambda each: each in _COMPONENTS, f"!captures must list some of {', '.join(_COMPONENTS)}"),
}
_OF_INSTRUCTIONS: dict[str, Callable[[Instruction, MDNode], str | None]] = {
    "range": lambda it, node: check_ranges(node, it.type.scalar),
    "prof": _profile,
    "fpmath": _accuracy,
    "DIAssignID": _assignment,
}
