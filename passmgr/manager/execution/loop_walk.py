"""Takes the loops of one function through a `loop(...)` stage, inner loops first.

No pass says what it did to the loops. After each change they are put in canonical form again, and matched with those
from before: by the header or, since rotation moves that, by the other blocks. What matches nothing is new. A new loop
goes through the stage too, but for the passes that made it, so that a pass that clones every loop comes to an end.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from passmgr.analyses.loops import Loop, LoopForest, Loops
from passmgr.ir import Block, Function, Instruction, Names
from passmgr.ir.basics.spelling import spell_name
from passmgr.ir.internals import watching
from passmgr.manager.bases import FunctionPass
from passmgr.manager.cache import Analyses
from passmgr.manager.pipelines.nodes import Stage, Task, tasks_in, unrolled
from passmgr.manager.plugins.registry import CORE
from passmgr.transforms.loop_form import close_loop, close_values, form_obstacles, simplify_loops

if TYPE_CHECKING:
    from passmgr.manager.execution.function_turn import FunctionTurn


def run_on_loops(turn: FunctionTurn, stage: Stage) -> None:
    """Run the passes of `stage` on each loop of the turn's function."""
    function, tasks = turn.function, tasks_in(stage.nodes)
    if function.attributes.has("optnone") and not any(task.pass_.required for task in tasks):
        for task in tasks:
            turn.run_pass(task)  # It is skipped, and the instruments hear why.
        return
    with watching(function) as touched:
        _Walk(turn, stage, touched).run()


def loop_name(loop: Loop, exactly: bool) -> str:
    """`loop %head`. The number of a header with no name takes a walk over the function, so is found only on request."""
    if loop.header.name:
        return f"loop %{spell_name(loop.header.name)}"
    return f"loop {Names(loop.header.function)[loop.header]}" if exactly else "a loop"


class _Visit:
    """How far one loop has come."""

    def __init__(self, loop: Loop, stage: Stage, makers: frozenset[Task]) -> None:
        self.loop = loop
        self.nest = loop  # The outermost loop that holds it.
        self.makers = makers
        self.changes = 0
        self.steps = unrolled(stage.nodes, lambda: self.changes)
        self.is_done = False


class _Walk:
    """While the graph stays as it is, keeping the form costs only a look at the instructions that were `touched`."""

    def __init__(self, turn: FunctionTurn, stage: Stage, touched: dict[Instruction, None]) -> None:
        self._turn = turn
        self._function = turn.function
        self._stage = stage
        self._touched = touched
        self._visits: dict[Block, _Visit] = {}  # By header.
        self._pending: list[_Visit] = []  # The next loop is the last.
        self._last: tuple[_Visit, Task, list[Block]] | None = None  # The latest run, and its loop's blocks before it.
        self._closed: set[Loop] = set()  # The nests that have been closed since the graph last changed.
        self._obstacles: dict[Loop, str] = {}
        self._revision = self._cfg_revision = -1

    def run(self) -> None:
        turn = self._turn
        prepare = Task(_Prepare(self), "loop()", CORE, turn.session.providers.declare([Loops], "loop"), is_implied=True)
        while (self._is_prepared() or turn.run_pass(prepare)) and self._pending:
            visit = self._pending[-1]
            task = next(visit.steps, None)
            if not isinstance(task, Task):
                self._pending.pop().is_done = True
            elif visit.loop in self._obstacles:
                turn.skip_loop(task, visit.loop, self._obstacles[visit.loop])
            elif task not in visit.makers:
                changes, blocks = turn.changes, self._function.blocks
                self._last = visit, task, visit.loop.own_blocks
                if not turn.run_pass(task, visit.loop):  # The function was put back, and has new blocks.
                    twins = dict(zip(blocks, self._function.blocks, strict=True))
                    self._visits, self._last = {twins[header]: each for header, each in self._visits.items()}, None
                visit.changes += turn.changes - changes

    def _is_prepared(self) -> bool:
        return self._revision == self._function.revision and all(v.nest in self._closed for v in self._pending[-1:])

    def prepare(self, analyses: Analyses) -> None:
        """Find the loops as they are now, and put the next in canonical form."""
        function, is_first = self._function, self._cfg_revision < 0
        if function.cfg_revision != self._cfg_revision:
            simplify_loops(function, analyses[Loops])
            self._match(analyses[Loops])
            self._cfg_revision, self._closed, self._obstacles = (
                function.cfg_revision,
                set(),
                form_obstacles(analyses[Loops]),
            )
            self._touched.clear()
        if self._pending:
            forest = self._pending[-1].loop.forest
            edited = (each for user in self._touched if not user.is_erased for each in (user, *user.operands))
            values = [each for each in dict.fromkeys(edited) if isinstance(each, Instruction) and not each.is_erased]
            unclosed = close_values(forest, values)
            for nest in forest.outermost if is_first else [self._pending[-1].nest]:
                if nest not in self._closed:
                    self._closed.add(nest)
                    unclosed |= close_loop(nest)
            self._obstacles.update(
                dict.fromkeys(unclosed, "the loop defines a value for later use that no phi can take")
            )
        self._touched.clear()
        self._revision = function.revision

    def _match(self, forest: LoopForest) -> None:
        visits, makers = self._visits, frozenset[Task]()
        if self._last is not None:
            visit, task, blocks = self._last
            makers = visit.makers | {task}
            if not forest.is_header(visit.loop.header):
                homes = filter(None, map(forest.innermost, blocks))
                if heir := next((loop for loop in homes if loop.header not in visits), None):
                    visits[heir.header] = visit
        self._visits = {loop.header: visits.get(loop.header) or _Visit(loop, self._stage, makers) for loop in forest}
        self._pending = []
        stack = list(forest.outermost)
        while stack:
            loop = stack.pop()
            stack += loop.children
            visit = self._visits[loop.header]
            visit.loop, visit.nest = loop, loop if loop.parent is None else self._visits[loop.parent.header].nest
            if not visit.is_done:
                self._pending.append(visit)


class _Prepare(FunctionPass):
    """The stage's own edits, as a pass, so that instruments see and check them like any other."""

    name = "loop"
    required = True
    adds_effects = False

    def __init__(self, walk: _Walk) -> None:
        super().__init__()
        self._walk = walk

    def run(self, function: Function, analyses: Analyses) -> None:
        self._walk.prepare(analyses)
