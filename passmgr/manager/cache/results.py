"""The analysis cache.

A result is stamped with the revision of what it reads, directly or through a requirement, and the stamp is compared
at each request. So no pass has to say what it broke, and a result is never stale, even in the middle of a pass.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Sequence
from operator import attrgetter
from time import perf_counter
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeVar, cast, overload

from passmgr.ir import Global
from passmgr.ir.internals import edit_count
from passmgr.ir.modules.reads import current_reads, recording
from passmgr.manager.bases import Analysis, ModuleAnalysis, Reads, Requirement, Result
from passmgr.manager.cache.providers import Declared, Provider
from passmgr.manager.errors import AnalysisError
from passmgr.manager.events import AnalysisEvent, Report

if TYPE_CHECKING:
    from passmgr.ir import Function, Module

_T = TypeVar("_T")
_PLAIN = (str, int, bool, type(None))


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
        provider = self._declared.get(analysis) or self._refuse(analysis)
        if provider.of_module:
            if (reads := current_reads(self._cache.module)) is not None:
                reads["everything", f"all of '{provider.name}', and not through `analyses.consult`"] = None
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

    # For passes and analyses that are to be cached

    def consult(self, analysis: type[ModuleAnalysis[Result]]) -> Result:
        """The result of a module analysis, for calls of its methods. The cache then depends only on their answers.

        The arguments, given by position, are globals, numbers and strings. Each answer is plain data, and is the same
        whenever in the stage it is asked for.
        """
        provider = self._declared.get(analysis) or self._refuse(analysis)
        if not provider.of_module or current_reads(self._cache.module) is None:
            return self[analysis]
        return cast(Result, _Consulted(self._cache, provider, self._cache.result(provider, None)))

    def once(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """`compute()`, or what it gave when any function of this stage asked with an equal key.

        Unlike a table of your own, this tells the cache that each who asks has read what `compute` read.
        """
        return self._cache.once((self._owner, key), compute)

    def derive(
        self,
        body: Function,
        label: str,
        compute: Callable[[Callable[[Function], Any]], _T],
        facts_of: Callable[[Function], Any],
    ) -> _T:
        """For a module analysis: `compute(facts_of)`, which works out facts of one body from those of its callees.

        The cache keeps the result, which must be JSON, under the `label`, the body as it was when first given here,
        and the plain data that `facts_of` returned. If it has it, `facts_of` is still asked the same, in that order.
        """
        stepper = self._cache.stepper
        return (
            compute(facts_of)
            if stepper is None
            else cast(_T, stepper(body, f"{self._owner} {label}", compute, facts_of))
        )

    def is_finished(self, function: Function) -> bool:
        """Whether a function's header stays as it is for the rest of the stage. Only under `cgscc(...)` may it not."""
        cache = self._cache
        if cache.finished is None:
            return True
        if (reads := current_reads(cache.module)) is not None:
            reads["finished", function] = None
        return function in cache.finished

    def _refuse(self, analysis: Requirement) -> NoReturn:
        shown = repr(analysis) if isinstance(analysis, str) else getattr(analysis, "__name__", repr(analysis))
        raise AnalysisError(f"'{self._owner}' asked for {shown} without declaring it; add it to `requires`")


class _Consulted:
    """Stands for the result of a module analysis, and records each call of a method with its answer."""

    def __init__(self, cache: Cache, provider: Provider, result: object) -> None:
        self.__parts = cache, provider, result

    def __getattr__(self, name: str) -> Any:
        cache, provider, result = self.__parts
        found, module = getattr(result, name), cache.module

        def note(read: tuple[Any, ...], answer: object = None) -> None:
            if (reads := current_reads(module)) is not None:
                reads.setdefault(read, answer)

        def call(*arguments: object, **keywords: object) -> object:
            with recording(module, None):
                answer = found(*arguments, **keywords)
            if keywords or not all(isinstance(each, Global) or type(each) in _PLAIN for each in arguments):
                note(("everything", f"'{provider.name}', with a question that is not plain data"))
            else:
                note(("ask", provider.name, name, arguments), answer)
            return answer

        if not callable(found):
            note(("everything", f"the attribute `{name}` of '{provider.name}'"))
            return found
        vars(self)[name] = call
        return call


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
        self.finished: Container[Function] | None = None
        """Under `cgscc(...)`, the functions that the stage is done with."""
        self.stepper: Callable[..., object] | None = None
        """While results are being kept for other runs: what does the work of `Analyses.derive`."""
        self._shared: dict[Hashable, tuple[Any, dict[tuple[Any, ...], Any] | None]] = {}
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

    def answer(self, provider: Provider, method: str, arguments: Sequence[object]) -> object:
        """What a method of a frozen module result returns. This is not counted."""
        if method.startswith("_"):
            raise AnalysisError(f"'{method}' is private to '{provider.name}'")
        return getattr(self._entries[None][provider].result, method)(*arguments)

    def once(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        if not self.frozen:
            return compute()
        reads, known = current_reads(self.module), self._shared.get(key)
        if known is None or (reads is not None and known[1] is None):
            inner: dict[tuple[Any, ...], Any] | None = None if reads is None else {}
            with recording(self.module, inner):
                known = self._shared[key] = compute(), inner
        if reads is not None and known[1]:
            reads.update({read: answer for read, answer in known[1].items() if read not in reads})
        return cast(_T, known[0])

    def forget_shared(self) -> None:
        """Drop what `Analyses.once` holds."""
        self._shared = {}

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
