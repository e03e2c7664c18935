"""Which way a terminator goes, given how control came to its block."""

from __future__ import annotations

from functools import cached_property

from passmgr.analyses import Fact, IntRange, decide, implies
from passmgr.ir import (
    FALSE,
    I1,
    TRUE,
    BinaryOp,
    Block,
    Call,
    Cast,
    Compare,
    CondBr,
    Constant,
    ConstantInt,
    ExtractValue,
    Freeze,
    ICmp,
    Instruction,
    IntType,
    Local,
    Null,
    Phi,
    Poison,
    Select,
    Switch,
    Undef,
    Value,
)
from passmgr.ir.folding import simplify, simplify_icmp
from passmgr_jumpthread.ranges import RangeOracle, has_range

_DEPTH = 4
_MOST_CASES = 64  # A larger switch is decided only by a constant.


def outcome_by_way_of(oracle: RangeOracle, source: Block, path: tuple[Block, ...]) -> Block | None:
    """Where the last block of `path` leads when `source` leads to the first. Each later one has a single way in."""
    terminator = path[-1].terminator
    arrival = _Arrival(oracle, source, path)
    tested = _unfrozen(terminator.operands[0])
    value = arrival.value_of(tested, _DEPTH)
    if isinstance(value, Undef | Poison):
        return terminator.targets[0]
    if isinstance(terminator, Switch):
        if isinstance(value, ConstantInt):
            return terminator.target_for(value)
        return None if value is None else _only_case(terminator, oracle.on_edge(value, source, path[0]))
    return terminator.targets[not value.value] if isinstance(value, ConstantInt) else None


def outcome_in(oracle: RangeOracle, block: Block) -> Block | None:
    """Where a block leads however control came to it."""
    terminator = block.terminator
    tested = _unfrozen(terminator.operands[0])
    if isinstance(terminator, Switch):
        return _only_case(terminator, oracle.at_end(tested, block))
    source = block.single_predecessor
    facts = oracle.assumed_in(block) + (oracle.facts_on_edge(source, block) if source else [])
    answer = decide(facts, tested) if facts else None
    if answer is None and isinstance(tested, ICmp) and _may_be_known(tested.lhs):
        answer = _compare(tested.predicate, oracle.at_end(tested.lhs, block), tested.rhs) if _is_bound(tested) else None
    elif answer is None and tested.type is I1 and _may_be_known(tested):
        answer = _compare("ne", oracle.at_end(tested, block), FALSE)
    return None if answer is None else terminator.targets[not answer]


def is_decidable(block: Block) -> bool:
    return isinstance(block.terminator, CondBr | Switch) and len(block.successors) > 1


class _Arrival:
    """Restates values of the path as constants, or as values that `source` has at its end.

    In a loop, `source` may hold last time's value of an instruction of the path. So the two kinds are never mixed: what
    cannot be restated is None.
    """

    def __init__(self, oracle: RangeOracle, source: Block, path: tuple[Block, ...]) -> None:
        self.oracle = oracle
        self.source = source
        self.path = path

    @cached_property
    def facts(self) -> list[Fact]:
        return self.oracle.facts_on_edge(self.source, self.path[0])

    def value_of(self, value: Value, depth: int) -> Value | None:
        if not isinstance(value, Instruction) or value.block not in self.path:
            return self._refined(value)
        if isinstance(value, Phi):
            if value.block is self.path[0]:
                return self._refined(value.value_from(self.source))
            return self.value_of(value.operands[0], depth - 1) if depth else None
        if not depth:
            return None
        if isinstance(value, Freeze):  # Only a literal is certain not to be poison, which freeze would hide.
            frozen = value.value
            literal = isinstance(frozen, Phi) and frozen.block is self.path[0] and frozen.value_from(self.source)
            return literal if isinstance(literal, ConstantInt | Null) else None
        is_expect = isinstance(value, Call) and value.intrinsic == "expect"
        if not (isinstance(value, BinaryOp | Cast | Compare | Select | ExtractValue) or is_expect):
            return None
        operands = [self.value_of(operand, depth - 1) for operand in value.operands]
        known = [operand for operand in operands if operand is not None]
        if len(known) < len(operands):
            return _despite_unknown(value, operands)
        if isinstance(value, ICmp):
            return self._compared(value.predicate, *known)
        simpler = simplify(value, known, use_undef=False)
        return simpler and self._refined(simpler)

    def _refined(self, value: Value) -> Value:
        if value.type is not I1 or not isinstance(value, Local):
            return value
        answer = decide(self.facts, value)
        if answer is None and isinstance(value, ICmp) and _is_bound(value) and _may_be_known(value.lhs):
            answer = _compare(value.predicate, self.oracle.on_edge(value.lhs, self.source, self.path[0]), value.rhs)
        if answer is None and _may_be_known(value):
            answer = _compare("ne", self.oracle.on_edge(value, self.source, self.path[0]), FALSE)
        return value if answer is None else TRUE if answer else FALSE

    def _compared(self, predicate: str, lhs: Value, rhs: Value) -> Value | None:
        if isinstance(lhs, Undef) or isinstance(rhs, Undef):
            return None
        simpler = simplify_icmp(predicate, lhs, rhs)
        if simpler is not None:
            return self._refined(simpler)
        answer = None
        if has_range(lhs) and isinstance(rhs, ConstantInt | Null) and _may_be_known(lhs):
            answer = _compare(predicate, self.oracle.on_edge(lhs, self.source, self.path[0]), rhs)
        for fact in self.facts if answer is None and has_range(lhs) else ():
            if answer is None:
                answer = implies(fact, predicate, lhs, rhs)
        return None if answer is None else TRUE if answer else FALSE


def _despite_unknown(instruction: Instruction, operands: list[Value | None]) -> Value | None:
    if isinstance(instruction, Select):
        condition, if_true, if_false = operands
        if isinstance(condition, ConstantInt):
            return if_true if condition.value else if_false
        return if_true if if_true is if_false else None
    settling = {"and": FALSE, "or": TRUE}.get(instruction.opcode)
    return settling if settling in operands else None


def _unfrozen(value: Value) -> Value:
    """A freeze that only the branch uses may be taken to give whatever its operand is known to be."""
    return value.value if isinstance(value, Freeze) and value.user_count == 1 else value


def _is_bound(compare: ICmp) -> bool:
    return isinstance(compare.rhs, ConstantInt | Null) and has_range(compare.lhs)


def _may_be_known(value: Value) -> bool:
    """A search is pointless for what is loaded or called for, and then tested once."""
    if isinstance(value, Constant):
        return False
    if isinstance(value, Instruction) and value.user_count == 1 and value.opcode in ("load", "call", "icmp", "fcmp"):
        return value.opcode in ("load", "call") and value.get_metadata("range") is not None
    return True


def _compare(predicate: str, found: IntRange, constant: Value) -> bool | None:
    if isinstance(constant, ConstantInt):
        return found.compare(predicate, IntRange.single(found.bits, constant.value))
    return found.compare(predicate, IntRange.single(1, 0)) if predicate in ("eq", "ne") else None


def _only_case(switch: Switch, found: IntRange) -> Block | None:
    type = switch.value.type
    if found.constant is not None and isinstance(type, IntType):
        return switch.target_for(ConstantInt(type, found.constant))
    if found.is_full or len(switch.targets) > _MOST_CASES:
        return None
    possible = [target for label, target in switch.cases if label.value in found]
    covered = min(found.umax - found.umin, found.smax - found.smin) < len(possible)
    targets = dict.fromkeys(possible if covered else [*possible, switch.default])
    return next(iter(targets)) if len(targets) == 1 else None
