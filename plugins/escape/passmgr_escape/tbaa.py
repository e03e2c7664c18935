"""Type-based alias analysis, on the struct-path `!tbaa` tags that LangRef describes. Any other tag proves nothing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from passmgr.ir import ConstantInt, MDNode, MDOperand, Metadata

_DEEPEST = 64


@dataclass(frozen=True, eq=False)
class _Type:
    """A scalar has one field, its parent, at offset 0. A root has none."""

    fields: tuple[tuple[_Type, int], ...]
    depth: int


class _Tag(NamedTuple):
    base: _Type
    access: _Type
    offset: int


class TypeTags:
    """Type-based alias analysis, on the `!tbaa` tags of one module."""

    def __init__(self, metadata: Metadata) -> None:
        self._metadata = metadata
        self._types: dict[MDNode, _Type] = {}
        self._by_content: dict[object, _Type] = {}  # LLVM merges equal nodes, whatever their numbers.
        self._answers: dict[tuple[str, str], bool] = {}

    def are_apart(self, first: str, second: str) -> bool:
        """Whether accesses with these two tags cannot touch the same bytes."""
        found = self._answers.get((first, second))
        if found is None:
            try:
                found = _are_apart(self._tag(first), self._tag(second))
            except ValueError:  # Another format, or too deep.
                found = False
            self._answers[first, second] = found
        return found

    def _tag(self, node: str) -> _Tag:
        base, access, offset, *_ = self._metadata.node(node).operands
        return _Tag(self._type(base, _DEEPEST), self._type(access, _DEEPEST), _number(offset))

    def _type(self, node: MDOperand, room: int) -> _Type:
        if not room or not isinstance(node, MDNode):
            raise ValueError(node)
        if node not in self._types:
            name, *rest = node.operands
            if not isinstance(name, str):
                raise ValueError(node)
            offsets = [_number(each) for each in rest[1::2]] if len(rest) != 1 else [0]
            fields = tuple(zip([self._type(each, room - 1) for each in rest[::2]], offsets, strict=True))
            key = node if node.is_distinct else (name, fields)
            depth = 1 + max((type.depth for type, _ in fields), default=0)
            self._types[node] = self._by_content.setdefault(key, _Type(fields, depth))
        if self._types[node].depth > room:  # As it would have been if no other function had asked before.
            raise ValueError(node)
        return self._types[node]


def _are_apart(first: _Tag, second: _Tag) -> bool:
    others = _lineage(second.access)
    common = next((each for each in _lineage(first.access) if each in others), None)
    if common is None:
        return False  # Different roots belong to type systems that know nothing of each other.
    for outer, inner in (first, second), (second, first):
        if outer.base is outer.access is common:
            return False
        type, offset = outer.base, outer.offset
        while type is not inner.base:
            before = [field for field in type.fields if field[1] <= offset or len(type.fields) == 1]
            if not before:
                break
            type, offset = before[-1][0], offset - before[-1][1]
        else:
            return not (offset == inner.offset or type is outer.access or inner.base is inner.access)
    return True


def _lineage(type: _Type) -> list[_Type]:
    found = [type]
    while found[-1].fields:
        found.append(found[-1].fields[0][0])
    return found


def _number(operand: MDOperand) -> int:
    if not isinstance(operand, ConstantInt):
        raise ValueError(operand)
    return operand.signed
