"""Optimistic, sparse, predicated value numbering, after Gargi (PLDI 2002).

Only the entry is taken to be reachable, and each loop phi to keep its first value, until shown otherwise. An
instruction is looked at again only when a number or a fact that it used has changed.

Why it ends. Blocks are visited in an order where only back edges lead backwards, and all that a back edge can do is
make an assumption of `headers.py` fall. Edges only become reachable, phis only start to vary, sets of related phis
only split, and a phi has few formulas to lose, so that happens finitely often; between two such events each block is
visited at most once. Expressions stay finite since no phi stands inside a phi: the arms of one are numbers, and a loop
phi has none. If the work still outgrows the function, as in a very deep nest, one pass with no assumptions takes its
place.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from heapq import heappop, heappush

from passmgr_ssa import MemorySSA

from passmgr.analyses import Fact, LoopForest, decide, facts_of, is_well_defined
from passmgr.ir import (
    FALSE,
    I1,
    TRUE,
    VOID,
    Block,
    Call,
    CondBr,
    Constant,
    ConstantInt,
    DominatorTree,
    FCmp,
    Freeze,
    Function,
    GetElementPtr,
    ICmp,
    Instruction,
    Load,
    Phi,
    Poison,
    Select,
    Switch,
    Terminator,
    Undef,
    Value,
)
from passmgr.ir.folding import simplify
from passmgr.ir.semantics import can_merge
from passmgr_gvn.numbering.headers import Header
from passmgr_gvn.numbering.order import loops_together
from passmgr_gvn.numbering.phis import Gate, PhiExpression, predicate_gate
from passmgr_gvn.numbering.predicates import NO_PREMISES, Predicates, Premises
from passmgr_gvn.numbering.reads import Reads
from passmgr_gvn.numbering.table import Numbered, Operands, Table
from passmgr_gvn.promises import COMPUTING

_ROUNDS = 10  # How many times the size of the function may be spent.
_SMALL_LOOP = 4
_MOST_EXCLUDED_CASES = 16
_MOST_CANDIDATES = 4
_REWRITE_DEPTH = 2
_HIDING_POISON = frozenset({Select, Call})


class TooMuchWork(Exception):
    """The optimistic numbering has used up its allowance."""


class Solver:
    """Numbers one function. After `run`, `numbers` has the number of each reachable value."""

    def __init__(
        self,
        function: Function,
        dominators: DominatorTree,
        loops: LoopForest,
        memory: Callable[[], MemorySSA | None],
        optimistic: bool,
    ) -> None:
        self.numbers: dict[Value, Value] = {}
        self.entries: dict[Block, dict[Block, None]] = {function.entry: {}}
        """Each reachable block, with the sources of its reachable edges."""
        self.inferred: dict[Instruction, Operands] = {}
        """The numbers of an instruction's operands, where a branch above gave better ones."""
        self.unknown: set[Instruction] = set()
        """The instructions whose number is their own value, flags and all."""
        self.inexact: set[Instruction] = set()
        self.edge_constants: list[tuple[Phi, Block, Constant]] = []
        """The operands of phis that are constants on their edges, each with the source of the edge."""
        self.table = Table(function)
        self.reads = Reads(self.table, self.numbers, memory)
        self.order = loops_together(function, loops)
        self._tree, self._loops, self._optimistic = dominators, loops, optimistic
        self._position = {block: index for index, block in enumerate(self.order)}
        self._predicates = Predicates(function, dominators, self.table.rank)
        self._irreducible = {target for _, target in loops.irreducible_edges}
        self._headers: dict[Block, Header] = {}
        self._tested: dict[Block, Value] = {}
        self._consequences: dict[tuple[Value, bool], Premises] = {}
        self._cases: dict[Block, dict[Block, Value | None]] = {}
        self._holders: dict[Value, Instruction] = {}
        self._frozen: dict[Value, list[Instruction]] = {}
        self._gates: dict[Block, Gate] = {}
        self._joins_below: dict[Block, dict[Block, None]] = {}
        self._formula_readers: dict[Value, dict[Instruction, None]] = {}  # A phi of each header that reads a value.
        self._touched: set[Instruction] = set()
        self._visited: set[Block] = set()
        self._queue: list[int] = []
        self._queued: set[Block] = set()

    def run(self) -> None:
        """Visit blocks until nothing changes. Raises `TooMuchWork` if it is optimistic and that takes too long."""
        allowance = _ROUNDS * sum(len(block.instructions) + 1 for block in self.order) + 1000
        self._enqueue(self.order[0])
        while self._queue:
            block = self.order[heappop(self._queue)]
            allowance -= self._visit(block)
            if allowance < 0 and self._optimistic:
                raise TooMuchWork
        for header in self._headers.values():
            self.unknown.update(header.alone)
            self.inexact.update(header.inexact_phis())
        self.edge_constants = [found for block in self.entries for found in self._constants_into(block)]

    def _constants_into(self, block: Block) -> list[tuple[Phi, Block, Constant]]:
        """Each operand of the block's phis that the branches have shown to be a constant on its edge."""
        found, predicates, phis = [], self._predicates, block.phis
        if not phis:
            return []
        on_edges = {each: self._on_edge(each, block).equalities for each in self._forward_sources(block)}
        told, equal = set().union(*on_edges.values()), predicates.equal
        for phi in phis:
            for number, source in zip(map(self.numbers.get, phi.operands, phi.operands), phi.blocks, strict=True):
                if (number in equal or number in told) and source in on_edges:
                    better = predicates.infer(number, source.terminator, phi, on_edges[source])
                    if better is not number and isinstance(better, Constant):
                        found.append((phi, source, better))
        return found

    def _enqueue(self, block: Block) -> None:
        if block not in self._queued:
            self._queued.add(block)
            heappush(self._queue, self._position[block])

    def _touch(self, instructions: Iterable[Instruction]) -> None:
        for instruction in instructions:
            if instruction.block in self._visited:
                self._touched.add(instruction)
                self._enqueue(instruction.block)

    def _touch_readers(self, instruction: Instruction) -> None:
        self._touch(instruction.users)
        if instruction in self._formula_readers:
            self._touch(self._formula_readers[instruction])

    def _visit(self, block: Block) -> int:
        """Bring a block up to date, and say how much work that was."""
        numbers, touched, instructions = self.numbers, self._touched, block.instructions
        first, terminator = block not in self._visited, block.terminator
        self._visited.add(block)
        self._enter(block)
        work = len(instructions)
        if type(instructions[0]) is Phi:
            phis = block.phis
            if first or not touched.isdisjoint(phis):
                touched.difference_update(phis)
                work += len(self.entries[block])
                for phi, number in self._number_phis(block, phis).items():
                    if numbers.get(phi) is not number:
                        numbers[phi] = number
                        self._touch_readers(phi)
                if block in self._headers:
                    touched.difference_update(phis)
            instructions = instructions[len(phis) :]
        get, equal = numbers.get, self._predicates.equal.keys()
        for instruction in instructions:
            if not first:
                if instruction not in touched:
                    continue
                touched.remove(instruction)
                self.inferred.pop(instruction, None)
                self.inexact.discard(instruction)
                if instruction in self.reads.readers:
                    self._touch(self.reads.readers[instruction])
            given = instruction.operands
            plain: Operands = tuple(map(get, given, given))
            operands = plain if equal.isdisjoint(plain) else self._infer(instruction, plain)
            if instruction.type is not VOID:
                evaluate = self._compute if type(instruction) in COMPUTING else self._evaluate
                number = evaluate(instruction, plain, operands)
                if first:
                    numbers[instruction] = number
                elif get(instruction) is not number:
                    numbers[instruction] = number
                    self._touch_readers(instruction)
            elif type(instruction) is Call and instruction.intrinsic == "assume":
                premises = self._predicates.premises(facts_of(operands[0], True, trust_flags=False))
                self._touch(self._predicates.set(instruction, premises))
            if instruction is terminator:
                self._branch(block, terminator, operands)
        self._queued.remove(block)
        if self._headers and self._optimistic:
            for target in block.successors:
                header = self._headers.get(target)
                if header is not None and block in self.entries[target] and self._tree.dominates(target, block):
                    work += len(header.phis)
                    self._check_latch(block, target, header)
        return work

    # Edges

    def _enter(self, block: Block) -> None:
        sources = self.entries[block]
        premises = NO_PREMISES
        if len(sources) == 1 or self._loops.is_header(block):
            forward = sources if len(sources) == 1 else self._forward_sources(block)
            if len(forward) == 1 and block not in self._irreducible:
                (source,) = forward
                if self._position[source] < self._position[block]:
                    premises = self._on_edge(source, block)
        if readers := self._predicates.set(block, premises):
            self._touch(readers)

    def _forward_sources(self, block: Block) -> list[Block]:
        position = self._position
        return [source for source in self.entries[block] if position[source] < position[block]]

    def _on_edge(self, source: Block, target: Block) -> Premises:
        value = self._tested.get(source)
        if value is None or len(source.successors) == 1 or isinstance(value, Constant):
            return NO_PREMISES
        terminator = source.terminator
        if type(terminator) is not CondBr:
            return self._predicates.premises(self._case_facts(source, target, value))
        outcome = value, target is terminator.targets[0]
        found = self._consequences.get(outcome)
        if found is None:
            found = self._consequences[outcome] = self._predicates.premises(facts_of(*outcome, trust_flags=False))
        return found

    def _case_facts(self, source: Block, target: Block, value: Value) -> list[Fact]:
        terminator = source.terminator
        if target is terminator.targets[0]:
            cases = zip(terminator.operands[1 : _MOST_EXCLUDED_CASES + 1], terminator.targets[1:], strict=False)
            return [Fact("ne", value, label) for label, to in cases if to is not target]
        if source not in self._cases:
            labels = self._cases[source] = {}
            for case, to in zip(terminator.operands[1:], terminator.targets[1:], strict=True):
                labels[to] = None if to in labels else case
        label = self._cases[source][target]
        return [] if label is None else [Fact("eq", value, label)]

    def _branch(self, block: Block, terminator: Terminator, operands: Operands) -> None:
        targets = block.successors
        if type(terminator) is CondBr or type(terminator) is Switch:
            value = self._tested[block] = operands[0]
            if type(value) is ConstantInt:
                taken = (
                    terminator.target_for(value) if type(terminator) is Switch else terminator.targets[value is FALSE]
                )
                targets = (taken,)
        affected = [*block.successors, *self._joins_below.get(block, ())]
        for target in targets:
            sources = self.entries.get(target)
            if sources is None:
                self.entries[target] = {block: None}
            elif block not in sources:
                sources[block] = None
                affected += self._joins_below.get(target, ())
                if target in self._headers and self._tree.dominates(target, block):
                    self._headers[target].latches.append(block)
        for target in affected:
            if target not in self._visited:
                if target in self.entries:
                    self._enqueue(target)
            elif not self._tree.dominates(target, block):
                self._gates.pop(target, None)
                if target not in self._irreducible:
                    self._touch(target.phis)
                    self._enqueue(target)

    # Instructions

    def _infer(self, instruction: Instruction, plain: Operands) -> Operands:
        infer, equal = self._predicates.infer, self._predicates.equal
        better = list(plain)
        # An offset from a pointer that equals null may lead back to its object.
        for index in range(type(instruction) is GetElementPtr, len(plain)):
            if plain[index] in equal:
                better[index] = infer(plain[index], instruction, instruction)
        operands = tuple(better)
        if operands == plain:
            return plain
        self.inferred[instruction] = operands
        return operands

    def _evaluate(self, instruction: Instruction, plain: Operands, operands: Operands) -> Value:
        """The number of an instruction that may do more than compute."""
        number = None
        if type(instruction) is Load:
            number = self.reads.load(instruction, plain[0])
        elif type(instruction) is Call and can_merge(instruction):
            if not instruction.may_read:
                return self._compute(instruction, plain, operands)
            number = self.reads.call(instruction, plain)
        elif type(instruction) is Freeze:
            number = self._freeze(instruction, operands[0])
        if number is not None:
            return number
        self.unknown.add(instruction)
        return self.table.unknown(instruction)

    def _compute(self, instruction: Instruction, plain: Operands, operands: Operands) -> Value:
        number, exact = self.table.operation(instruction, plain)
        if type(instruction) in _HIDING_POISON and type(number) in _HIDING_POISON:
            number, exact = self._past_branches(instruction, plain) or (number, exact)
        if operands is not plain and not isinstance(number, Constant):
            # Under `a == b`, `b + 1` is better known as `a + 1`, unless `b + 1` itself has been computed above.
            other, other_exact = self.table.operation(instruction, operands)
            if isinstance(other, Constant) or other in operands or not self._is_held_above(number, instruction):
                number, exact = other, other_exact
        if instruction.type is I1 and isinstance(number, (ICmp, FCmp)):
            facts = self._predicates.about(number.operands, instruction, instruction)
            answer = decide(facts, number, trust_flags=False) if facts else None
            if answer is not None:
                number, exact = TRUE if answer else FALSE, False
        if not exact:
            self.inexact.add(instruction)
        self._holders.setdefault(number, instruction)
        return number

    def _past_branches(self, instruction: Instruction, operands: Operands) -> Numbered | None:
        for operand in instruction.operands:
            if type(operand) is Phi and operand.block in self._gates:
                return self.table.past_branches(instruction, operands, self._gates[operand.block].fork)
        return None

    def _is_held_above(self, number: Value, instruction: Instruction) -> bool:
        holder = self._holders.get(number)
        return holder is not None and holder is not instruction and self._tree.is_available(holder, instruction)

    def _freeze(self, freeze: Instruction, number: Value) -> Value | None:
        """Two freezes of one value may choose differently, so one equals another only if it can give way to it."""
        value = freeze.operands[0]
        if is_well_defined(value):
            return number
        if isinstance(value, Constant):
            return simplify(freeze)
        earlier = self._frozen.setdefault(value, [])
        if freeze not in self.unknown:
            if earlier and self._tree.is_available(earlier[-1], freeze):
                return earlier[-1]
            earlier.append(freeze)
        return None

    # Phis

    def _number_phis(self, block: Block, phis: list[Phi]) -> dict[Phi, Value]:
        if block in self._irreducible:
            self.unknown.update(phis)
            return {phi: self.table.unknown(phi) for phi in phis}
        sources = self._forward_sources(block)
        loop = self._loops.innermost(block)
        if loop is None or loop.header is not block:
            equalities = [self._on_edge(source, block).equalities for source in sources]
            return {phi: self._join(phi, sources, equalities) for phi in phis}
        header = self._headers.get(block)
        if header is None:
            header = self._headers[block] = Header(block, self.table, self.numbers, self._tree)
            if not self._optimistic:
                header.give_up()
            elif loop.children or len(loop.blocks) > _SMALL_LOOP:
                header.expect_counters(loop.latches)
        for latch in header.latches:
            self._enqueue(latch)
        numbers = header.assume([{phi: self._along(phi, source) for phi in phis} for source in sources])
        for value in header.inputs:
            self._formula_readers.setdefault(value, {})[phis[0]] = None
        return numbers

    def _along(self, phi: Phi, source: Block) -> Value:
        value = phi.value_from(source)
        return self.numbers.get(value, value)

    def _check_latch(self, latch: Block, block: Block, header: Header) -> None:
        now: dict[Value, Value] = {phi: self.numbers[phi] for phi in header.phis}
        after: dict[Value, Value] = {phi: self._along(phi, latch) for phi in header.phis}

        def stays(phi: Phi) -> bool:
            if type(after[phi]) is Poison:  # It may be taken for its first value, but that may not be taken for it.
                self.inexact.add(phi)
                return True
            more = self._on_edge(latch, block).equalities
            at, infer = latch.terminator, self._predicates.infer
            return infer(now[phi], at, at, more) is infer(after[phi], at, at, more)

        if not header.check(now, after, stays):
            self._touch(header.phis)

    def _join(self, phi: Phi, sources: list[Block], equalities: list[Mapping[Value, Value]]) -> Value:
        self.inexact.discard(phi)
        along = dict(zip(phi.blocks, map(self.numbers.get, phi.operands, phi.operands), strict=True))
        arms = [along[source] for source in sources]
        distinct = [arm for arm in dict.fromkeys(arms) if type(arm) is not Poison and type(arm) is not Undef]
        if arms.count(arms[0]) == len(arms):
            return arms[0]
        if not distinct:
            self.inexact.add(phi)
            return Undef(phi.type)
        if len(distinct) == 1 and self._fills_in(phi, sources[arms.index(distinct[0])], distinct[0], arms):
            self.inexact.add(phi)
            return distinct[0]
        equal = self._predicates.equal
        varies = any(type(arm) is not ConstantInt for arm in distinct)
        if varies and len(distinct) <= _MOST_CANDIDATES and (equal or any(equalities)):
            edges = list(zip(arms, sources, equalities, strict=True))
            for candidate in distinct:
                if all(
                    arm is candidate
                    or self._rewrite(candidate, source, phi, more) is self._rewrite(arm, source, phi, more)
                    for arm, source, more in edges
                ):
                    return candidate
        gate = self._gates.get(phi.block) or self._make_gate(phi.block)
        by_source = {
            source: self._predicates.infer(arm, source.terminator, phi, more) if arm in more or arm in equal else arm
            for arm, source, more in zip(arms, sources, equalities, strict=True)
        }
        return self.table.phi(phi, PhiExpression(gate.fork, tuple([by_source[source] for source in gate.sources])))

    def _fills_in(self, phi: Phi, source: Block, number: Value, arms: list[Value]) -> bool:
        """Whether a phi's one real operand can stand for its undef and poison ones too."""
        value = phi.value_from(source)
        if type(number) is ConstantInt:
            return True
        if isinstance(value, Instruction) and not self._tree.is_available(value, phi):
            return False
        return Undef(phi.type) not in arms or is_well_defined(value)

    def _rewrite(
        self, number: Value, source: Block, phi: Phi, more: Mapping[Value, Value], depth: int = _REWRITE_DEPTH
    ) -> Value:
        """What a number comes to along an edge, with the equalities there applied inside its expression too."""
        if more or number in self._predicates.equal:
            better = self._predicates.infer(number, source.terminator, phi, more)
            if better is not number:
                return better
        if depth and type(number) in COMPUTING and isinstance(number, Instruction):
            operands = tuple([self._rewrite(each, source, phi, more, depth - 1) for each in number.operands])
            if operands != number.operands:
                found, exact = self.table.operation(number, operands)
                return found if exact else number
        return number

    def _make_gate(self, join: Block) -> Gate:
        def is_cyclic(block: Block) -> bool:
            return block in self._irreducible or self._loops.is_header(block)

        dominator = self._tree.parent(join) or join
        gate = predicate_gate(join, dominator, self.entries, self._tested, is_cyclic, self.table.orient)
        for block in gate.region:
            self._joins_below.setdefault(block, {})[join] = None
        self._gates[join] = gate
        return gate
