"""The passes `inline` and `always-inline`."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple, cast

import passmgr
from passmgr.analyses import SCC, CallGraph, Loops
from passmgr.ir import Block, CallBase, Function, Module, Unreachable
from passmgr_ipo.globaldce import remove_if_unused
from passmgr_ipo.inlining.advice import Advisor, InlineAdvice, Verdict
from passmgr_ipo.inlining.frequency import block_frequencies
from passmgr_ipo.inlining.legality import body_obstacle, inlining_obstacle, site_obstacle
from passmgr_ipo.inlining.splice import splice


class _Site(NamedTuple):
    call: CallBase
    frequency: float = 1.0
    history: frozenset[Function] = frozenset()  # The callees whose inlining brought the call here.
    multiplier: int = 1  # It doubles with each step round a cycle of calls, so that the cycle is not unrolled.


class Inline(passmgr.CGSCCPass):
    """Inline the calls whose cost is below a threshold."""

    name = "inline"
    adds_effects = False
    cacheable = True
    requires = (InlineAdvice, Loops)

    class Options(passmgr.Options):
        threshold: int = passmgr.option(225, "The cost below which a call is inlined; an instruction costs 5")
        noalias_scopes: bool = passmgr.option(True, "Keep what `noalias` parameters promise, as alias scopes")

    def run(self, component: SCC, analyses: passmgr.Analyses) -> None:
        """Go through each function's calls in order, and then through those that inlining brought in."""
        for caller in component:
            calls = [call for call in _calls_in(caller) if _has_body(call) or call.called_function is None]
            if any(map(_has_body, calls)):
                frequencies = _frequencies(caller, analyses)
                sites = deque(_Site(call, frequencies[call.block]) for call in calls)
                if self._inline_sites(sites, component, analyses):
                    caller.remove_unreachable_blocks()

    def _inline_sites(self, sites: deque[_Site], component: SCC, analyses: passmgr.Analyses) -> bool:
        advisor, changed = Advisor(component, analyses), False
        frequencies: dict[Function, dict[Block, float]] = {}
        while sites:
            site = sites.popleft()
            if not _has_body(site.call):
                continue
            callee = cast(Function, site.call.callee)
            verdict = self._judge(site, component, advisor)
            _report(self, site.call, verdict)
            if not verdict.inlines:
                continue
            changed = True
            for new, old in splice(site.call, self.options.noalias_scopes).items():
                if _has_body(new):
                    if callee not in frequencies:
                        frequencies[callee] = _frequencies(callee, analyses)
                    goes_round = advisor.facts.in_one_cycle(callee, cast(Function, new.callee))
                    frequency = site.frequency * frequencies[callee][old.block]
                    sites.append(_Site(new, frequency, site.history | {callee}, site.multiplier << goes_round))
            if callee in component:
                _empty_if_dead(callee)
        return changed

    def _judge(self, site: _Site, component: SCC, advisor: Advisor) -> Verdict:
        call, callee = site.call, cast(Function, site.call.callee)
        if callee in site.history:
            return Verdict(False, "the call is recursive")
        is_mandatory = _is_mandatory(call)
        if not is_mandatory and (call.has_attribute("noinline") or call.has_attribute("optnone")):
            return Verdict(False, "it is marked noinline")
        is_finished = component.is_finished(callee)
        if not is_finished and callee not in component:
            # The component will be visited again. A copy made now could call what `_empty_if_dead` is about to empty.
            return Verdict(False, "the callee has yet to be optimised")
        if is_mandatory:
            return _mandatory_verdict(call)
        if obstacle := site_obstacle(call):
            return Verdict(False, obstacle)
        verdict = advisor.weigh(call, self.options.threshold, site.frequency, site.multiplier, is_finished)
        return Verdict(False, obstacle) if verdict.inlines and (obstacle := body_obstacle(call)) else verdict


class AlwaysInline(passmgr.ModulePass):
    """Inline the calls that are marked `alwaysinline`, and remove the callees that this leaves unused."""

    name = "always-inline"
    adds_effects = False
    required = True
    requires = (CallGraph,)

    def run(self, module: Module, analyses: passmgr.Analyses) -> None:
        """Callees come first, so each body is copied as it will stay."""
        inlined: dict[Function, None] = {}
        for caller in [each for part in analyses[CallGraph].components for each in part]:
            sites = deque(_Site(call) for call in _calls_in(caller))
            while sites:
                call, _, history, _ = sites.popleft()
                if _has_body(call) and _is_mandatory(call) and call.callee not in history:
                    callee, verdict = cast(Function, call.callee), _mandatory_verdict(call)
                    _report(self, call, verdict)
                    if verdict.inlines:
                        inlined[callee] = None
                        sites += [_Site(new, history=history | {callee}) for new in splice(call)]
        remove_if_unused([each for each in inlined if each.attributes.has("alwaysinline")])


def _calls_in(function: Function) -> list[CallBase]:
    blocks = function.reverse_postorder()
    return [each for block in blocks for each in block.instructions if isinstance(each, CallBase)]


def _has_body(call: CallBase) -> bool:
    callee = call.callee
    return isinstance(callee, Function) and not callee.is_declaration


def _is_mandatory(call: CallBase) -> bool:
    return call.has_attribute("alwaysinline") and not call.attributes.has("noinline")


def _mandatory_verdict(call: CallBase) -> Verdict:
    obstacle = inlining_obstacle(call)
    if obstacle is None and any(each.callee is call.callee for each in _calls_in(cast(Function, call.callee))):
        obstacle = "the callee is recursive"
    return Verdict(obstacle is None, obstacle or "it is marked alwaysinline")


def _empty_if_dead(function: Function) -> None:
    """Spare the rest of the stage a member of the component that nothing calls any more, and let go of its callees."""
    if function.is_local and function.comdat is None and not function.module.is_used(function):
        body = function.blocks
        function.add_block(before=function.entry).append(Unreachable())
        function.remove_blocks(body)


def _frequencies(function: Function, analyses: passmgr.Analyses) -> dict[Block, float]:
    if len(function.blocks) == 1:
        return {function.entry: 1.0}
    return block_frequencies(function, analyses.of(function)[Loops])


def _report(inliner: Inline | AlwaysInline, call: CallBase, verdict: Verdict) -> None:
    if verdict.inlines:
        inliner.count("calls inlined")
    if inliner.wants_remarks:
        done = "inlined" if verdict.inlines else "not inlined"
        text = f"{cast(Function, call.callee).text} {done} into {call.function.text}: {verdict.reason}"
        inliner.remark(text, call, "passed" if verdict.inlines else "missed")
