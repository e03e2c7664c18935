"""What an integer can be, and whether a pointer can be null, as control goes along an edge.

Each query searches backwards from the edge for branches, assumptions and the definition, within a budget. What is
kept from one query to the next goes when the function changes, so the answers stay right while a pass edits it.
A pointer has a range of one bit: 0 is null and 1 is any other address.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any, cast

from passmgr.analyses.conditions import Fact, edge_facts, edge_range, facts_of, range_from
from passmgr.analyses.known import is_non_null, known_range, range_of_operation
from passmgr.analyses.ranges import IntRange
from passmgr.ir import (
    PTR,
    Add,
    Block,
    Call,
    CondBr,
    Constant,
    ConstantInt,
    Function,
    GetElementPtr,
    ICmp,
    Instruction,
    IntType,
    Local,
    MemoryAccess,
    Names,
    Null,
    Phi,
    PointerType,
    Select,
    SExt,
    Sub,
    Switch,
    Trunc,
    Type,
    Value,
    ZExt,
)
from passmgr.manager.bases import FunctionAnalysis
from passmgr.manager.cache import Analyses

_BUDGET = 32  # Blocks and definitions looked at for one query.
_ARITHMETIC = 2  # What an operation on ranges takes from the budget besides.
_MOST_SOURCES = 8
_MOST_USERS = 32
_MOST_ASSUMPTIONS = 16  # In one block.
_SMALL_SWITCH = 16
_LONGEST_CHAIN = 8
_STEPS = frozenset({Add, Sub, Trunc, ZExt, SExt})
_NULL, _NOT_NULL = IntRange.single(1, 0), IntRange.single(1, 1)


class RangeOracle:
    """The result of `EdgeRanges`. A range says nothing of a value that is poison."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._assumes = function.module.get("llvm.assume") is not None
        self._null_traps = not function.attributes.has("null_pointer_is_valid")
        self._switches: dict[Switch, tuple[object, dict[Block, IntRange]]] = {}
        self._budget = 0
        self._seen: dict[tuple[Value, Block], IntRange] = {}
        self._assume_calls: dict[Block, tuple[object, list[Call]]] = {}
        self._revision = function.revision
        self._edges: dict[tuple[Block, Block], list[Fact]] = {}
        self._values: dict[Value, IntRange] = {}
        self._accessed: dict[Value, set[Block]] = {}

    @staticmethod
    def has_range(value: Value) -> bool:
        """Whether a value is an integer or a pointer, and so can be asked about."""
        return isinstance(value.type, IntType | PointerType)

    def on_edge(self, value: Value, source: Block, target: Block) -> IntRange:
        """The range of an integer or a pointer when control goes from `source` straight to `target`."""
        self._start()
        return self._on_edge(value, source, target)

    def at_end(self, value: Value, block: Block) -> IntRange:
        """The range of an integer or a pointer just before a block's terminator."""
        self._start()
        return self._at_end(value, block)

    def facts_on_edge(self, source: Block, target: Block) -> list[Fact]:
        """The comparisons that hold on an edge, from its own branch and those straight above it."""
        self._start()
        facts: list[Fact] = []
        for _ in range(_LONGEST_CHAIN):
            facts += self._facts(source, target)
            facts += self.assumed_in(source)
            above = source.single_predecessor
            if above is None:
                break
            source, target = above, source
        return facts

    def assumed_in(self, block: Block) -> list[Fact]:
        """What the `assume` calls of a block promise by its end."""
        if not self._assumes:
            return []
        listed, calls = self._assume_calls.get(block, (None, []))
        if listed is not block.instructions:
            calls = [each for each in block.instructions if type(each) is Call and each.intrinsic == "assume"]
            self._assume_calls[block] = block.instructions, calls
        return [fact for call in calls[-_MOST_ASSUMPTIONS:] for fact in _promised_by(call)]

    def _start(self) -> None:
        self._budget, self._seen = _BUDGET, {}
        if self._revision != self.function.revision:
            self._revision, self._edges, self._values, self._accessed = self.function.revision, {}, {}, {}

    def _facts(self, source: Block, target: Block) -> list[Fact]:
        facts = self._edges.get((source, target))
        if facts is None:
            is_telling = 1 < len(source.terminator.targets) <= _SMALL_SWITCH
            facts = self._edges[source, target] = edge_facts(source, target) if is_telling else []
        return facts

    def _anywhere(self, value: Value) -> IntRange:
        found = self._values.get(value)
        if found is None:
            found = self._values[value] = _anywhere(value)
        return found

    def _on_edge(self, value: Value, source: Block, target: Block) -> IntRange:
        silent = len(source.successors) == 1 or isinstance(value, Constant)
        told = None if silent else self._told_by_edge(value, source, target)
        if told is not None and told.constant is not None:
            return told
        found = self._at_end(value, source)
        return found if told is None else found.intersect(told)

    def _told_by_edge(self, value: Value, source: Block, target: Block) -> IntRange | None:
        terminator = source.terminator
        if isinstance(terminator, CondBr):
            return _from_facts(self._facts(source, target), value)
        if not isinstance(terminator, Switch) or not isinstance(value.type, IntType):
            return None
        if len(terminator.targets) <= _SMALL_SWITCH:
            return edge_range(value, source, target)
        if value is not terminator.value or target is terminator.default:
            return None
        targets, table = self._switches.get(terminator, (None, {}))
        if targets is not terminator.targets:
            table = {}
            for label, to in terminator.cases:
                single = IntRange.single(label.type.bits, label.value)
                table[to] = table[to].union(single) if to in table else single
            self._switches[terminator] = terminator.targets, table
        return table[target]

    def _at_end(self, value: Value, block: Block) -> IntRange:
        if not isinstance(value, Local):
            return self._anywhere(value)
        self._budget -= 1
        if self._budget < 0:
            return self._anywhere(value)
        found = self._seen.get((value, block))
        if found is not None:
            return found
        self._seen[value, block] = _full(value)  # What a cycle is told.
        if isinstance(value, Instruction) and value.block is block:
            found = self._of_definition(value)
        elif 0 < block.predecessor_count <= _MOST_SOURCES:
            found = _union(value, (self._on_edge(value, source, block) for source in block.predecessors))
            if found.is_full:
                found = self._anywhere(value)
        else:
            found = self._anywhere(value)
        if self._assumes:
            found = found.intersect(_from_facts(self.assumed_in(block), value) or found)
        if value.type is PTR and found.is_full and self._is_accessed(value, block):
            found = _NOT_NULL
        self._seen[value, block] = found
        return found

    def _of_definition(self, value: Instruction) -> IntRange:
        block = value.block
        if isinstance(value, Phi):
            if len(value.operands) > _MOST_SOURCES:
                return _full(value)
            return _union(value, (self._on_edge(each, source, block) for each, source in value.incoming))
        if isinstance(value.type, IntType):
            self._budget -= _ARITHMETIC
            return range_of_operation(value, lambda operand: self._at_end(operand, block))
        if isinstance(value, Select):
            return _union(value, (self._at_end(arm, block) for arm in value.operands[1:]))
        return _anywhere(value)

    def _is_accessed(self, pointer: Local, block: Block) -> bool:
        """Whether the block loads or stores through the pointer, which it could not if that were null."""
        if pointer not in self._accessed:
            self._accessed[pointer] = _accessing_blocks(pointer) if self._null_traps else set()
        return block in self._accessed[pointer]


def _accessing_blocks(pointer: Local) -> set[Block]:
    if pointer.user_count > _MOST_USERS:
        return set()
    addresses = [pointer]
    for user in pointer.users:
        if isinstance(user, GetElementPtr) and "inbounds" in user.flags and user.user_count <= _MOST_USERS:
            addresses.append(user)
    return {
        user.block
        for address in addresses
        for user in address.users
        if isinstance(user, MemoryAccess) and user.pointer is address and not user.is_volatile
    }


def _promised_by(assume: Call) -> list[Fact]:
    pointers = [operands[0] for tag, operands in assume.bundles if tag == "nonnull" and operands]
    return facts_of(assume.operands[0], True) + [Fact("ne", each, Null(each.type)) for each in pointers]


def _root(value: Value) -> Value:
    """What a value is some casts and constant offsets away from. A range carries over only within one such family."""
    for _ in range(_LONGEST_CHAIN):
        if type(value) not in _STEPS:
            break
        operands = cast(Instruction, value).operands
        if len(operands) > 1 and type(operands[0]) is not ConstantInt and type(operands[1]) is not ConstantInt:
            break
        value = operands[-1] if type(operands[0]) is ConstantInt else operands[0]
    return value


def _full(value: Value) -> IntRange:
    return _full_of(value.type)


@cache
def _full_of(type: Type) -> IntRange:
    return IntRange.full(type.bits if isinstance(type, IntType) else 1)


def _anywhere(value: Value) -> IntRange:
    if isinstance(value.type, IntType):
        return known_range(value)
    return _NULL if isinstance(value, Null) else _NOT_NULL if is_non_null(value) else _full(value)


def _union(value: Value, ranges: Iterator[IntRange]) -> IntRange:
    found = next(ranges, None) or _full(value)
    while not found.is_full and (more := next(ranges, None)) is not None:
        found = found.union(more)
    return found


def _from_facts(facts: list[Fact], value: Value) -> IntRange | None:
    found, root = None, _root(value)
    for fact in facts:
        if root is not _root(fact.lhs) and root is not _root(fact.rhs):
            continue
        if isinstance(value.type, IntType):
            told = range_from(fact, value)
        elif fact.lhs is value and isinstance(fact.rhs, Null):
            told = {"eq": _NULL, "ne": _NOT_NULL}.get(fact.predicate)
        else:
            continue
        if told is not None:
            found = told if found is None else found.intersect(told)
    return found


class EdgeRanges(FunctionAnalysis[RangeOracle]):
    """The ranges of integers, and whether pointers are null, on each edge; worked out on demand."""

    name = "edge-ranges"

    def run(self, function: Function, analyses: Analyses) -> RangeOracle:
        """Make the oracle. It does no work until it is asked."""
        return RangeOracle(function)

    def format(self, result: RangeOracle) -> str:
        """One line for each range of `to_json`."""
        rows = self.to_json(result)["edges"]
        return "\n".join(f"{row['source']} -> {row['target']}: {row['value']} {row['range']}" for row in rows)

    def to_json(self, result: RangeOracle) -> Any:
        """For each edge out of a branch or a switch, what is known of the values that it tests."""
        names, rows = Names(result.function), []
        for source in result.function.reverse_postorder():
            tested = source.terminator.operands[0] if isinstance(source.terminator, CondBr | Switch) else None
            values = tested.operands if isinstance(tested, ICmp) else (tested,)
            for target in source.successors:
                for value in (each for each in values if isinstance(each, Local) and result.has_range(each)):
                    found = result.on_edge(value, source, target)
                    if not found.is_full:
                        nullness = "is null" if found == _NULL else "is not null"
                        text = f"in {found}" if isinstance(value.type, IntType) else nullness
                        rows.append(
                            {"source": names[source], "target": names[target], "value": names[value], "range": text}
                        )
        return {"edges": rows}
