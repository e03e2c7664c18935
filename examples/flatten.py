"""Control-flow flattening: every jump goes through one switch, to hide a function's shape."""

from passmgr import Analyses, FunctionPass
from passmgr.ir import I32, Alloca, Block, Br, Builder, CondBr, ConstantInt, Function, Phi, Switch
from passmgr.ir.semantics import copy_obstacle
from passmgr.transforms import demote_phi, demote_to_stack, demotion_obstacle


class Flatten(FunctionPass):
    """Replace each branch by a store of the next block's number, and a jump to a dispatcher."""

    name = "flatten"
    required = True  # An obfuscation must run on `optnone` functions too.

    def run(self, function: Function, analyses: Analyses) -> None:
        function.remove_unreachable_blocks()
        jumps = [block.terminator for block in function.blocks if isinstance(block.terminator, Br | CondBr | Switch)]
        if not jumps:
            return
        if obstacle := _obstacle(function):
            self.remark(f"not flattened: {obstacle}", kind="missed")
            return
        # Only the entry will dominate other blocks, so all else that crosses from block to block goes through memory.
        for phi in [each for each in function.instructions() if isinstance(each, Phi)]:
            demote_phi(phi)
        for value in list(function.instructions()):
            is_slot = isinstance(value, Alloca) and value.is_static
            if not is_slot and any(user.block is not value.block for user in value.users):
                demote_to_stack(value)

        dispatcher = function.add_block("dispatch", after=function.entry)
        state = Builder(dispatcher).alloca(I32, name="state")
        targets = dict.fromkeys(target for jump in jumps for target in jump.targets)
        setters = {target: _setter(state, number, dispatcher) for number, target in enumerate(targets)}
        for jump in jumps:
            jump.set_targets([setters[target] for target in jump.targets])
            jump.set_metadata("llvm.loop", None)
        builder, (first, *others) = Builder(dispatcher), targets
        builder.switch(builder.load(I32, state), first, enumerate(others, start=1))
        self.count("blocks dispatched", len(targets))


def _setter(state: Alloca, number: int, dispatcher: Block) -> Block:
    builder = Builder(dispatcher.function.add_block())
    builder.store(ConstantInt(I32, number), state)
    builder.br(dispatcher)
    return builder.block


def _obstacle(function: Function) -> str | None:
    crossing = [each for each in function.instructions() if any(user.block is not each.block for user in each.users)]
    return copy_obstacle(function.blocks) or next(filter(None, map(demotion_obstacle, crossing)), None)
