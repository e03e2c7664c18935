"""Simplifies the control-flow graph. It never copies code, and without options never makes more code run."""

from __future__ import annotations

from passmgr.ir import Block, CondBr, Function, Invoke, Switch
from passmgr.ir.internals import watching
from passmgr.manager.bases import FunctionPass
from passmgr.manager.cache import Analyses
from passmgr.manager.options import Options as BaseOptions
from passmgr.manager.options import option
from passmgr.transforms.simplifycfg.branches import simplify_terminator
from passmgr.transforms.simplifycfg.common import hoist_common, merge_twins, sink_common
from passmgr.transforms.simplifycfg.dead_ends import cut_dead_end, drop_idle_pad
from passmgr.transforms.simplifycfg.speculation import form_selects, join_tests
from passmgr.transforms.simplifycfg.switches import shrink_switch, switch_to_table
from passmgr.transforms.simplifycfg.tidy import tidy_cfg

__all__ = ["SimplifyCFG", "tidy_cfg"]

_MOST_ROUNDS = 16


class SimplifyCFG(FunctionPass):
    """Remove unreachable, empty and needless blocks, trivial phis, and branches that decide nothing."""

    name = "simplifycfg"
    adds_effects = False
    cacheable = True

    class Options(BaseOptions):
        thorough: bool = option(False, "Cut off dead ends and idle landing pads, and drop cases that cannot be")
        speculate: bool = option(False, "Turn small diamonds into selects, and join tests of one value")
        common: bool = option(False, "Hoist, sink and merge the code that several paths share")
        tables: bool = option(False, "Turn switches that choose among constants into arithmetic or lookup tables")

    def run(self, function: Function, analyses: Analyses) -> None:
        """Each later round looks only near what the one before changed."""
        before = len(function.blocks)
        has_more = self.options.thorough or self.options.speculate or self.options.common or self.options.tables
        # A fuzzer is led by branches.
        may_speculate = self.options.speculate and not function.attributes.has("optforfuzzing")
        tidy_cfg(function)
        wanted = set(function.blocks)
        with watching(function) as touched:
            for _ in range(_MOST_ROUNDS):
                revision = function.revision
                order = function.reverse_postorder()
                states = {block: _state(block) for block in order}
                ahead = set(order)
                for block in order:
                    ahead.discard(block)
                    if block in wanted and not block.is_erased:
                        simplify_terminator(block)
                        if has_more:
                            self._use_options(block, ahead, may_speculate)
                if self.options.common:
                    function.remove_unreachable_blocks()
                    merge_twins(function)
                if function.revision == revision:
                    break
                tidy_cfg(function)
                changed = {block for block in function.blocks if states.get(block) != _state(block)}
                wanted = _near(changed.union([each.block for each in touched if not each.is_erased]))
                touched.clear()
        self.count("blocks removed", before - len(function.blocks))

    def _use_options(self, block: Block, ahead: set[Block], may_speculate: bool) -> None:
        options = self.options
        if options.thorough:
            cut_dead_end(block)
            if type(end := block.terminator) is Invoke:
                drop_idle_pad(end)
            elif type(end) is Switch:
                shrink_switch(end)
        if options.tables and type(end := block.terminator) is Switch:
            switch_to_table(end)
        if options.common:
            if len(block.successors) > 1 and isinstance(block.terminator, (CondBr, Switch)):
                hoist_common(block)
            if block.predecessor_count > 1 and not block.edges_from(block) and ahead.isdisjoint(block.predecessors):
                sink_common(block)
        if may_speculate and len(block.successors) == 2:
            if type(end := block.terminator) is CondBr:
                join_tests(end, ahead)
            if type(end := block.terminator) is CondBr:
                form_selects(end)


def _state(block: Block) -> object:
    return block.instructions, block.successors, block.predecessor_count


def _near(changed: set[Block]) -> set[Block]:
    """The blocks whose rules look at these: their neighbours, and the top of a diamond that joins at one."""
    above = {source for block in changed for source in block.predecessors}
    tops = [top for side in above if len(side.successors) == 1 and (top := side.single_predecessor)]
    return changed.union(above, tops, *[block.successors for block in changed])
