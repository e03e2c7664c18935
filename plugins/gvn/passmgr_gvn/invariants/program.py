"""What the prover needs to know of a function: its joins, and which branches above a block speak of a value."""

from __future__ import annotations

from bisect import bisect_right
from functools import cached_property
from typing import NamedTuple

from passmgr.analyses import Fact, LinearForm, LinearForms, Loop, LoopForest, edge_facts
from passmgr.ir import (
    I1,
    Block,
    Call,
    CondBr,
    Constant,
    ConstantInt,
    DominatorTree,
    Function,
    ICmp,
    Instruction,
    IntType,
    Load,
    Phi,
    PointerType,
    Switch,
    Value,
)
from passmgr.ir.semantics import custom_intrinsic

MAX_EDGES = 32
_MAX_JOINED = 8
_MAX_CASES = 64
_MAX_SUBJECTS = 16
_MAX_GUARDS = 8  # For one atom at one place; the nearest count.
_MAX_GUARDS_PASSED = 64
_OPERATIONS = frozenset(
    {"icmp", "select", "zext", "sext", "trunc", "and", "or", "xor", "udiv", "sdiv", "urem", "srem", "lshr", "ashr"}
)
_MAX_SLICE = 200
_INTRINSICS = frozenset({"smin", "smax", "umin", "umax", "abs"})


class Start(NamedTuple):
    """The value that a phi had when its loop was last entered, if there are several ways in."""

    phi: Phi


def width_of(value: Value) -> int:
    """The bits of an integer; 0 for any other type."""
    return value.type.bits if type(value.type) is IntType else 0


def operation_of(value: Value | Start) -> str | None:
    """The opcode or intrinsic of an integer that the prover can relate to its operands. Phis are not among them."""
    if type(value) is Call:
        name = value.intrinsic
        if name is not None:
            return name if name in _INTRINSICS else None
        custom = custom_intrinsic(value)
        return None if custom is None or custom.operation == "shl" else custom.operation
    if isinstance(value, Instruction) and value.opcode in _OPERATIONS and width_of(value.operands[0]):
        return value.opcode
    return None


def is_understood(instruction: Instruction) -> bool:
    """Whether an integer is related to its operands at all, as a sum or by an operation."""
    if type(instruction) is Call and (custom := custom_intrinsic(instruction)) is not None:
        return custom.operation is not None
    return instruction.opcode in ("add", "sub", "mul", "shl") or operation_of(instruction) is not None


def inputs_of(instruction: Instruction) -> list[Value]:
    """The operands that are integers."""
    return [operand for operand in instruction.operands if width_of(operand)]


class _Guard(NamedTuple):
    """A block that only one side of a branch leads to, with its span in the preorder of the dominator tree."""

    first: int
    last: int
    block: Block
    above: _Guard | None  # The nearest for the same atom that dominates this one.


class Program:
    """One function, with its linear forms and the indexes that the proofs share."""

    def __init__(self, function: Function, dominators: DominatorTree, loops: LoopForest) -> None:
        self.function = function
        self.dominators = dominators
        self.loops = loops
        self.forms = LinearForms[Start]()
        self._sources: dict[Block, list[Block]] = {}
        self._facts: dict[tuple[Block, Block], list[Fact]] = {}
        self._accesses: dict[Loop, int] = {}
        self._subjects: dict[Value, list[int]] = {}

    @cached_property
    def position(self) -> dict[Block, int]:
        """The index of each reachable block in reverse postorder."""
        return {block: index for index, block in enumerate(self.function.reverse_postorder())}

    @cached_property
    def accesses(self) -> int:
        """How many loads, and calls on some object, all its loops hold."""
        blocks = (block for block in self.position if self.loops.innermost(block))
        return sum(_is_access(each) for block in blocks for each in block.instructions)

    def related_accesses(self, loop: Loop) -> int:
        """How many of a loop's loads and calls steer its tested phis: a sign that those follow data, and have no law.

        An access counts if its result flows into such a phi, or decides which value the phi takes next. Stores, and
        whatever is only loaded to be stored or summed, do not count.
        """
        if loop not in self._accesses:
            pending: list[Value] = [phi for phi in loop.header.phis if width_of(phi) > 1 and self._is_compared(phi)]
            seen = set(pending)
            for value in pending:  # The list grows meanwhile.
                if len(pending) < _MAX_SLICE:
                    for source in self._steering(value):
                        if isinstance(source, Instruction) and source not in seen and source.block in loop:
                            seen.add(source)
                            pending.append(source)
            self._accesses[loop] = sum(map(_is_access, pending))
        return self._accesses[loop]

    def _is_compared(self, phi: Phi) -> bool:
        return any(self.is_tested(atom) for atom, _ in self.forms.of(phi).terms)

    def _steering(self, value: Value) -> list[Value]:
        """What a value is computed from; for a phi, also the conditions that choose its operand."""
        if not isinstance(value, Instruction) or _is_access(value):
            return []
        if type(value) is not Phi or self.loops.is_header(value.block):
            return list(value.operands)
        deciders = [*value.blocks, self.dominators.parent(value.block) or value.block]
        return [*value.operands, *filter(None, map(_condition_of, deciders))]

    def sources(self, block: Block) -> list[Block]:
        """The reachable predecessors of a block."""
        if block not in self._sources:
            self._sources[block] = [source for source in block.predecessors if source in self.position]
        return self._sources[block]

    def entries(self, loop: Loop) -> list[Block]:
        """The reachable blocks from which a loop is entered."""
        return [source for source in self.sources(loop.header) if source not in loop]

    def is_join(self, block: Block, sources: list[Block]) -> bool:
        """Whether these edges can be told apart by cases: they are few, and none closes a cycle.

        Then whatever was computed on the way to one of them has not been computed again since.
        """
        position = self.position
        return len(sources) <= _MAX_JOINED and all(position[source] < position[block] for source in sources)

    def loop_of(self, value: Value | Start) -> Loop | None:
        """The loop that carries a phi around, unless its header has too many edges to reason about."""
        if type(value) is Phi and self.loops.is_header(value.block) and value.block.predecessor_count <= MAX_EDGES:
            return self.loops.innermost(value.block)
        return None

    def start_of(self, phi: Phi, loop: Loop) -> LinearForm:
        """The value of a header's phi when its loop was last entered."""
        values = {phi.value_from(source): None for source in self.entries(loop)}
        return self.forms.of(next(iter(values))) if len(values) == 1 else self.forms.symbol(Start(phi), width_of(phi))

    def rank(self, atom: int) -> int:
        """The position of the block that defines an atom; -1 for an argument or a constant."""
        value = self.forms.atoms[atom]
        value = value.phi if type(value) is Start else value
        return self.position[value.block] if isinstance(value, Instruction) else -1

    def facts(self, source: Block, target: Block) -> list[Fact]:
        """The facts of an edge that are about integers, less those that only lead to others."""
        facts = self._facts.get((source, target))
        if facts is None:
            found = edge_facts(source, target, trust_flags=False) if _condition_of(source) else []
            facts = self._facts[source, target] = [fact for fact in found if _is_informative(fact)]
        return facts

    def is_tested(self, atom: int) -> bool:
        """Whether any branch speaks of the atom."""
        return atom in self._guards

    def guards(self, atom: int, block: Block) -> list[Block]:
        """The blocks that dominate `block` and whose one way in is a branch on the atom."""
        listed = self._guards.get(atom)
        if not listed:
            return []
        place = self.dominators.span(block)[0]
        index = bisect_right(listed, place, key=lambda guard: guard.first)
        guard = listed[index - 1] if index else None
        found: list[Block] = []
        for _ in range(_MAX_GUARDS_PASSED):
            if guard is None or len(found) == _MAX_GUARDS:
                break
            if place <= guard.last:
                found.append(guard.block)
            guard = guard.above
        return found

    def subjects(self, condition: Value) -> list[int]:
        """The atoms that a condition says something about, nearest first."""
        found = self._subjects.get(condition)
        if found is None:
            found = self._subjects[condition] = [atom for atom, _ in self.forms.of(condition).terms]
            for atom in found:  # The list grows meanwhile.
                if len(found) < _MAX_SUBJECTS:
                    for value in self._behind(self.forms.atoms[atom]):
                        found += [inner for inner, _ in self.forms.of(value).terms if inner not in found]
        return found

    def _behind(self, value: Value | Start) -> list[Value]:
        if type(value) is not Phi:
            return inputs_of(value) if isinstance(value, Instruction) and operation_of(value) else []
        # A flag, as `a && b` makes one, tells which way control came.
        sources = self.sources(value.block)
        if not self.is_join(value.block, sources) or ConstantInt not in map(type, value.operands):
            return []
        deciders = [*sources, self.dominators.parent(value.block) or value.block]
        return [value.value_from(source) for source in sources] + [*filter(None, map(_condition_of, deciders))]

    @cached_property
    def _guards(self) -> dict[int, list[_Guard]]:
        dominators = self.dominators
        guards: dict[int, list[_Guard]] = {}
        for block in dominators.preorder:
            source = dominators.parent(block)
            condition = source and _condition_of(source)
            if condition is not None and dominators.sole_entry(block) is source:
                first, last = dominators.span(block)
                for atom in self.subjects(condition):
                    listed = guards.setdefault(atom, [])
                    above = listed[-1] if listed else None
                    while above is not None and above.last < first:
                        above = above.above
                    listed.append(_Guard(first, last, block, above))
        return guards


def _is_access(value: Value) -> bool:
    """A load, or a call on some object. A call that takes no pointer, such as one that reads input, is just unknown."""
    if type(value) is not Call:
        return type(value) is Load
    first = value.operands[0]
    return type(first.type) is PointerType and not isinstance(first, Constant)


def _condition_of(block: Block) -> Value | None:
    terminator = block.terminator
    if type(terminator) is CondBr or (type(terminator) is Switch and len(terminator.targets) <= _MAX_CASES):
        return terminator.operands[0]
    return None


def _is_informative(fact: Fact) -> bool:
    subject = fact.lhs
    if type(fact.rhs) is ConstantInt and isinstance(subject, Instruction):
        if type(subject) is ICmp and width_of(subject.lhs):
            return False
        if subject.opcode == "zext" and subject.operands[0].type is I1:
            return False
    return bool(width_of(subject))
