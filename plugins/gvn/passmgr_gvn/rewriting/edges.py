"""Code that is to run along one edge, and what an expression comes to there."""

from __future__ import annotations

from passmgr.ir import Argument, Block, Br, Cast, DominatorTree, GetElementPtr, Instruction, Phi, Value
from passmgr.ir.folding import simplify
from passmgr.ir.semantics import is_suspend_exit
from passmgr_gvn.promises import COMPUTING

_MOST_USERS = 32
_DEPTH = 4


class Edges:
    """Edges are split only at the end, so that the dominators and aliased SSA hold until then.

    Meanwhile the code for a critical edge waits at the end of its source, where nothing else may use it.
    """

    def __init__(self, dominators: DominatorTree) -> None:
        self.waiting: dict[Instruction, tuple[Block, Block]] = {}
        self._tree = dominators

    def can_hold(self, source: Block, target: Block) -> bool:
        """Whether an instruction can be put on an edge."""
        if type(source.terminator) is Br:
            return True
        if is_suspend_exit(source, target):
            return False
        # An invoke could change memory, or define an operand, after the code that waits before it.
        return source.terminator.opcode in ("br", "switch") and not self._tree.dominates(target, source)

    def insert(self, instruction: Instruction, source: Block, target: Block) -> Instruction:
        """Put an instruction on an edge. It waits in the source block until `split`, if the edge needs a block."""
        if len(source.successors) > 1:
            self.waiting[instruction] = source, target
        return instruction.insert_before(source.terminator)

    def split(self) -> None:
        """Give each edge that holds instructions a block of its own."""
        made: dict[tuple[Block, Block], Block] = {}
        for instruction, edge in self.waiting.items():
            if not instruction.is_erased:
                if edge not in made:
                    made[edge] = edge[0].split_edge(edge[1])
                instruction.insert_before(made[edge].terminator)

    def translate(self, value: Value, source: Block, block: Block, depth: int = _DEPTH) -> Value | None:
        """An address of `block` in terms of its predecessor. A step that is not computed there is in no block."""
        if not isinstance(value, Instruction) or not (value.is_erased or value.block is block):
            return value
        if isinstance(value, Phi):
            return value.value_from(source)
        if not depth or not (isinstance(value, (GetElementPtr, Cast)) or value.opcode in ("add", "sub")):
            return None
        operands = []
        for operand in value.operands:
            found = self.translate(operand, source, block, depth - 1)
            if found is None:
                return None
            operands.append(found)
        if value.is_erased and tuple(operands) == value.operands:
            return value
        simpler = simplify(value, operands, trust_flags=False)
        if simpler is not None:
            return simpler
        twin = self.twin(value, tuple(operands), source)
        if twin is not None and twin.flags <= value.flags:
            return twin
        draft = value.clone(dict(zip(value.operands, operands, strict=True)))
        draft.erase()
        return draft

    def realize(self, value: Value, source: Block, target: Block) -> Value:
        """Compute along an edge the steps of a translated address that are in no block."""
        if not isinstance(value, Instruction) or not value.is_erased:
            return value
        operands = {operand: self.realize(operand, source, target) for operand in value.operands}
        return self.insert(value.clone(operands), source, target)

    def twin(self, model: Instruction, operands: tuple[Value, ...], block: Block) -> Instruction | None:
        """An instruction that does what `model` does to these operands, and is available at the end of a block."""
        rarest, least = None, _MOST_USERS + 1
        for each in operands:
            if isinstance(each, (Instruction, Argument)) and (count := each.user_count) < least:
                rarest, least = each, count
        for user in () if rarest is None else rarest.users:
            if type(user) is type(model) and user.type is model.type and user not in self.waiting:
                same = user.operands == operands or (
                    getattr(model, "is_commutative", False) and user.operands == operands[::-1]
                )
                if same and _same_operation(user, model) and self._is_reached(user, block):
                    return user
        return None

    def _is_reached(self, instruction: Instruction, block: Block) -> bool:
        return not instruction.is_erased and self._tree.dominates(instruction.block, block)


class Exits:
    """Where control may first leave each block early, by unwinding or by never coming back."""

    def __init__(self) -> None:
        self._first: dict[Block, Instruction | None] = {}

    def is_reached(self, instruction: Instruction) -> bool:
        """Whether it is sure to run once its block is entered."""
        block = instruction.block
        if block not in self._first:
            stops = (each for each in block.instructions if type(each) not in COMPUTING and not each.always_continues)
            self._first[block] = next(stops, None)
        first = self._first[block]
        return first is None or first is instruction or (not first.is_erased and instruction.comes_before(first))


def are_computed_alike(first: Value, second: Value, depth: int = _DEPTH) -> bool:
    """Whether two values come from the same ones by the same steps, flags and all."""
    if first is second:
        return True
    if not depth or not isinstance(first, Instruction) or not isinstance(second, Instruction):
        return False
    shapes = [(type(each), each.type, each.details, len(each.operands)) for each in (first, second)]
    if type(first) not in COMPUTING or shapes[0] != shapes[1]:
        return False
    return all(are_computed_alike(*pair, depth - 1) for pair in zip(first.operands, second.operands, strict=True))


def _same_operation(first: Instruction, second: Instruction) -> bool:
    if type(first) in COMPUTING:
        return first.details is second.details or first.details._replace(flags=second.flags) == second.details
    return first.details == second.details
