"""The full form of aliased SSA: every write, Chi, phi and side effect as a node, with operands and successors.

It is spelled out from the version chains. A memory phi becomes a node when a read, a Chi or another such phi asks for
it, so just the live ones appear.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from passmgr.ir import (
    Alloca,
    Block,
    CallBase,
    CondBr,
    Instruction,
    Invoke,
    Load,
    MemoryAccess,
    Phi,
    Resume,
    Ret,
    Store,
    Switch,
    Terminator,
    Value,
)
from passmgr_ssa.aliased.effects import Effects
from passmgr_ssa.aliased.locations import Location, Overlap
from passmgr_ssa.aliased.locator import Locator
from passmgr_ssa.aliased.versions import Variable, Version

if TYPE_CHECKING:
    from passmgr_ssa.aliased.memory import MemorySSA

# A read that has passed this many unrelated writes binds to the current version of its whole variable instead.
_BINDING_STEPS = 128


class Operand(NamedTuple):
    definition: Node
    overlap: Overlap


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """One line of the dump. `instruction` is the LLVM instruction that it stands for or belongs to, if any."""

    opcode: str
    block: Block
    instruction: Instruction | None = None
    address: Value | None = None
    index: int | None = None  # The argument of a `ReadSideEffect` or a `WriteSideEffect`.
    reads: Location | None = None
    writes: Location | None = None
    is_may_read: bool = False
    is_may_write: bool = False
    memory: Operand | None = None  # The definition that the read sees.
    chi: Node | None = None
    total: Node | None = None
    partial: Node | None = None
    incoming: dict[Block, Operand] = field(default_factory=dict)
    successors: dict[str, Node] = field(default_factory=dict)  # By the kind of the edge.

    def overlap(self, read: Location, may_read: bool = False) -> Overlap:
        """How this node's write overlaps a read."""
        return Overlap.NONE if self.writes is None else self.writes.overlap(read, self.is_may_write, may_read)

    def __repr__(self) -> str:
        return f"<{self.opcode} node>"


class MemoryGraph:
    """The nodes of each reachable block, in the function's order. Iterating gives them all."""

    def __init__(self, memory: MemorySSA) -> None:
        self.function = memory.function
        self.locator = Locator(memory)
        builder = _Builder(memory, self.locator)
        self.blocks = {block: builder.blocks[block] for block in self.function.blocks if block in builder.blocks}
        self._own = builder.own

    @property
    def entry(self) -> Node:
        """The node that stands for memory as the function finds it."""
        return self.blocks[self.function.entry][0]

    def node(self, instruction: Instruction) -> Node:
        """The node of an LLVM instruction itself, as opposed to its side effects and its Chi."""
        return self._own[instruction]

    def definition(self, read: Instruction | Node) -> Operand | None:
        """The one definition that a read sees: a write that supplies all its bytes, a Chi or a phi."""
        return (read if isinstance(read, Node) else self._own[read]).memory

    def __iter__(self) -> Iterator[Node]:
        for nodes in self.blocks.values():
            yield from nodes


def edge_kinds(terminator: Terminator) -> Sequence[str]:
    """A different kind for each of `terminator.targets`."""
    if isinstance(terminator, CondBr):
        return ("true", "false")
    if isinstance(terminator, Switch):
        return ["default", *(f"case {label.signed}" for label, _ in terminator.cases)]
    if isinstance(terminator, Invoke):
        return ("goto", "exception")
    count = len(terminator.targets)
    return ("goto",) if count == 1 else [f"target {index}" for index in range(count)]


def is_phi(node: Node) -> bool:
    return node.opcode == "Phi" or isinstance(node.instruction, Phi)


class _Builder:
    def __init__(self, memory: MemorySSA, locator: Locator) -> None:
        self.blocks: dict[Block, list[Node]] = {block: [] for block in memory.flow.blocks}
        self.own: dict[Instruction, Node] = {}
        self._memory = memory
        self._locator = locator
        self._nodes: dict[Version, Node] = {}
        self._phis: list[Version] = []
        self._written: dict[Variable, Node] = {}  # What the instruction at hand has written so far.

        self._add_prologue(memory.function.entry)
        for block in self.blocks:
            for instruction in block.instructions:
                self._written.clear()
                self._add_instruction(instruction)
                for variable, node in self._written.items():
                    self._nodes[variable.made[instruction]] = node
        self._link_successors()
        self._add_phis()

    def _add_prologue(self, entry: Block) -> None:
        locator = self._locator
        self._add(Node("EnterFunction", entry))
        self._add(Node("AliasedDefinition", entry, writes=locator.all_aliased))
        self._add(Node("InitializeNonLocal", entry, writes=locator.non_local))
        for location in locator.groups:
            self._add(Node("UninitializedGroup", entry, writes=location))
        for variable, node in self._written.items():
            self._nodes[variable.entry] = node

    def _add_instruction(self, instruction: Instruction) -> None:
        block, locator = instruction.block, self._locator
        own = self.own[instruction] = Node(instruction.opcode, block, instruction)
        effects = self._memory.effects.get(instruction)
        if isinstance(instruction, Alloca) and instruction in locator.locals:
            own.opcode = "VariableAddress"
            self._add(own)
            self._add(Node("Uninitialized", block, instruction, instruction, writes=locator.locals[instruction]))
            return
        if effects is not None and effects.is_marker:
            self._add_marker(instruction, instruction.operands[effects.touches[0].operand])
            return
        if isinstance(instruction, Ret | Resume):
            self._add(Node("AliasedUse", block, instruction, reads=locator.non_local, is_may_read=True))
        elif isinstance(instruction, CallBase):
            own.opcode = "Call"
        elif isinstance(instruction, MemoryAccess):
            own.address = instruction.pointer
            location = locator.of_access(instruction)
            if isinstance(instruction, Load):
                own.opcode, own.reads = "Load", location
            elif isinstance(instruction, Store):
                own.opcode, own.writes = "Store", location
            else:
                own.reads, own.writes, own.is_may_write = location, location, True
        self._add(own)
        if effects is not None:
            self._add_side_effects(instruction, effects)

    def _add_marker(self, marker: Instruction, pointer: Value) -> None:
        slot = self._memory.marked.get(marker)
        locations = self._locator.of_origins(pointer) if slot is None else [self._locator.locals[slot]]
        for location in locations:
            node = Node("Uninitialized", marker.block, marker, pointer, writes=location, is_may_write=slot is None)
            if location is locations[0]:
                self.own[marker] = node
            self._add(node)

    def _add_side_effects(self, instruction: Instruction, effects: Effects) -> None:
        block, everything = instruction.block, self._locator.all_aliased
        reads, writes = effects.aliased
        if reads or writes:
            node = Node("CallSideEffect", block, instruction, is_may_read=reads, is_may_write=writes)
            node.reads, node.writes = everything if reads else None, everything if writes else None
            self._add(node)
        if isinstance(instruction, MemoryAccess):
            return
        touches = [(touch, instruction.operands[touch.operand]) for touch in effects.touches]
        for touch, pointer in touches:
            if touch.reads:
                node = Node("ReadSideEffect", block, instruction, pointer, touch.operand)
                node.reads, node.is_may_read = self._locator.of_pointer(pointer, touch.size), touch.size is None
                self._add(node)
        for touch, pointer in touches:
            if touch.writes:
                node = Node("WriteSideEffect", block, instruction, pointer, touch.operand)
                node.writes, node.is_may_write = self._locator.of_pointer(pointer, touch.size), touch.size is None
                self._add(node)

    def _add(self, node: Node) -> None:
        nodes = self.blocks[node.block]
        nodes.append(node)
        if node.reads is not None:
            node.memory = _bind(node.reads, node.is_may_read, self._current(node.reads.variable, node))
        if node.writes is not None:
            variable = node.writes.variable
            whole = self._locator.of_variable(variable)
            if not node.overlap(whole).covers:
                total = self._current(variable, node)
                node.chi = Node("Chi", node.block, node.instruction, writes=whole, total=total, partial=node)
                nodes.append(node.chi)
            self._written[variable] = node.chi or node

    def _current(self, variable: Variable, node: Node) -> Node:
        if variable in self._written or node.instruction is None:
            return self._written[variable]
        return self._node_of(variable.seen[node.instruction])

    def _node_of(self, version: Version) -> Node:
        if version.is_phi and version not in self._nodes:
            self._nodes[version] = Node("Phi", version.block, writes=self._locator.of_variable(version.variable))
            self._phis.append(version)
        return self._nodes[version]

    def _link_successors(self) -> None:
        chains = {block: [node for node in nodes if not is_phi(node)] for block, nodes in self.blocks.items()}
        for block, chain in chains.items():
            for node, following in pairwise(chain):
                node.successors["goto"] = following
            for kind, target in zip(edge_kinds(block.terminator), block.terminator.targets, strict=True):
                chain[-1].successors[kind] = chains[target][0]

    def _add_phis(self) -> None:
        order = {block: index for index, block in enumerate(self._memory.function.blocks)}
        for version in self._phis:  # It grows as phis ask for other phis.
            whole = self._locator.of_variable(version.variable)
            incoming = version.incoming
            for source in sorted(incoming, key=order.__getitem__):
                definition = self._node_of(incoming[source])
                self._nodes[version].incoming[source] = Operand(definition, definition.overlap(whole))
        rank = {variable: index for index, variable in enumerate(self._memory.pointers.variables)}
        heads: dict[Block, list[Node]] = {}
        for version in sorted(self._phis, key=lambda phi: rank[phi.variable]):
            heads.setdefault(version.block, []).append(self._nodes[version])
        for block, phis in heads.items():
            self.blocks[block][:0] = phis


def _bind(read: Location, may_read: bool, current: Node) -> Operand:
    version = current
    for _ in range(_BINDING_STEPS):
        if version.partial is None or version.total is None:
            return Operand(version, version.overlap(read, may_read))
        overlap = version.partial.overlap(read, may_read)
        if overlap.covers:
            return Operand(version.partial, overlap)
        if overlap is Overlap.MAY_PARTIALLY:
            return Operand(version, version.overlap(read, may_read))
        version = version.total
    return Operand(current, current.overlap(read, may_read))
