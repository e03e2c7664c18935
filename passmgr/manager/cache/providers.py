"""Finds the analyses that passes require, with their options set."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from passmgr.manager.bases import Analysis, Component, ModuleAnalysis, Reads, Requirement
from passmgr.manager.errors import PipelineError, did_you_mean

MAX_REQUIREMENT_DEPTH = 64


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


class Providers:
    """Finds the analyses that a pipeline needs, and refuses a cycle or a missing one."""

    def __init__(self, known: Mapping[str, type[Analysis[Any]]], options: Mapping[str, Any]) -> None:
        self._known = known
        self._options = options
        self._found: dict[type[Analysis[Any]], Provider] = {}

    def declared_by(self, owner: Component | type[Component]) -> Declared:
        return self.declare(owner.requires, (owner.name,))

    def declare(self, requires: Iterable[Requirement], chain: tuple[str, ...]) -> Declared:
        """Resolve `requires`. `chain` names who asked, outermost first."""
        declared: Declared = {}
        for requirement in requires:
            provider = self._provider(requirement, chain)
            declared[type(provider.analysis)] = declared[provider.name] = provider
        return declared

    def _provider(self, requirement: Requirement, chain: tuple[str, ...]) -> Provider:
        kind = self._known.get(requirement) if isinstance(requirement, str) else requirement
        if kind is None:
            hint = did_you_mean(str(requirement), self._known)
            raise PipelineError(f"'{chain[-1]}' requires the analysis '{requirement}', which no plugin provides{hint}")
        if not (isinstance(kind, type) and issubclass(kind, Analysis) and hasattr(kind, "name")):
            raise PipelineError(f"'{chain[-1]}' requires {kind!r}, which is not an analysis with a name")
        if kind not in self._found:
            if kind.name in chain[1:]:
                cycle = (*chain[chain.index(kind.name, 1) :], kind.name)
                raise PipelineError(f"analyses require each other in a cycle: {' -> '.join(cycle)}")
            if len(chain) > MAX_REQUIREMENT_DEPTH:
                raise PipelineError(f"the requirements of '{chain[0]}' go more than {MAX_REQUIREMENT_DEPTH} deep")
            declared = self.declare(kind.requires, (*chain, kind.name))
            options = self._options.get(kind.name)
            self._found[kind] = Provider(kind(options) if isinstance(options, kind.Options) else kind(), declared)
        return self._found[kind]
