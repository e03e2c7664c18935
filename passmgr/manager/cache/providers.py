"""Finds the analyses that passes require, with their options set."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from passmgr.manager.bases import Analysis, Component, FunctionAnalysis, ModuleAnalysis, Reads, Requirement
from passmgr.manager.errors import PipelineError, did_you_mean

if TYPE_CHECKING:
    from passmgr.ir import Function
    from passmgr.manager.cache.results import Analyses

MAX_REQUIREMENT_DEPTH = 64

Finder = Callable[[str, type | None], Any]
"""Gives the analysis that a name means to a class, or None."""
_Chain = tuple[type[Analysis[Any]], ...]


class Provider:
    """An analysis with its options set and its requirements found."""

    def __init__(self, analysis: Analysis[Any], declared: Declared) -> None:
        self.analysis = analysis
        self.name = analysis.name
        self.declared = declared
        self.of_module = isinstance(analysis, ModuleAnalysis)
        self.reads: Reads = analysis.reads
        self.module_providers: list[Provider] = module_providers(declared)
        for required in declared.values():
            if not required.of_module:
                self.reads |= required.reads
        self.reads_instructions = Reads.INSTRUCTIONS in self.reads
        self.reads_cfg = Reads.CFG in self.reads


Declared = dict[Requirement, Provider]


def module_providers(declared: Declared) -> list[Provider]:
    """The module analyses among these requirements and theirs, each after those that it requires."""
    found: dict[Provider, None] = {}
    for provider in declared.values():
        found.update(dict.fromkeys(provider.module_providers))
        if provider.of_module:
            found[provider] = None
    return list(found)


class _Absent(FunctionAnalysis[None]):
    """Stands for an optional requirement, such as "invariants?", that no plugin provides."""

    name = "absent"
    reads = Reads.NOTHING

    def run(self, function: Function, analyses: Analyses) -> None:
        return None


class Providers:
    """Finds the analyses that a pipeline needs, and refuses a cycle or a missing one."""

    def __init__(self, known: Collection[str], find: Finder, options: Mapping[type[Analysis[Any]], Any]) -> None:
        self._known = known
        self._find = find
        self._options = options
        self._found: dict[type[Analysis[Any]], Provider] = {}

    def declared_by(self, owner: Component) -> Declared:
        """The providers of what a pass requires."""
        return self.declare(owner.requires, owner.name, type(owner))

    def declare(
        self, requires: Iterable[Requirement], owner: str, asker: type | None = None, chain: _Chain = ()
    ) -> Declared:
        """Resolve `requires` for `asker`, whose name is `owner`. `chain` has the analyses that led to it."""
        declared: Declared = {}
        for requirement in requires:
            kind = self._find(requirement.removesuffix("?"), asker) if isinstance(requirement, str) else requirement
            if kind is None and str(requirement).endswith("?"):
                kind = _Absent
            if kind is None:
                hint = did_you_mean(str(requirement), self._known)
                raise PipelineError(f"'{owner}' requires the analysis '{requirement}', which no plugin provides{hint}")
            if not (isinstance(kind, type) and issubclass(kind, Analysis) and hasattr(kind, "name")):
                raise PipelineError(f"'{owner}' requires {kind!r}, which is not an analysis with a name")
            declared[kind] = declared[requirement] = provider = self._provider(kind, chain)
            declared.setdefault(provider.name, provider)
        return declared

    def _provider(self, kind: type[Analysis[Any]], chain: _Chain) -> Provider:
        if kind not in self._found:
            if kind in chain:
                cycle = " -> ".join(each.name for each in (*chain[chain.index(kind) :], kind))
                raise PipelineError(f"analyses require each other in a cycle: {cycle}")
            if len(chain) >= MAX_REQUIREMENT_DEPTH:
                raise PipelineError(f"the requirements of '{chain[0].name}' go more than {MAX_REQUIREMENT_DEPTH} deep")
            declared = self.declare(kind.requires, kind.name, kind, (*chain, kind))
            # Settings also reach a subclass that is not registered, and that keeps the name and the options.
            options = self._options.get(kind) or self._options.get(self._find(kind.name, kind))
            self._found[kind] = Provider(kind(options) if isinstance(options, kind.Options) else kind(), declared)
        return self._found[kind]
