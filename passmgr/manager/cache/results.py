"""The analysis cache.

A result is stamped with the revision of what it reads, directly or through a requirement, and the stamp is compared
at each request. So no pass has to say what it broke, and a result is never stale, even in the middle of a pass.
"""

from __future__ import annotations

from collections.abc import Callable, Container
from operator import attrgetter
from time import perf_counter
from typing import TYPE_CHECKING, Any, Literal, overload

from passmgr.ir.internals import edit_count
from passmgr.manager.bases import Analysis, Reads, Requirement, Result
from passmgr.manager.cache.providers import Declared, Provider
from passmgr.manager.errors import AnalysisError
from passmgr.manager.events import AnalysisEvent, Report

if TYPE_CHECKING:
    from passmgr.ir import Function, Module


class Analyses:
    """The analyses that a pass or an analysis declared in `requires`: `analyses[Dominators]`."""

    __slots__ = ("_cache", "_declared", "_function", "_owner", "_roams")

    def __init__(
        self, cache: Cache, owner: str, declared: Declared, function: Function | None, roams: bool = False
    ) -> None:
        self._cache = cache
        self._owner = owner
        self._declared = declared
        self._function = function
        self._roams = roams or function is None

    @overload
    def __getitem__(self, analysis: type[Analysis[Result]]) -> Result: ...

    @overload
    def __getitem__(self, analysis: str) -> Any: ...

    def __getitem__(self, analysis: Requirement) -> Any:
        """The result for the IR as it is now, computed only if the cached one no longer holds."""
        provider = self._declared.get(analysis)
        if provider is None:
            shown = repr(analysis) if isinstance(analysis, str) else getattr(analysis, "__name__", repr(analysis))
            raise AnalysisError(f"'{self._owner}' asked for {shown} without declaring it; add it to `requires`")
        if provider.of_module:
            return self._cache.result(provider, None)
        if self._function is None:
            raise AnalysisError(f"'{provider.name}' is about one function; ask with `analyses.of(function)[...]`")
        return self._cache.result(provider, self._function)

    def keep(self, *analyses: Requirement) -> None:
        """Say that these results hold for the IR as it is now: the edits so far spared them, or you updated them.

        Call it after the edits. `--verify-analyses` checks the claim.
        """
        for analysis in analyses:
            self._cache.keep(analysis, self._function)

    def of(self, function: Function) -> Analyses:
        """The analyses of `function`, for a module or cgscc pass, or a module analysis."""
        if not self._roams and function is not self._function:
            raise AnalysisError(f"'{self._owner}' works on one function; facts about others need a ModuleAnalysis")
        return Analyses(self._cache, self._owner, self._declared, function, self._roams)


class _Entry:
    __slots__ = ("cfg_revision", "module_edits", "module_revision", "result", "revision")

    result: Any
    revision: int
    cfg_revision: int
    module_edits: int
    module_revision: tuple[int, int] | None


class Cache:
    """The results for one module, during one run."""

    def __init__(
        self,
        module: Module,
        report: Report,
        *,
        verify: bool = False,
        listen: Callable[[AnalysisEvent], None] | None = None,
    ) -> None:
        self.module = module
        self.report = report
        self.listen = listen
        self.frozen = False
        """Whether a function stage is running, so that module results stand whatever is edited."""
        self.focus: Container[Function] = ()
        """The functions that the stage is working on."""
        self._verify = verify
        self._functions: tuple[int, tuple[Function, ...]] = -1, ()
        self._entries: dict[Function | None, dict[Provider, _Entry]] = {}

    def result(self, provider: Provider, function: Function | None) -> Any:
        entries = self._entries.get(function)
        if entries is None:
            entries = self._entries[function] = {}
        entry = entries.get(provider)
        if entry is not None:
            reason = self._why_stale(provider, entry, function)
            if reason is None:
                self._record("reused", provider, function)
                return entry.result
            del entries[provider]
            self._record("dropped", provider, function, reason)

        entry = _Entry()
        started = perf_counter()
        entry.result = self._compute(provider, function)
        seconds = perf_counter() - started
        self._stamp(provider, entry, function)
        entries[provider] = entry
        self._record("computed", provider, function, seconds=seconds)
        return entry.result

    def keep(self, analysis: Requirement, function: Function | None) -> None:
        for unit in dict.fromkeys((function, None)):
            for provider, entry in self._entries.get(unit, {}).items():
                if analysis in (type(provider.analysis), provider.name) and self._why_stale(provider, entry, unit):
                    if self._verify:
                        self._check_kept(provider, entry, unit)
                    self._stamp(provider, entry, unit)
                    self._record("kept", provider, unit)

    def holds(self, provider: Provider, function: Function) -> bool:
        """Whether there is a result that is good for the function as it is now."""
        entry = self._entries.get(function, {}).get(provider)
        return entry is not None and self._why_stale(provider, entry, function) is None

    def put(self, provider: Provider, function: Function, result: Any) -> None:
        """Take a result that the manager itself has brought up to date."""
        entry = self._entries.setdefault(function, {})[provider] = _Entry()
        entry.result = result
        self._stamp(provider, entry, function)
        self._record("kept", provider, function)

    def sweep(self, function: Function | None) -> None:
        """Drop what a pass made stale, so that a later pass cannot keep it by mistake. None sweeps the module."""
        for unit in list(self._entries) if function is None else (function,):
            entries = self._entries.get(unit, {})
            for provider, entry in list(entries.items()):
                if reason := self._why_stale(provider, entry, unit):
                    del entries[provider]
                    self._record("dropped", provider, unit, reason)

    def forget(self, function: Function) -> None:
        """Drop the results about one function."""
        self._entries.pop(function, None)

    def forget_functions(self) -> None:
        """Drop the results about functions."""
        self._entries = {None: self._entries.get(None, {})}

    def _compute(self, provider: Provider, function: Function | None) -> Any:
        analysis: Any = provider.analysis
        unit = self.module if function is None else function
        revision = unit.revision
        result = analysis.run(unit, Analyses(self, provider.name, provider.declared, function))
        if unit.revision != revision:
            raise AnalysisError(f"the analysis '{provider.name}' changed the IR")
        if self._verify:
            analysis.verify(result)
        return result

    def _check_kept(self, provider: Provider, entry: _Entry, function: Function | None) -> None:
        # A cache of its own, so that the fresh result rests on nothing that was kept, and counts stay as they are.
        scratch = Cache(self.module, Report())
        if self.frozen:
            scratch.frozen = True
            scratch._entries[None] = dict(self._entries.get(None, {}))
        if not provider.analysis.same(entry.result, scratch.result(provider, function)):
            raise AnalysisError(f"it kept '{provider.name}', but a fresh result differs")
        provider.analysis.verify(entry.result)

    def _stamp(self, provider: Provider, entry: _Entry, function: Function | None) -> None:
        if function is not None:
            entry.revision = function.revision
            entry.cfg_revision = function.cfg_revision
            entry.module_edits = edit_count(self.module)
        watches_module = not self.frozen and (function is None or provider.module_providers)
        entry.module_revision = self._module_revision(provider) if watches_module else None

    def _why_stale(self, provider: Provider, entry: _Entry, function: Function | None) -> str | None:
        if function is not None and entry.revision != function.revision:
            if provider.reads_cfg and entry.cfg_revision != function.cfg_revision:
                return _blame(provider, Reads.CFG, "the control-flow graph changed")
            if provider.reads_instructions:
                return _blame(provider, Reads.INSTRUCTIONS, "instructions changed")
        # What an instruction does depends on its callee's attributes.
        if function is not None and provider.reads_instructions and entry.module_edits != edit_count(self.module):
            return "a global changed"
        watches_module = not self.frozen and entry.module_revision is not None
        if watches_module and entry.module_revision != self._module_revision(provider):
            return "the module changed"
        return None

    def _module_revision(self, provider: Provider) -> tuple[int, int]:
        """Revisions only grow, so their sum changes whenever one does."""
        if self._functions[0] != self.module.revision:
            self._functions = self.module.revision, self.module.functions
        revision, functions = self._functions
        if provider.reads_instructions or provider.module_providers:
            return revision, sum(map(attrgetter("revision"), functions))
        return revision, sum(map(attrgetter("cfg_revision"), functions)) if provider.reads_cfg else 0

    def _record(
        self,
        kind: Literal["computed", "reused", "kept", "dropped"],
        provider: Provider,
        function: Function | None,
        reason: str = "",
        seconds: float = 0.0,
    ) -> None:
        if self.frozen and function is not None and function not in self.focus:
            # A module result that works on demand. What it has to do depends on which functions share a worker.
            return
        if kind == "reused":
            self.report.hits[provider.name] += 1
        elif kind == "computed":
            self.report.misses[provider.name] += 1
        elif kind == "dropped":
            self.report.drops[provider.name, reason] += 1
        if self.listen:
            name = None if function is None else function.name
            self.listen(AnalysisEvent(kind, provider.name, name, reason, seconds))


def _blame(provider: Provider, part: Reads, change: str) -> str:
    if part in provider.analysis.reads:
        return change
    through = next(other for other in provider.declared.values() if not other.of_module and part in other.reads)
    return f"{change}, and it requires {through.name}"
