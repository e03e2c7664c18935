"""The rules of `!tbaa`: an access tag must lead from its base type, field by field, to the type that is accessed."""

from __future__ import annotations

from passmgr.ir.basics.constants import ConstantInt
from passmgr.ir.basics.types import Type
from passmgr.ir.metadata import MDNode, MDOperand

_Fields = list[tuple[MDOperand, int]]


class AccessTags:
    """Checks tags, and remembers what it has learned of the types that they share."""

    def __init__(self) -> None:
        self._scalars: dict[MDOperand, bool] = {}
        self._structs: dict[tuple[MDNode, Type, bool], _Fields | None] = {}

    def check(self, tag: MDNode) -> str | None:
        operands = tag.operands
        if not operands:
            return "a !tbaa tag cannot be empty"
        if len(operands) < 3 or not isinstance(operands[0], MDNode):  # The oldest form, which LLVM reads as a scalar.
            is_flagged = len(operands) == 3
            is_valid = self._is_scalar(operands[1]) or _is_root(operands[1]) if is_flagged else self._is_scalar(tag)
            return None if is_valid else "a !tbaa tag lists a base type, an access type and an offset"
        base, access, start = operands[0], operands[1], operands[2]
        if not isinstance(access, MDNode) or not isinstance(start, ConstantInt):
            return "a !tbaa tag lists a base type, an access type and an offset"
        is_sized = len(access.operands) >= 3 and isinstance(access.operands[0], MDNode)  # The newer form.
        numbers = [each.value for each in operands[3:] if isinstance(each, ConstantInt)]
        if len(numbers) != len(operands) - 3 or len(numbers) < is_sized or numbers[is_sized:] not in ([], [0], [1]):
            return "after its offset a !tbaa tag has only a size, in the newer form, and perhaps a flag of 0 or 1"
        if not is_sized and not self._is_scalar(access):
            return "the access type of a !tbaa tag must be a scalar type"
        return self._check_path(base, access, start, is_sized)

    def _check_path(self, base: MDNode, access: MDNode, start: ConstantInt, is_sized: bool) -> str | None:
        node: MDOperand = base
        offset = start.value
        seen: set[MDNode] = set()
        while isinstance(node, MDNode) and not _is_root(node) and not (is_sized and access in seen):
            if node in seen:
                return "the types of a !tbaa tag run in a circle"
            seen.add(node)
            key = node, start.type, is_sized
            fields = self._structs[key] = self._structs.get(key) or self._fields(node, start, is_sized)
            if fields is None:
                return f"the type {node.text} of a !tbaa tag must list types with their offsets, in order"
            if offset and (node is access or self._is_scalar(node)):
                return "the offset of a !tbaa tag must be that of a scalar"
            inside = [field for field in fields if field[1] <= offset]
            if not inside:
                return "the offset of a !tbaa tag must lie in a field"
            node, offset = inside[-1][0], offset - inside[-1][1]
        return None if access in seen else "the access type of a !tbaa tag must lie at its offset in its base type"

    def _fields(self, node: MDNode, start: ConstantInt, is_sized: bool) -> _Fields | None:
        """The types in a type, with their offsets. A scalar has its parent at offset 0."""
        operands = node.operands
        if len(operands) == 2:
            return [(operands[1], 0)] if self._is_scalar(node) else None
        first, step = (3, 3) if is_sized else (1, 2)
        if (len(operands) - first) % step or not (is_sized or isinstance(operands[0], str)):
            return None
        fields: _Fields = []
        for type, offset in zip(operands[first::step], operands[first + 1 :: step], strict=True):
            if not isinstance(type, MDNode) or not isinstance(offset, ConstantInt) or offset.type is not start.type:
                return None
            if fields and fields[-1][1] > offset.value:
                return None
            fields.append((type, offset.value))
        return fields or [(operands[0], 0)]

    def _is_scalar(self, node: MDOperand) -> bool:
        if node not in self._scalars:
            self._scalars[node] = _is_scalar(node)
        return self._scalars[node]


def _is_root(node: MDOperand) -> bool:
    return isinstance(node, MDNode) and len(node.operands) < 2


def _is_scalar(node: MDOperand) -> bool:
    seen = set()
    while isinstance(node, MDNode) and node not in seen:
        seen.add(node)
        match node.operands:
            case (str(), parent) | (str(), parent, ConstantInt(0)):
                if _is_root(parent):
                    return True
                node = parent
    return False
