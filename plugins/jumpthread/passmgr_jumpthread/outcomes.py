"""Which way a terminator goes, given how control came to its block."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from passmgr.analyses import Fact, IntRange, RangeOracle, decide, implies, is_non_null, known_range
from passmgr.ir import (
    FALSE,
    I1,
    TRUE,
    And,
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
    Load,
    Local,
    MemoryAccess,
    Null,
    Phi,
    Poison,
    Select,
    SExt,
    Switch,
    Undef,
    Value,
    ZExt,
)
from passmgr.ir.folding import simplify, simplify_icmp

_DEPTH = 4
_RESTATED = (BinaryOp, Cast, Compare, Select, ExtractValue)
_MOST_CASES = 64  # A larger switch is decided only by a constant.


def outcomes_by_way_of(
    oracle: RangeOracle, sources: Iterable[Block], path: tuple[Block, ...]
) -> Iterator[tuple[Block, Block | None]]:
    """Each source, and where the last block of `path` leads when control goes from there through each in turn."""
    terminator = path[-1].terminator
    cases: dict[Value, Block] = (
        dict(terminator.cases) if isinstance(terminator, Switch) else {TRUE: terminator.targets[0]}
    )
    otherwise = terminator.default if isinstance(terminator, Switch) else terminator.targets[1]
    for source in sources:
        value = _Arrival(oracle, source, path).value_of(terminator.operands[0], path, _DEPTH)
        if isinstance(value, (Undef, Poison)):
            yield source, terminator.targets[0]
        elif isinstance(value, ConstantInt):
            yield source, cases.get(value, otherwise)
        elif value is not None and isinstance(terminator, Switch):
            yield source, _only_case(terminator, oracle.on_edge(value, source, path[0]))
        else:
            yield source, None


def outcome_in(oracle: RangeOracle, block: Block, is_fresh: bool) -> Block | None:
    """Where a block leads however control came to it. `is_fresh` is the answer of `tests_fresh_value`."""
    terminator = block.terminator
    tested = terminator.operands[0]
    if isinstance(tested, Freeze) and _only_feeds(tested, block):
        tested = tested.value
    if isinstance(terminator, Switch):
        return _only_case(terminator, oracle.at_end(tested, block))
    source = None if is_fresh else block.single_predecessor
    facts = oracle.assumed_in(block) + (oracle.facts_on_edge(source, block) if source else [])
    answer = decide(facts, tested) if facts else None
    if answer is None and isinstance(tested, ICmp) and _may_be_known(tested.lhs):
        if _is_bound(tested) and not _is_asked_on_edges(tested.lhs, block):
            answer = _compare(tested.predicate, oracle.at_end(tested.lhs, block), tested.rhs)
    elif answer is None and tested.type is I1 and _may_be_known(tested) and not _is_asked_on_edges(tested, block):
        answer = _compare("ne", oracle.at_end(tested, block), FALSE)
    return None if answer is None else terminator.targets[not answer]


def is_decidable(block: Block) -> bool:
    return len(block.successors) > 1 and not block.is_erased and isinstance(block.terminator, (CondBr, Switch))


def is_blind(block: Block) -> bool:
    """Whether the terminator is the one test for zero of a value, or some bits of it, of which nothing can be known."""
    tested = block.terminator.operands[0]
    if type(tested) is not ICmp or tested.user_count != 1 or tested.predicate not in ("eq", "ne"):
        return False
    value, zero = tested.operands
    if not (type(zero) is Null or (type(zero) is ConstantInt and not zero.value)):
        return False
    if type(value) is And and value.user_count == 1 and type(mask := value.rhs) is ConstantInt and mask.value:
        value = value.lhs
    if isinstance(value, (ZExt, SExt)) and value.user_count == 1:
        value = value.value
    return _is_opaque(value) and not _may_be_known(value)


def tests_fresh_value(block: Block) -> bool:
    """Whether the terminator depends on what the block itself loads or calls for, so that no way in decides it."""
    pending = [block.terminator.operands[0]]
    for value in pending:
        if isinstance(value, Instruction) and value.block is block:
            if _is_opaque(value):
                return True
            needs_all = isinstance(value, (Compare, Cast)) or (isinstance(value, BinaryOp) and value.type is not I1)
            if needs_all and len(pending) < 2 * _DEPTH:
                pending += value.operands
    return False


class _Arrival:
    """Restates values of the path as constants, or as values that `source` has at its end.

    In a loop, `source` may hold last time's value of an instruction of the path. So the two kinds are never mixed: what
    cannot be restated is None.
    """

    def __init__(self, oracle: RangeOracle, source: Block, path: tuple[Block, ...]) -> None:
        self.oracle = oracle
        self.source = source
        self.path = path
        self._facts: list[Fact] | None = None

    @property
    def facts(self) -> list[Fact]:
        if self._facts is None:
            self._facts = self.oracle.facts_on_edge(self.source, self.path[0])
        return self._facts

    def value_of(self, value: Value, passed: tuple[Block, ...], depth: int) -> Value | None:
        """A value as it is once control has gone through `passed`, the path or a first part of it."""
        if not isinstance(value, Instruction) or value.block not in passed:
            return self._refined(value)
        passed = passed[: passed.index(value.block) + 1]
        if isinstance(value, Phi):
            above = passed[:-1]
            return self.value_of(value.value_from(above[-1] if above else self.source), above, depth)
        if not depth:
            return None
        if isinstance(value, Freeze):
            return self._thawed(value, passed, depth)
        is_expect = isinstance(value, Call) and value.intrinsic == "expect"
        if not (isinstance(value, _RESTATED) or is_expect):
            return None
        operands = [self.value_of(operand, passed, depth - 1) for operand in value.operands]
        known = [operand for operand in operands if operand is not None]
        if len(known) < len(operands):
            return _despite_unknown(value, operands)
        if isinstance(value, ICmp):
            return self._compared(value.predicate, *known)
        simpler = simplify(value, known, use_undef=False)
        return simpler and self._refined(simpler)

    def _thawed(self, freeze: Freeze, passed: tuple[Block, ...], depth: int) -> Value | None:
        """What is known of the operand holds unless that is poison, and then all users must see the same choice."""
        frozen = freeze.value
        if _only_feeds(freeze, self.path[-1]):
            found = self.value_of(frozen, passed, depth)
            # Further on, poison or undef would decide more than the freeze of it can.
            return found if freeze.users[0].is_terminator or isinstance(found, (ConstantInt, Null)) else None
        literal = isinstance(frozen, Phi) and frozen.block is self.path[0] and frozen.value_from(self.source)
        return literal if isinstance(literal, (ConstantInt, Null)) else None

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
        if RangeOracle.has_range(lhs) and isinstance(rhs, (ConstantInt, Null)) and _may_be_known(lhs):
            answer = _compare(predicate, self.oracle.on_edge(lhs, self.source, self.path[0]), rhs)
        if answer is None and RangeOracle.has_range(lhs) and (_may_be_known(lhs) or _may_be_known(rhs)):
            for fact in self.facts:
                if (answer := implies(fact, predicate, lhs, rhs)) is not None:
                    break
        return None if answer is None else TRUE if answer else FALSE


def _despite_unknown(instruction: Instruction, operands: list[Value | None]) -> Value | None:
    if isinstance(instruction, Select):
        condition, if_true, if_false = operands
        if isinstance(condition, ConstantInt):
            return if_true if condition.value else if_false
        return if_true if if_true is if_false else None
    settling = {"and": FALSE, "or": TRUE}.get(instruction.opcode)
    return settling if settling in operands else None


def _only_feeds(value: Instruction, block: Block) -> bool:
    """Whether nothing sees a value but the terminator of its block, and that only once each time it is computed."""
    for _ in range(_DEPTH + 1):
        if value.block is not block or value.user_count != 1 or isinstance(value, Phi) or not value.is_speculatable:
            return False
        value = value.users[0]
        if value is block.terminator:
            return True
    return False


def _is_opaque(value: Value) -> bool:
    return type(value) is Load or (type(value) is Call and value.intrinsic != "expect")


def _is_asked_on_edges(value: Value, block: Block) -> bool:
    """Whether the search of each way into the block finds all that one from its end would."""
    if block.predecessor_count < 2 or (
        isinstance(value, Instruction) and value.block is block and type(value) is not Phi
    ):
        return False
    return isinstance(value.type, IntType) or not any(isinstance(each, MemoryAccess) for each in block.instructions)


def _is_bound(compare: ICmp) -> bool:
    return isinstance(compare.rhs, (ConstantInt, Null)) and RangeOracle.has_range(compare.lhs)


def _may_be_known(value: Value) -> bool:
    """A search is pointless for what is loaded or called for with no promise, and then tested once."""
    if isinstance(value, (Load, Call)) and value.user_count == 1:
        return not known_range(value).is_full if isinstance(value.type, IntType) else is_non_null(value)
    return not isinstance(value, Constant) and not (isinstance(value, Compare) and value.user_count == 1)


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
