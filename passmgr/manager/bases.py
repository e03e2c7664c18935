"""The classes that passes and analyses derive from."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from threading import get_ident
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Protocol, TypeAlias, TypeVar

from passmgr.manager.errors import PipelineError
from passmgr.manager.options import NoOptions, build_options

if TYPE_CHECKING:
    from passmgr.analyses.callgraph import SCC
    from passmgr.analyses.loops import Loop
    from passmgr.ir import Block, Function, Instruction, Module, Value
    from passmgr.manager.cache import Analyses
    from passmgr.manager.events import Printed
    from passmgr.manager.manager import PipelineLike

Result = TypeVar("Result")
RemarkKind: TypeAlias = Literal["passed", "missed", "analysis"]
Requirement: TypeAlias = "type[Analysis[Any]] | str"

if TYPE_CHECKING:
    _Model_co = TypeVar("_Model_co", covariant=True)

    class _HasOptions(Protocol[_Model_co]):
        @property
        def Options(self) -> type[_Model_co]: ...

    class _TypedOptions:
        """Tells a type checker that `self.options` is an instance of the subclass's own `Options`."""

        def __get__(self, instance: _HasOptions[_Model_co], owner: object) -> _Model_co: ...


class Listener(Protocol):
    """Where the counts and remarks of a running pass go."""

    wants_remarks: bool

    def count(self, name: str, amount: int) -> None: ...

    def remark(self, text: str, at: Instruction | Block | None, kind: RemarkKind) -> None: ...

    def name_of(self, value: Value) -> str: ...

    def print(self, printed: Printed) -> None: ...

    def run_pipeline(self, pipeline: Any, functions: list[Function]) -> bool: ...


class _Nobody:
    wants_remarks = False

    def count(self, name: str, amount: int) -> None:
        pass

    def remark(self, text: str, at: Instruction | Block | None, kind: RemarkKind) -> None:
        pass

    def name_of(self, value: Value) -> str:
        return ""

    def print(self, printed: Printed) -> None:
        pass

    def run_pipeline(self, pipeline: Any, functions: list[Function]) -> bool:
        raise PipelineError("only a module pass that a PassManager is running can run a pipeline")


_NOBODY = _Nobody()


class Component:
    """What passes and analyses share: a name, requirements and options."""

    name: ClassVar[str]
    requires: ClassVar[tuple[Requirement, ...]] = ()
    """The analyses that `run` may ask for, by class or by name."""
    Options: ClassVar[type[Any]] = NoOptions

    if TYPE_CHECKING:
        options: ClassVar[_TypedOptions]

    def __init__(self, options: Any = None, /, **values: object) -> None:
        """Take an instance of `Options` as it is, or check keyword `values` against it."""
        if options is None:
            options = build_options(self.Options, values, getattr(self, "name", type(self).__name__))
        elif values or not isinstance(options, self.Options):
            raise TypeError(f"{type(self).__name__}() takes either an instance of its Options or keywords")
        vars(self)["options"] = options


class Pass(Component):
    """The base of `LoopPass`, `FunctionPass`, `CGSCCPass` and `ModulePass`."""

    required: ClassVar[bool] = False
    """Whether the pass is never skipped, not even on an `optnone` function. Right for checkers and printers."""
    raw_option: ClassVar[str | None] = None
    """The option that takes all the text in the angle brackets, as in `llvm<instcombine,licm>`."""
    adds_effects: ClassVar[bool] = True
    """Say False if the pass only optimises: no function comes to read, write, throw or loop where it did not before.

    Otherwise the manager looks at what the pass added, and withdraws the promises, such as `memory(none)`, that no
    longer hold. A subclass with a `run` of its own must say it again.
    """
    cacheable: ClassVar[bool] = False
    """Say True if the pass has no effect outside the IR, and depends on nothing but the IR, its options and its code.

    `--cache` may then reuse its results. It may count and remark. A subclass with a `run` of its own must say it again.
    """

    @property
    def _listener(self) -> Listener:
        """Managers in several threads may share one pass. A thread that the pass itself starts has no entry."""
        listeners = vars(self).get("_listeners") or {0: _NOBODY}
        found: Listener = listeners.get(get_ident()) or next(iter(listeners.copy().values()), _NOBODY)
        return found

    def _swap_listener(self, listener: Listener | None) -> Listener | None:
        listeners: dict[int, Listener] = vars(self).setdefault("_listeners", {})
        outer = listeners.pop(get_ident(), None)
        if listener is not None:
            listeners[get_ident()] = listener
        return outer

    @property
    def wants_remarks(self) -> bool:
        """Whether anyone listens to `remark`. Ask before building a costly text."""
        return self._listener.wants_remarks

    def count(self, name: str, amount: int = 1) -> None:
        """Add to a statistic of this pass, such as "branches threaded"."""
        if amount:
            self._listener.count(name, amount)

    def remark(self, text: str, at: Instruction | Block | None = None, kind: RemarkKind = "passed") -> None:
        """Tell the user what was done (`passed`), declined (`missed`) or found (`analysis`)."""
        if self._listener.wants_remarks:
            self._listener.remark(text, at, kind)

    def name_in_remarks(self, value: Value) -> str:
        """A value or a block as the diff beside a remark spells it, such as `%3`; "" if nobody listens."""
        return self._listener.name_of(value) if self._listener.wants_remarks else ""


class LoopPass(Pass):
    """A pass that runs on each loop, inner loops first, and changes only the function that holds it.

    The loop has a preheader, one latch and dedicated exits, and is in loop-closed SSA form. The pass need not leave it
    so, and may delete, clone and add loops without telling anyone.
    """

    parallel: ClassVar[bool] = True
    """Whether functions may be shared among processes. Say False if the pass keeps state from one to the next."""

    def run(self, loop: Loop, analyses: Analyses) -> None:
        """Work on `loop`, which is one of `analyses[Loops]`. `analyses` are those of its function."""
        raise NotImplementedError


class FunctionPass(Pass):
    """A pass that runs on each defined function, and changes only that one.

    It may also add declarations, globals and metadata to the module.
    """

    parallel: ClassVar[bool] = True
    """Whether functions may be shared among processes. Say False if the pass keeps state from one to the next."""

    def run(self, function: Function, analyses: Analyses) -> None:
        """Edit `function` in place."""
        raise NotImplementedError


class CGSCCPass(Pass):
    """A pass that runs on each strongly connected component of the call graph, callees before their callers.

    It may read any function, change the bodies and attributes of the component's own, and add to the module.
    """

    parallel: ClassVar[bool] = True
    """Say False if the pass keeps state from one component to the next, or changes functions outside the component."""

    def run(self, component: SCC, analyses: Analyses) -> None:
        """Work on the functions of `component`. `analyses.of(function)` has the analyses of any function."""
        raise NotImplementedError


class ModulePass(Pass):
    """A pass that sees the whole module, and may add, rename and remove functions and globals."""

    def run(self, module: Module, analyses: Analyses) -> None:
        """Edit `module` in place."""
        raise NotImplementedError

    def run_pipeline(self, pipeline: PipelineLike, functions: Function | Iterable[Function]) -> bool:
        """Run function and loop passes on a function, or on several, and say whether any changed.

        Each call is a stage, with module analyses computed afresh, so hand over many functions at once if you can.
        """
        return self._listener.run_pipeline(
            pipeline, list(functions) if isinstance(functions, Iterable) else [functions]
        )


class Level(enum.IntEnum):
    """What a pass works on. Each level holds those below it."""

    LOOP = 0
    FUNCTION = 1
    CGSCC = 2
    MODULE = 3

    @property
    def word(self) -> str:
        """Its name in pipelines."""
        return self.name.lower()

    @classmethod
    def of(cls, kind: type[Component]) -> Level:
        """The level of a pass or an analysis."""
        if issubclass(kind, FunctionPass | FunctionAnalysis):
            return cls.FUNCTION
        return cls.LOOP if issubclass(kind, LoopPass) else cls.CGSCC if issubclass(kind, CGSCCPass) else cls.MODULE


class Reads(enum.Flag):
    """The parts of a function that an analysis looks at. Its result is dropped when one of them changes."""

    NOTHING = 0
    CFG = 1
    INSTRUCTIONS = 2
    ALL = CFG | INSTRUCTIONS


class Analysis(Component, Generic[Result]):
    """The base of `FunctionAnalysis` and `ModuleAnalysis`."""

    reads: ClassVar[Reads] = Reads.ALL

    def format(self, result: Result) -> str:
        """The text that `print<name>` shows."""
        return str(result)

    def to_json(self, result: Result) -> Any:
        """What `--print-json` writes as the result."""
        return {"text": self.format(result)}

    def verify(self, result: Result) -> None:
        """Raise if `result` is not well formed. `--verify-analyses` calls this on each new or kept result."""

    def same(self, kept: Result, fresh: Result) -> bool:
        """Whether a result that a pass kept is as good as a fresh one, for `--verify-analyses`.

        By default they must be equal or print alike. Results that can be neither compared nor printed pass.
        """
        if kept == fresh:
            return True
        analysis, kind = type(self), type(kept)
        if analysis.format is not Analysis.format or analysis.to_json is not Analysis.to_json or _has(kind, "__str__"):
            return bool(self.to_json(kept) == self.to_json(fresh))
        return not _has(kind, "__eq__")


class FunctionAnalysis(Analysis[Result]):
    """Facts about one function, computed on first request and cached until something that they read changes."""

    def run(self, function: Function, analyses: Analyses) -> Result:
        """Compute the result, without editing the IR."""
        raise NotImplementedError


class ModuleAnalysis(Analysis[Result]):
    """Facts about the whole module. Function passes see them as they stood when their stage began."""

    def run(self, module: Module, analyses: Analyses) -> Result:
        """Compute the result, without editing the IR."""
        raise NotImplementedError


def show(pass_: Pass, printed: Printed) -> None:
    """Report text from a running pass as the output of `print<...>` is reported."""
    pass_._listener.print(printed)


def _has(kind: type, method: str) -> bool:
    return getattr(kind, method) is not getattr(object, method)
