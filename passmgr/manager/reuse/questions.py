"""What a pass read, as questions that can be put to another module.

A question is a list: its kind, what it is about (mostly a slot), and a digest of the answer. Answers bring more
references into the scope, and later questions are about those. If another module gives each the same answer, all that
the pass saw is the same there but for its numbers, so the pass would do the same.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, TypeAlias

from passmgr.ir import Function, Global, GlobalAlias, GlobalVariable
from passmgr.ir.functions.names import Names
from passmgr.ir.internals import body_of, header_of
from passmgr.ir.modules.reads import Reads, users_beside
from passmgr.ir.text.global_text import format_header, format_variable
from passmgr.ir.text.printing import format_body
from passmgr.manager.reuse.descriptions import Labels, Scope, Shape, Uncacheable, cut, digest_of, is_renamed_freely
from passmgr.manager.reuse.shifts import take_out_line_numbers

Question: TypeAlias = list[Any]
Oracle: TypeAlias = Callable[[str, str, Sequence[Any]], object]
"""Given the name of a module analysis, a method of its result and the arguments, what that returns."""

_ABOUT_GLOBALS = ("body", "header", "name", "is used", "users", "finished")
_STEADY = frozenset({"node", "header", "spelling", "labelled", "named", "type", "ask", "finished"})
_MOST_DIGESTS = 4096
_digests: dict[str, str] = {}
_FACTS = ("path", "source_filename", "assembly")


class Bodies:
    """The shapes of functions. A text that many pieces of work read is cut once."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._bodies: dict[object, tuple[Shape, tuple[str, ...]]] = {}
        self._headers: dict[str, Shape] = {}

    def of(self, function: Function) -> tuple[Shape, Shape]:
        """The shapes of what stands between its braces, and of its header with the names of its arguments."""
        body = body_of(function)
        if body.addressed:
            raise Uncacheable("it holds the address of a block")
        state = body.source if body.has_text else (function, function.revision)
        if state not in self._bodies:
            arguments, text = body.argument_names, body.text
            if text is None and not function.is_declaration:
                names = Names(function)
                arguments, text = tuple([names[each] for each in function.arguments]), format_body(function, names)
            rest, numbers = take_out_line_numbers(text or "")
            shape = self._labels.shape(rest)
            self._bodies[state] = Shape(shape.digest, shape.references, numbers), arguments
        shape, arguments = self._bodies[state]
        header = self._beyond_label(function, arguments)
        if header not in self._headers:
            self._headers[header] = self._labels.shape(header)
        return shape, self._headers[header]

    def _beyond_label(self, function: Function, arguments: tuple[str, ...]) -> str:
        """What the label of a function leaves out of its header. A copy may have another header than its label says."""
        header, labelled = header_of(function), self._labels.tables.symbols.get(function.text)
        if labelled is None or header_of(labelled) != header:
            return format_header(function, arguments)
        constants = [f"{field} {each.type} {each.text}" for field, each in header.constants().items()]
        return ", ".join([function.text, *arguments, *constants, *[node for _, node in header.attachments]])


class Interview:
    """Puts the questions of one piece of work, which runs on `unit`, to the module."""

    def __init__(
        self, scope: Scope, bodies: Bodies, unit: Sequence[Function], finished: Container[Function], oracle: Oracle
    ) -> None:
        self.scope = scope
        self._labels = scope.labels
        self._symbols = scope.labels.tables.symbols
        self._bodies = bodies
        self._unit = frozenset(unit)
        self._finished = finished
        self._oracle = oracle
        self._added: Container[object] = ()

    def agrees(self, questions: Iterable[Question]) -> bool:
        """Whether the module gives each question the answer that it had. They are put in order, up to a wrong one."""
        return all(self._answer(kind, about) == answer for kind, about, answer in questions)

    def still_agrees(self, questions: Iterable[Question]) -> bool:
        """Whether answers that agreed are sure to do so still, if only bodies have changed and globals been added."""
        return all(
            (about in self._symbols) == bool(answer) if kind == "symbol" else kind in _STEADY
            for kind, about, answer in questions
        )

    def questions_for(self, reads: Reads, added: Container[object]) -> list[Question]:
        """The questions behind some reads, once the work is done. It has `added` some globals and nodes."""
        self._added = added
        questions: list[Question] = []
        pins: list[str] = []
        waiting = list(reads.items())
        while waiting:
            reached = len(waiting)
            waiting = [read for read in waiting if not self._add_question(*read, questions, pins)]
            if len(waiting) == reached:
                raise Uncacheable(f"a pass came by something in a way that was not recorded ({waiting[0][0][0]})")
        return questions + self.pins(pins)

    def pins(self, references: Iterable[str]) -> list[Question]:
        """Questions that hold only while these references are spelled as they are now."""
        slots = self.scope.slots
        return [["spelling", slots[each], each] for each in dict.fromkeys(references) if each in slots]

    def _add_question(self, read: tuple[Any, ...], answer: object, questions: list[Question], pins: list[str]) -> bool:
        """False if the read is about something that has no slot yet."""
        kind, slots = read[0], self.scope.slots
        about: Any = read[1] if len(read) > 1 else None
        if kind == "everything":
            raise Uncacheable(f"a pass read {about}")
        if kind in ("add", "declare", "text"):  # The first two are part of the result, and the last comes with a body.
            return True
        if kind in ("node", "whole node", "lines"):
            text = self._labels.tables.nodes.get(about, about)
            if kind != "node" or text is about:
                pins += filter(str.isdecimal, cut(text, is_node=True)[1])
            if kind == "lines" or text is about or self._labels.is_complete(about):
                return True
            if about not in slots:
                return about in self._added
            kind, about = "node", slots[about]
        elif kind in _ABOUT_GLOBALS:
            if about.is_erased or about in self._added or (about in self._unit and kind in ("body", "header")):
                return True  # A copy counts as a read when it is made.
            if kind == "name":
                pins += [about.text] * is_renamed_freely(about)
                return about.text in slots or not is_renamed_freely(about)
            if about.text not in slots:
                return False
            about = slots[about.text]
        elif kind == "ask":
            if any(isinstance(each, Global) and each.text not in slots for each in read[3]):
                return False
            arguments = [[slots[each.text]] if isinstance(each, Global) else each for each in read[3]]
            questions.append([kind, [about, read[2], arguments], _plain_digest(answer)])
            return True
        questions.append([kind, about, self._answer(kind, about)])
        return True

    def _answer(self, kind: str, about: Any) -> str:
        scope, labels = self.scope, self._labels
        if kind == "node":
            return scope.describe([labels.node_shape(scope.references[about])])
        if kind == "ask":
            analysis, method, arguments = about
            given = [self._global(each[0]) if isinstance(each, list) else each for each in arguments]
            return _plain_digest(self._oracle(analysis, method, given))
        if kind in _ABOUT_GLOBALS:
            return self._about_global(kind, self._global(about))
        if kind == "spelling":
            return scope.references[int(about)]
        if kind == "symbol":
            found = self._symbols.get(about)
            return "" if found is None or found in self._added else scope.describe_text(about)
        if kind == "labelled":
            return scope.describe_text(labels.labelled[about]) if about in labels.labelled else ""
        if kind == "named":
            return scope.describe_text(" ".join(labels.tables.named_metadata.get(about, ())))
        if kind == "type":
            return scope.describe_text(about)
        if kind in _FACTS:
            return digest_of(getattr(labels.module, kind))
        raise Uncacheable(f"a pass made a read of an unknown kind, {kind}")

    def _about_global(self, kind: str, item: Global) -> str:
        if kind == "body" and isinstance(item, Function):
            body, header = self._bodies.of(item)
            return " ".join([self.scope.describe((body, header)), *body.line_numbers])
        if kind == "header":
            return self.scope.describe_text(_header_text(item))
        if kind == "finished":
            return str(item in self._finished)
        outside = [each.text for each in users_beside(item, self._unit) if isinstance(each, Global)]
        if kind == "is used":
            return str(bool(set(outside) - {item.text}))
        return self.scope.describe_text(" ".join(outside))

    def _global(self, slot: int) -> Global:
        return self._symbols[self.scope.references[slot]]


def _header_text(item: Global) -> str:
    """All of a global but for a body."""
    if isinstance(item, Function):
        return format_header(item)
    assert isinstance(item, GlobalVariable | GlobalAlias)
    return format_variable(item)


def _plain_digest(answer: object) -> str:
    """Few answers differ, and to print one is much quicker than to check that it is plain."""
    shown = repr(answer)
    digest = _digests.get(shown)
    if digest is None:
        if len(_digests) > _MOST_DIGESTS:
            _digests.clear()
        digest = _digests[shown] = digest_of(plain_text(answer))
    return digest


def plain_text(value: object) -> str:
    """Text that is the same just for equal values. They must be made of numbers, strings and containers."""
    words, pending = [], [value]
    while pending:
        each = pending.pop()
        if each is None or isinstance(each, int | float | str | bytes):
            words.append(repr(each))
        elif isinstance(each, tuple | list | dict | set | frozenset) and len(words) < 1_000_000:
            words.append(f"{type(each).__name__}{len(each)}")
            is_set = isinstance(each, set | frozenset)
            pending += each.items() if isinstance(each, dict) else sorted(each, key=repr) if is_set else each
        else:
            raise Uncacheable(f"a {type(each).__name__} is not plain data")
    return " ".join(words)
