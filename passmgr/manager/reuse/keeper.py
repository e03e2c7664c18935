"""Finds the entry that fits a piece of work, or does the work and stores one."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, cast

from passmgr.analyses.callgraph import callees_in
from passmgr.errors import Error
from passmgr.ir import Function
from passmgr.ir.basics.line_numbers import overlooking
from passmgr.ir.internals import ModuleCheckpoint, add_nodes, body_of, edit_count, header_of, install_body
from passmgr.ir.modules.reads import Reads, follow_line_numbers, recording
from passmgr.manager.bases import Level
from passmgr.manager.execution.outcomes import Outcome, Traces, Work
from passmgr.manager.execution.pass_state import PassState
from passmgr.manager.execution.session import Session
from passmgr.manager.execution.transport import FunctionText, is_defined
from passmgr.manager.execution.turns import perform
from passmgr.manager.pipelines.nodes import Stage, tasks_in
from passmgr.manager.reuse.descriptions import Labels, Scope, Shape, Uncacheable, digest_of
from passmgr.manager.reuse.entries import Declaration, Entry, Result, fit_entry, make_entry
from passmgr.manager.reuse.fingerprints import Code, providers_of
from passmgr.manager.reuse.questions import Bodies, Interview, Oracle
from passmgr.manager.reuse.shifts import describe_line_numbers, shifts_to
from passmgr.manager.reuse.store import Store


class CacheError(Error):
    """`--verify-cache` has found an entry that is wrong."""


class Match(NamedTuple):
    """An entry whose questions the module agreed with, when its `edit_count` was `edits`."""

    number: int
    entry: Entry
    interview: Interview
    shifts: dict[str, str]
    edits: int


class Hit(NamedTuple):
    """An entry that fits the module as it is now."""

    result: Result
    number: int


class _Key(NamedTuple):
    digest: bytes
    references: list[str]
    line_numbers: list[str]


class Keeper:
    """The cache, for one run in one process. `begin` and `end` stand round each stage."""

    def __init__(self, session: Session, folder: str, code: Code, verifies: bool) -> None:
        self.verifies = verifies
        """Whether work is done even if it is in the cache, and the two compared."""
        self.is_in_worker = False
        """A worker writes only once it knows that its results count."""
        self._session = session
        self._store = Store(Path(folder))
        self._code = code
        self._counts = session.report.reuse
        self._stage: Stage | None = None
        self._digests: dict[Stage, str] = {}

    def begin(self, stage: Stage) -> bool:
        """Get ready for a stage, and say whether it can be cached."""
        session, hooks = self._session, self._session.hooks
        try:
            if hooks.watch_passes or hooks.check_change or hooks.analysis_event:
                raise Uncacheable("an instrument watches each pass")
            if stage not in self._digests:
                settings = repr((session.checks, session.listener.wants_remarks))
                self._digests[stage] = digest_of(self._code.digest_of_stage(stage), settings)
        except Uncacheable as reason:
            self._counts[f"stages not cached: {reason}"] += 1
            return False
        self._stage = stage
        self._labels = Labels(session.module)
        self._bodies = Bodies(self._labels)
        self._providers = {each.name: each for each in providers_of(stage) if each.of_module}
        self._passes = PassState(tasks_in(stage.nodes))
        self._step_shapes: dict[Function, tuple[Shape, ...]] = {}
        self._missed: tuple[Work, _Key] | None = None
        session.cache.stepper = self._step
        follow_line_numbers(session.module, True)
        return True

    def end(self) -> None:
        """Store what the stage has left, if it is one that is cached."""
        if self._stage is not None:
            follow_line_numbers(self._session.module, False)
            self.write()
            self._stage = self._session.cache.stepper = None

    def write(self) -> None:
        """Store the entries that are held, and let go of the database."""
        if change := self._passes.change():
            self._counts[f"stages not cached: {change}"] = 1
            self._store.discard()
        self._store.write()
        self._store.close()
        if self._store.problem:
            warning = f"the cache in {self._store.folder} cannot be used: {self._store.problem}"
            self._session.report.warnings += [warning] * (warning not in self._session.report.warnings)

    def discard(self) -> None:
        """Store none of the entries that are held."""
        self._store.discard()

    @property
    def is_on(self) -> bool:
        """Whether a stage is running that is cached."""
        return self._stage is not None

    # Work that is in the cache

    def foresee(self, work: Work) -> Match | None:
        """An entry that is likely to fit the work when its turn comes."""
        return next(self._matches(work), None)

    def find(self, work: Work, foreseen: Match | None = None) -> Hit | None:
        """The entry that fits the work as the module is now."""
        is_unedited = foreseen and foreseen.edits == edit_count(self._session.module)
        is_steady = foreseen and is_unedited and foreseen.interview.still_agrees(foreseen.entry["questions"])
        for match in chain([foreseen] if foreseen and is_steady else [], self._matches(work)):
            with suppress(Uncacheable, LookupError, Error):
                if result := fit_entry(match.interview, match.entry, match.shifts):
                    return Hit(result, match.number)
        return None

    def _matches(self, work: Work) -> Iterator[Match]:
        try:
            key = self._key_of(work)
        except Uncacheable:
            return
        self._missed = work, key
        for number, entry in self._store.entries(key.digest):
            shifts = shifts_to(key.line_numbers, entry["line numbers"])
            if shifts is None:
                continue
            interview = self._interview(key, work.functions, work.finished, self._ask)
            try:
                agrees = interview.agrees(entry["questions"])
            except (Exception, SystemExit):  # If an analysis has failed, it does so again when a pass asks.
                continue
            if agrees:
                yield Match(number, entry, interview, shifts, edit_count(self._session.module))

    def replay(self, work: Work, hit: Hit) -> Callable[[], None]:
        """Add and say what the work did. The functions themselves change when the result is called."""
        session, result = self._session, hit.result
        self._counts["hits"] += 1
        self._store.touch(hit.number)
        for declaration in result.declarations:
            session.module.declare(*declaration)
        add_nodes(session.module, result.nodes)
        session.absorb(result.outcome.report)
        for said in result.said:
            session.listener.say(said)

        def install() -> None:
            for function, text in zip(work.functions, result.functions, strict=True):
                text.install(function, {}, session.checks.verify)
                session.unchecked.pop(function, None)

        return install

    def note_miss(self) -> None:
        """Count work that was not in the cache."""
        self._counts["misses"] += 1

    # Work that is not

    def perform(self, work: Work, expected: Hit | None = None) -> tuple[Outcome, Traces]:
        """Do the work, and hold an entry for it. If one is `expected` to fit, compare the two instead."""
        session, module = self._session, self._session.module
        missed, self._missed = self._missed, None
        self._store.pause()
        try:
            key = missed[1] if missed and missed[0] is work else self._key_of(work)
        except Uncacheable as reason:
            self._counts[f"not stored: {reason}"] += 1
            return perform(session, work)
        before = [(header_of(each), each.revision) for each in work.functions]
        unread = [each for each in work.functions if not body_of(each).is_parsed]
        inputs = {each: body_of(each).text for each in work.functions}
        mark, reads, said = ModuleCheckpoint(module), Reads(), list[Any]()
        session.cache.forget_functions()  # What was read to compute these is not on record.
        session.reads, session.listener.said = reads, said
        try:
            outcome, traces = perform(session, work)
        finally:
            session.reads = session.listener.said = None
        try:
            self._require_plain(work, outcome, traces, mark, reads)
            with overlooking():
                traces.texts = [
                    FunctionText.of(each, header, each.revision != revision)
                    for each, (header, revision) in zip(work.functions, before, strict=True)
                ]
            new = [Declaration(each.name, each.function_type, ()) for each in mark.added if isinstance(each, Function)]
            result = Result(outcome, traces.texts, said, new, mark.added_nodes)
            if expected is None:
                interview = self._interview(key, work.functions, work.finished, self._ask)
                outputs = [text for each in traces.texts for text in (each.header or "", each.body)]
                numbers = describe_line_numbers(key.line_numbers, inputs, outputs, reads)
                self._store.add(key.digest, make_entry(interview, reads, result) | {"line numbers": numbers})
        except Uncacheable as reason:
            self._counts[f"not stored: {reason}"] += 1
            if expected is not None:
                raise self._wrong(work.functions[0], f"result ({reason})") from None
            return outcome, traces
        if expected is not None:
            self._compare(work, expected.result, result)
        for function, text in zip(work.functions, traces.texts, strict=True):
            if not text.is_changed and function in unread:  # The next stage then has the key that it has after a hit.
                text._replace(header=None).install(function, {}, session.checks.verify, is_forced=True)
        if self._store.should_write and not self.is_in_worker:
            self.write()
        return outcome, traces

    def _require_plain(
        self, work: Work, outcome: Outcome, traces: Traces, mark: ModuleCheckpoint, reads: Reads
    ) -> None:
        if outcome.report.failures:
            raise Uncacheable("a pass failed")
        if outcome.effects:
            raise Uncacheable("a pass added effects")
        is_component = work.stage.level == Level.CGSCC
        if (traces.reaches_outside if is_component else mark.edited) or not all(map(is_defined, work.functions)):
            self.end()  # What is remembered of other functions may no longer hold.
            raise Uncacheable("a pass changed a global outside its own unit")
        if not all(isinstance(each, Function) and each.is_declaration for each in mark.added):
            raise Uncacheable("a pass added a variable or a definition")
        for read, revision in reads.items():
            other = read[1] if read[0] == "body" else None
            if other and not other.is_erased and other not in work.functions and other.revision != revision:
                raise Uncacheable("a pass changed a function outside its own unit")

    def _compare(self, work: Work, kept: Result, fresh: Result) -> None:
        self._counts["hits"] += 1

        def parts(result: Result) -> dict[str, object]:
            report = result.outcome.report
            return {
                "IR": (result.functions, result.nodes, [each[:2] for each in result.declarations]),
                "statistics": (report.changed, report.statistics, report.hits, report.misses, report.drops),
                "remarks or printed text": result.said,
                "callees": result.outcome.callees,
            }

        theirs = parts(kept)
        for what, ours in parts(fresh).items():
            if ours != theirs[what]:
                raise self._wrong(work.functions[0], what)

    def _wrong(self, function: Function, what: str) -> CacheError:
        return CacheError(
            f"the cache holds other {what} for {function.text} than the passes give now; one of them"
            " says `cacheable = True`, but depends on more than the IR and its options"
        )

    # What can be known of a body without parsing it

    def check_input(self) -> None:
        """`Session.check_input`, but a body that has passed before stays text, and the cache says what it calls."""
        session = self._session
        for function in session.module.definitions:
            if not body_of(function).is_parsed:
                with suppress(Uncacheable):
                    self._find_calls(function)
        session.check_input()

    def _find_calls(self, function: Function) -> None:
        session, symbols = self._session, self._labels.tables.symbols
        shapes = self._bodies.of(function)
        key = self._key(shapes, f"calls {shapes[0].line_numbers}")
        for number, slots in () if self.verifies else self._store.entries(key.digest):
            self._store.touch(number)
            found = [None if slot is None else symbols[key.references[slot]] for slot in slots]
            body_of(function).called = cast("list[Function | None]", found)
            session.unchecked.pop(function, None)
            return
        session.check_function(function)
        places = {reference: slot for slot, reference in enumerate(key.references)}
        called, body = callees_in(function), body_of(function)
        self._store.add(key.digest, [each and places[each.text] for each in called])
        if body.source is not None and body.has_text:  # So that all goes on just as it will after a hit.
            install_body(function, body.source, body.argument_names)
            body_of(function).called = called

    def _step(self, body: Function, label: str, compute: Callable[[Any], Any], consult: Callable[[Any], Any]) -> Any:
        """`Analyses.derive`."""
        module = self._session.module
        try:
            self._labels.refresh()
            if body not in self._step_shapes:
                self._step_shapes[body] = self._bodies.of(body)
            key = self._key(self._step_shapes[body], f"step {label}")
        except Uncacheable:
            return compute(consult)
        kept = None
        for number, entry in self._store.entries(key.digest):
            if shifts_to(key.line_numbers, entry["line numbers"]) is None:
                continue
            try:
                if self._interview(key, (), (), lambda _, __, given: consult(*given)).agrees(entry["questions"]):
                    self._store.touch(number)
                    kept = entry
                    break
            except (Uncacheable, LookupError):
                continue
        if kept is not None and not self.verifies:
            return kept["value"]
        reads, inputs = Reads(), {body: body_of(body).text}

        def noting(function: Function) -> Any:
            with recording(module, None):
                answer = reads["ask", "", "", (function,)] = consult(function)
            return answer

        with recording(module, reads):
            value = json.loads(json.dumps(compute(noting)))
        if kept is not None and kept["value"] != value:
            raise self._wrong(body, f"facts ({label})")
        if kept is None and not any(read[0] in ("add", "declare") for read in reads):
            try:
                questions = self._interview(key, (), (), self._ask).questions_for(reads, ())
                numbers = describe_line_numbers(key.line_numbers, inputs, (), reads)
                self._store.add(key.digest, {"questions": questions, "value": value, "line numbers": numbers})
            except Uncacheable as reason:
                self._counts[f"facts not stored: {reason}"] += 1
        return value

    # Keys

    def _key_of(self, work: Work) -> _Key:
        if work.without:
            raise Uncacheable("a pass of the stage made the function")
        self._labels.refresh()
        shapes = [shape for function in work.functions for shape in self._bodies.of(function)]
        seen = [each in work.seen for each in work.functions]
        # Only work that verifies its input has shown that the verifier cares nothing for its line numbers.
        is_unchecked = any(each.line_numbers for each in shapes) and all(map(self._awaits_verifier, work.functions))
        return self._key(tuple(shapes), f"{work.start} {work.stop} {work.may_return} {seen} {is_unchecked}")

    def _awaits_verifier(self, function: Function) -> bool:
        return function in self._session.unchecked and not body_of(function).is_verified

    def _key(self, shapes: tuple[Shape, ...], label: str) -> _Key:
        assert self._stage is not None
        description, references = self._labels.description(shapes)
        words = f"{self._digests[self._stage]} {self._labels.environment} {description} {label!a}"
        line_numbers = [number for shape in shapes for number in shape.line_numbers]
        return _Key(hashlib.sha256(words.encode()).digest()[:20], references, line_numbers)

    def _interview(
        self, key: _Key, unit: Sequence[Function], finished: Container[Function], oracle: Oracle
    ) -> Interview:
        return Interview(Scope(self._labels, key.references), self._bodies, unit, finished, oracle)

    def _ask(self, analysis: str, method: str, arguments: Sequence[Any]) -> object:
        return self._session.cache.answer(self._providers[analysis], method, arguments)
