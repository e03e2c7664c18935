"""Simplifies the control-flow graph. It never copies code, and without options never makes more code run."""

from __future__ import annotations

from passmgr.ir import Block, CondBr, Function, Invoke, Switch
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
        before = len(function.blocks)
        has_more = self.options.thorough or self.options.speculate or self.options.common or self.options.tables
        tidy_cfg(function)
        for _ in range(_MOST_ROUNDS):
            revision = function.revision
            order = function.reverse_postorder()
            ahead = set(order) if has_more else set()
            for block in order:
                ahead.discard(block)
                if not block.is_erased:
                    simplify_terminator(block)
                    if has_more:
                        self._use_options(block, ahead)
            if self.options.common:
                function.remove_unreachable_blocks()
                merge_twins(function)
            if function.revision == revision:
                break
            tidy_cfg(function)
        self.count("blocks removed", before - len(function.blocks))

    def _use_options(self, block: Block, ahead: set[Block]) -> None:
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
            if isinstance(block.terminator, CondBr | Switch):
                hoist_common(block)
            is_header = block.edges_from(block) or not ahead.isdisjoint(block.predecessors)
            if block.predecessor_count > 1 and not is_header:
                sink_common(block)
        if options.speculate and not block.function.attributes.has("optforfuzzing"):  # A fuzzer is led by branches.
            if type(end := block.terminator) is CondBr:
                join_tests(end, ahead)
            if type(end := block.terminator) is CondBr:
                form_selects(end)
