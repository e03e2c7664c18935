"""Check a graph against the rules of the model, trusting nothing in the version chains that it came from."""

from __future__ import annotations

from itertools import pairwise

from passmgr import Error
from passmgr.ir import Alloca, Block, DominatorTree, Instruction, Names, format_instruction
from passmgr_ssa.aliased.graph import MemoryGraph, Node, Operand, edge_kinds, is_phi
from passmgr_ssa.aliased.locations import Location, Overlap
from passmgr_ssa.aliased.versions import Variable

# What each opcode has: an address, a read, a write. None stands for either.
_SHAPES: dict[str, tuple[bool, bool | None, bool | None]] = {
    "AliasedDefinition": (False, False, True),
    "InitializeNonLocal": (False, False, True),
    "UninitializedGroup": (False, False, True),
    "Uninitialized": (True, False, True),
    "Load": (True, True, False),
    "Store": (True, False, True),
    "atomicrmw": (True, True, True),
    "cmpxchg": (True, True, True),
    "CallSideEffect": (False, None, None),
    "ReadSideEffect": (True, True, False),
    "WriteSideEffect": (True, False, True),
    "AliasedUse": (False, True, False),
    "Chi": (False, False, True),
    "Phi": (False, False, True),
}
_SIDE_EFFECTS = ("CallSideEffect", "ReadSideEffect", "WriteSideEffect")


def verify(graph: MemoryGraph) -> None:
    """Raise `passmgr.Error`, naming the rule and the node, unless the graph is well formed."""
    _Verifier(graph).run()


class _Verifier:
    def __init__(self, graph: MemoryGraph) -> None:
        self._graph = graph
        self._locator = graph.locator
        self._tree = DominatorTree.of(graph.function)
        self._last: dict[tuple[Block, Variable], Node] = {}  # The last version that a block makes.
        self._reaching: dict[tuple[Block, Variable], Node] = {}
        self._so_far: dict[Variable, Node] = {}  # The versions of the block at hand, up to the node at hand.

    def run(self) -> None:
        graph = self._graph
        self._require(set(graph.blocks) == set(self._tree.preorder), graph.entry, "the blocks are the reachable ones")
        nodes = list(graph)
        self._require(len(set(nodes)) == len(nodes), graph.entry, "each node is listed once")
        self._check_prologue()
        for block, listed in graph.blocks.items():
            for node in listed:
                self._require(node.block is block, node, "a node lies in its own block")
                self._check_shape(node)
            self._check_order(block, listed)
            self._check_successors(block, listed)
            self._last.update(((block, node.writes.variable), node) for node in listed if node.writes and not node.chi)
        for block in self._tree.preorder:
            self._check_versions(graph.blocks[block])
        self._check_roots(nodes)

    def _check_prologue(self) -> None:
        locator, nodes = self._locator, self._graph.blocks[self._graph.function.entry]
        chi = ("Chi", locator.all_aliased)
        expected: list[tuple[str, Location | None]] = [
            ("EnterFunction", None),
            ("AliasedDefinition", locator.all_aliased),
            ("InitializeNonLocal", locator.non_local),
            chi,
        ]
        for group in locator.groups:
            expected.append(("UninitializedGroup", group))
            if group.variable is locator.all_aliased.variable:
                expected.append(chi)
        found = [(node.opcode, node.writes) for node in nodes if node.instruction is None]
        leads = all(node.instruction is None for node in nodes[: len(expected)])
        self._require(found == expected and leads, nodes[0], "the entry block opens with the prologue")
        for local in locator.escaped:
            inside = locator.locals[local].variable is locator.all_aliased.variable
            self._require(inside, self._graph.node(local), "an escaped local is in AllAliased")

    def _check_shape(self, node: Node) -> None:
        has = (node.address is not None, node.reads is not None, node.writes is not None)
        shape = _SHAPES.get(node.opcode, (False, False, False))
        fits = (
            all(wanted in (None, found) for wanted, found in zip(shape, has, strict=True))
            and (node.memory is not None) == has[1]
            and (node.total is not None) == (node.partial is not None) == (node.opcode == "Chi")
            and bool(node.incoming) == (node.opcode == "Phi")
        )
        self._require(fits, node, "a node has exactly its opcode's operands")
        for location in filter(None, (node.reads, node.writes)):
            whole = self._locator.of_variable(location.variable)
            self._require(whole.overlap(location).covers, node, "a location's variable covers it")
            if isinstance(location.allocation, Alloca):
                home = self._locator.locals[location.allocation].variable
                self._require(home is location.variable, node, "a local has one variable")

    def _check_order(self, block: Block, nodes: list[Node]) -> None:
        own: list[Instruction] = []
        for node in nodes:
            if node.instruction is not None and self._graph.node(node.instruction) is node:
                own.append(node.instruction)
            elif node.opcode in _SIDE_EFFECTS:
                self._require(own[-1:] == [node.instruction], node, "a side effect follows its instruction")
        self._require(tuple(own) == block.instructions, nodes[0], "each LLVM instruction has one node, in order")
        for node, following in pairwise(nodes):
            self._require(is_phi(node) or not is_phi(following), following, "phis head their block")
            is_chi = following.opcode == "Chi"
            adjacent = node.chi is (following if is_chi else None) and (not is_chi or following.partial is node)
            self._require(adjacent, node, "a Chi comes straight after its partial")
        self._require(nodes[-1].chi is None and nodes[0].opcode != "Chi", nodes[-1], "a Chi is in its write's block")

    def _check_successors(self, block: Block, nodes: list[Node]) -> None:
        for node, following in pairwise(nodes):
            expected = {} if is_phi(node) else {"goto": following}
            self._require(node.successors == expected, node, "a node leads to the next one, and a phi to none")
        targets = block.terminator.targets
        heads = [self._graph.node(target.first_non_phi) for target in targets]
        edges = nodes[-1].successors
        fits = list(edges) == list(edge_kinds(block.terminator)) and len(edges) == len(targets)
        for target, head, found in zip(targets, heads, edges.values(), strict=False):
            if found.opcode == "AliasedUse":
                fits = fits and found.instruction is head.instruction
            else:
                fits = fits and found is head and head.opcode not in ("ret", "resume")
            fits = fits and found.block is target
        self._require(fits, nodes[-1], "the edges of a block are LLVM's, and lead to the first node that is no phi")

    def _check_versions(self, nodes: list[Node]) -> None:
        self._so_far.clear()
        for node in nodes:
            if node.reads is not None and node.memory is not None:
                self._check_operand(node, node.reads, node.is_may_read, node.memory)
            if node.writes is None:
                continue
            variable = node.writes.variable
            whole = self._locator.of_variable(variable)
            self._require((node.chi is None) == node.overlap(whole).covers, node, "just partial writes have a Chi")
            if node.total is not None and node.partial is not None:
                same = node.partial.writes is not None and node.partial.writes.variable is variable
                self._require(same and node.total is not node.partial, node, "a Chi joins two writes of its variable")
                self._require(node.total is self._current(variable, node), node, "a Chi's total is the current version")
            if node.opcode == "Phi":
                self._require(variable not in self._so_far, node, "a block has one phi for a variable")
                self._check_phi(node, variable)
            if node.chi is None:
                self._so_far[variable] = node

    def _check_operand(self, node: Node, read: Location, may_read: bool, operand: Operand) -> None:
        definition = operand.definition
        overlap = definition.overlap(read, may_read)
        self._require(overlap.covers and overlap is operand.overlap, node, "an operand is exact or total, as marked")
        self._require(self._tree.dominates(definition.block, node.block), node, "a definition dominates its read")
        version = self._current(read.variable, node)
        while version is not (definition.chi or definition):
            unrelated = version.partial is not None and version.partial.overlap(read) is Overlap.NONE
            self._require(unrelated and version.total is not None, node, "no write lies between definition and read")
            version = version.total or version

    def _check_phi(self, phi: Node, variable: Variable) -> None:
        sources = {block for block in phi.block.predecessors if self._tree.is_reachable(block)}
        self._require(set(phi.incoming) == sources and len(sources) > 1, phi, "a phi has an input for each way in")
        for source, (definition, overlap) in phi.incoming.items():
            fits = overlap.covers and overlap is definition.overlap(self._locator.of_variable(variable))
            self._require(fits, phi, "an operand is exact or total, as marked")
            self._require(definition is self._at_end(source, variable, phi), phi, "a phi takes the current versions")

    def _current(self, variable: Variable, node: Node) -> Node:
        return self._so_far.get(variable) or self._at_start(node.block, variable, node)

    def _at_end(self, block: Block, variable: Variable, user: Node) -> Node:
        return self._last.get((block, variable)) or self._at_start(block, variable, user)

    def _at_start(self, block: Block, variable: Variable, user: Node) -> Node:
        """The one version that all paths bring to a block with no phi for it. It therefore dominates the block."""
        found = set()
        pending, visited = [block], {block}
        for here in pending:
            if (here, variable) in self._reaching:
                found.add(self._reaching[here, variable])
                continue
            self._require(here is not self._graph.function.entry, user, "every path brings a version")
            for source in here.predecessors:
                if (source, variable) in self._last:
                    found.add(self._last[source, variable])
                elif source not in visited and self._tree.is_reachable(source):
                    visited.add(source)
                    pending.append(source)
        self._require(len(found) == 1, user, "different versions meet in a phi")
        version = found.pop()
        self._reaching.update(((here, variable), version) for here in pending)
        return version

    def _check_roots(self, nodes: list[Node]) -> None:
        """Operands stay in their variable and dominate, so cycles pass through phis. This checks where chains begin."""
        for node in nodes:
            if node.writes is not None and node.chi is None and node.opcode not in ("Chi", "Phi"):
                is_aliased = node.writes.variable is self._locator.all_aliased.variable
                self._require(is_aliased == (node.opcode == "AliasedDefinition"), node, "AllAliased has one root")

    def _require(self, holds: bool, node: Node, rule: str) -> None:
        if not holds:
            names = Names(self._graph.function)
            owner = "" if node.instruction is None else f" of '{format_instruction(node.instruction, names).strip()}'"
            raise Error(f"aliased SSA breaks the rule that {rule}, at the {node.opcode}{owner} in {names[node.block]}")
