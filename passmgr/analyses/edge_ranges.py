"""What an integer can be, and whether a pointer can be null, as control goes along an edge.

Each query searches backwards from the edge for branches, assumptions and the definition, within a budget. What is
kept from one query to the next goes when the function changes, so the answers stay right while a pass edits it.
A pointer has a range of one bit: 0 is null and 1 is any other address.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from passmgr.analyses.conditions import TELLING, Fact, edge_facts, edge_range, facts_of, range_from, root_of
from passmgr.analyses.known import is_non_null, known_range, range_of_operation
from passmgr.analyses.ranges import IntRange
from passmgr.ir import (
    PTR,
    Add,
    Block,
    Call,
    CondBr,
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
    Switch,
    Value,
)
from passmgr.ir.internals import use_counts
from passmgr.manager.bases import FunctionAnalysis
from passmgr.manager.cache import Analyses

_BUDGET = 32  # Blocks and definitions looked at for one query.
# A value that is tested all along a function would use up the budget at each test. After so many, it gets a small one.
_MOST_OVERRUNS, _SMALL_BUDGET = 64, 10
_ARITHMETIC = 2  # What an operation on ranges takes from the budget besides.
_MOST_SOURCES = 8
_MOST_USERS = 32
_MOST_ASSUMPTIONS = 16  # In one block.
_SMALL_SWITCH = 16
_LONGEST_CHAIN = 8
_MOST_DERIVED = 256  # Uses followed from a value to the branches that test it.
_DERIVED = TELLING - {Call} | {Add}
_NULL, _NOT_NULL = IntRange.single(1, 0), IntRange.single(1, 1)


class RangeOracle:
    """The result of `EdgeRanges`. A range says nothing of a value that is poison."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._assumes = function.module.get("llvm.assume") is not None
        self._null_traps = not function.attributes.has("null_pointer_is_valid")
        self._switches: dict[Switch, tuple[object, dict[Block, IntRange]]] = {}
        self._budget = 0
        self._overruns: Counter[Value] = Counter()  # The queries about each value that ran out of budget.
        self._seen: dict[tuple[Value, Block], IntRange] = {}  # In this query.
        self._settled: dict[tuple[Value, Block], IntRange] = {}  # In any that had the budget to finish.
        self._assume_calls: dict[Block, tuple[object, list[Call]]] = {}
        self._revision = function.revision
        self._edges: dict[tuple[Block, Block], list[Fact]] = {}
        self._values: dict[Value, IntRange] = {}
        self._accessed: dict[Value, set[Block]] = {}
        self._tellers: dict[Value, set[Block] | None] = {}

    @staticmethod
    def has_range(value: Value) -> bool:
        """Whether a value is an integer or a pointer, and so can be asked about."""
        return isinstance(value.type, (IntType, PointerType))

    def on_edge(self, value: Value, source: Block, target: Block) -> IntRange:
        """The range of an integer or a pointer when control goes from `source` straight to `target`."""
        return self._query(self._on_edge, value, source, target)

    def at_end(self, value: Value, block: Block) -> IntRange:
        """The range of an integer or a pointer just before a block's terminator."""
        return self._query(self._at_end, value, block)

    def facts_on_edge(self, source: Block, target: Block) -> list[Fact]:
        """The comparisons that hold on an edge, from its own branch and those straight above it."""
        self._forget_if_edited()
        facts: list[Fact] = []
        for _ in range(_LONGEST_CHAIN):
            if len(source.successors) > 1:
                facts += self._facts(source, target)
            if self._assumes:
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

    def _query(self, search: Callable[..., IntRange], value: Value, *place: Block) -> IntRange:
        self._forget_if_edited()
        self._budget = _BUDGET if self._overruns.get(value, 0) < _MOST_OVERRUNS else _SMALL_BUDGET
        self._seen = {}
        found = search(value, *place)
        if self._budget < 0:
            self._overruns[value] += 1
        return found

    def _forget_if_edited(self) -> None:
        if self._revision != self.function.revision:
            self._revision = self.function.revision
            self._edges, self._values, self._accessed, self._tellers, self._settled = {}, {}, {}, {}, {}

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

    def _telling(self, value: Local) -> set[Block] | None:
        """The blocks that may say something of a value. None if it takes too long to find them."""
        if value not in self._tellers:
            blocks = self._tellers[value] = _testing_blocks(value)
            if blocks is not None and value.type is PTR:
                blocks |= self._accessing(value)
        return self._tellers[value]

    def _on_edge(self, value: Value, source: Block, target: Block, passed: int = 0) -> IntRange:
        if not isinstance(value, Local):
            return self._anywhere(value)
        if len(source.successors) > 1 and ((telling := self._telling(value)) is None or source in telling):
            told = self._told_by_edge(value, source, target)
            if told is not None:
                return told if told.size == 1 else self._at_end(value, source, passed).intersect(told)
        return self._at_end(value, source, passed)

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

    def _at_end(self, value: Value, block: Block, passed: int = 0) -> IntRange:
        """`passed` counts the telling blocks that the search has come up through."""
        if not isinstance(value, Local):
            return self._anywhere(value)
        self._budget -= 1
        if self._budget < 0:
            return self._anywhere(value)
        key = value, block
        found = self._settled.get(key) or self._seen.get(key)
        if found is not None:
            return found
        self._seen[key] = _full(value)  # What a cycle is told.
        if isinstance(value, Instruction) and value.block is block:
            found = self._of_definition(value)
        else:
            found = self._at_start(value, block, passed)
            if found.is_full:
                found = self._anywhere(value)
        if self._assumes:
            found = found.intersect(_from_facts(self.assumed_in(block), value) or found)
        if value.type is PTR and found.is_full and block in self._accessing(value):
            found = _NOT_NULL
        (self._seen if self._budget < 0 else self._settled)[key] = found
        return found

    def _at_start(self, value: Local, block: Block, passed: int) -> IntRange:
        telling = self._telling(value)
        if telling is not None and (passed := passed + (block in telling)) == len(telling):
            # Nothing is left to learn on the way up to the definition.
            return self._at_end(value, value.block) if isinstance(value, Instruction) else _full(value)
        if not 0 < block.predecessor_count <= _MOST_SOURCES:
            return _full(value)
        first, *others = block.predecessors
        found = self._on_edge(value, first, block, passed)
        for source in others:
            if found.is_full:
                break
            found = found.union(self._on_edge(value, source, block, passed))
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

    def _accessing(self, pointer: Local) -> set[Block]:
        """The blocks that load or store through the pointer, which they could not if that were null."""
        if pointer not in self._accessed:
            self._accessed[pointer] = _accessing_blocks(pointer) if self._null_traps else set()
        return self._accessed[pointer]


def _testing_blocks(value: Local) -> set[Block] | None:
    """The blocks whose branches or assumptions may say something of a value. None if it takes too long to find them."""
    blocks: set[Block] = set()
    root = root_of(value)
    pending, room = [root if isinstance(root, Local) else value], _MOST_DERIVED
    for each in pending:
        users = use_counts(each)
        room -= len(users)
        if room < 0:
            return None
        for user in users:
            kind = type(user)
            if kind in _DERIVED:
                pending.append(user)
            elif (kind is CondBr or kind is Switch) and not user.is_erased:
                blocks.add(user.block)
            elif type(user) is Call and type(user.operands[-1]) is Function and not user.is_erased:
                if user.intrinsic == "assume":
                    blocks.add(user.block)
                elif user.intrinsic == "expect":
                    pending.append(user)
    return blocks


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


def _full(value: Value) -> IntRange:
    return IntRange.full(value.type.bits if isinstance(value.type, IntType) else 1)


def _anywhere(value: Value) -> IntRange:
    if isinstance(value.type, IntType):
        return known_range(value)
    return _NULL if isinstance(value, Null) else _NOT_NULL if is_non_null(value) else _full(value)


def _union(value: Value, ranges: Iterable[IntRange]) -> IntRange:
    found = None
    for more in ranges:
        found = more if found is None else found.union(more)
        if found.is_full:
            break
    return found or _full(value)


def _from_facts(facts: list[Fact], value: Value) -> IntRange | None:
    found = None
    for fact in facts:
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
