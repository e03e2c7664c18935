"""Takes the loops of one function through a `loop(...)` stage, inner loops first.

No pass says what it did to the loops. After each change they are put in canonical form again, at the least cost that
the change allows:

- If no edge changed, only the edited instructions are looked at.
- If the edit kept near its loop, the loops are updated on the spot.
- Otherwise they are found afresh, and matched with those from before: by the header or, since rotation moves that, by
  the other blocks. What matches nothing is new. A new loop goes through the stage too, but for the passes that made it,
  so that a pass that clones every loop comes to an end.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, cast

from passmgr.analyses.loop_updates import LoopRegion, same_loops
from passmgr.analyses.loops import Loop, LoopForest, Loops
from passmgr.ir import Block, DominatorTree, Function, Instruction, Names
from passmgr.ir.basics.spelling import spell_name
from passmgr.ir.internals import watching, watching_edges
from passmgr.manager.bases import FunctionPass
from passmgr.manager.cache import Analyses
from passmgr.manager.errors import AnalysisError
from passmgr.manager.pipelines.nodes import Stage, Task, tasks_in, unrolled
from passmgr.manager.plugins.registry import CORE
from passmgr.transforms.tools.loop_form import close_loop, close_values, form_obstacles, simplify_joins, simplify_loops

if TYPE_CHECKING:
    from passmgr.manager.execution.function_turn import FunctionTurn


def run_on_loops(turn: FunctionTurn, stage: Stage) -> None:
    """Run the passes of `stage` on each loop of the turn's function."""
    function, tasks = turn.function, tasks_in(stage.nodes)
    if function.attributes.has("optnone") and not any(task.pass_.required for task in tasks):
        for task in tasks:
            turn.run_pass(task)  # It is skipped, and the instruments hear why.
        return
    with watching(function) as touched, watching_edges(function) as rewired:
        _Walk(turn, stage, touched, rewired).run()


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


class _Run(NamedTuple):
    """The latest run of a pass, with its loop's own blocks and its region from before it."""

    visit: _Visit
    task: Task
    blocks: list[Block]
    region: LoopRegion


class _Walk:
    """`touched` collects the instructions that passes edit, and `rewired` the blocks whose edges they change."""

    def __init__(
        self, turn: FunctionTurn, stage: Stage, touched: dict[Instruction, None], rewired: dict[Block, None]
    ) -> None:
        self._turn = turn
        self._function = turn.function
        self._stage = stage
        self._touched = touched
        self._rewired = rewired
        self._declared = turn.session.providers.declare([Loops], "loop")
        self._visits: dict[Block, _Visit] = {}  # By header.
        self._pending: list[_Visit] = []  # The next loop is the last.
        self._last: _Run | None = None
        self._closed: set[Loop] = set()  # The nests that have been closed since the loops were last found.
        self._obstacles: dict[Loop, str] = {}
        self._revision = self._cfg_revision = -1

    def run(self) -> None:
        prepare = Task(_Prepare(self), "loop()", CORE, self._declared, is_implied=True)
        while (self._is_prepared() or self._turn.run_pass(prepare)) and self._pending:
            visit = self._pending[-1]
            task = next(visit.steps, None)
            if not isinstance(task, Task):
                self._pending.pop().is_done = True
            elif visit.loop in self._obstacles:
                self._turn.skip_loop(task, visit.loop, self._obstacles[visit.loop])
            elif task not in visit.makers:
                self._run_pass(task, visit)

    def _run_pass(self, task: Task, visit: _Visit) -> None:
        turn, loop = self._turn, visit.loop
        changes, blocks = turn.changes, self._function.blocks if turn.saves_each else ()
        assert loop.preheader is not None
        self._last = _Run(visit, task, loop.own_blocks, LoopRegion(loop, loop.preheader))
        if not turn.run_pass(task, loop):  # The function was put back, and has new blocks.
            twins = dict(zip(blocks, self._function.blocks, strict=True))
            self._visits, self._last = {twins[header]: each for header, each in self._visits.items()}, None
        visit.changes += turn.changes - changes

    def _is_prepared(self) -> bool:
        return self._revision == self._function.revision and all(v.nest in self._closed for v in self._pending[-1:])

    def prepare(self, analyses: Analyses) -> None:
        """Find the loops as they are now, and put the next in canonical form."""
        function, is_first = self._function, self._cfg_revision < 0
        if function.cfg_revision != self._cfg_revision and not (self._last and self._update(self._last)):
            simplify_loops(function, analyses[Loops])
            forest = analyses[Loops]
            self._match(forest)
            self._closed, self._obstacles = set(), form_obstacles(forest, function.blocks if len(forest) else ())
            self._touched.clear()
        if self._pending:
            self._close(self._pending[-1].nest, everything=is_first)
        self._touched.clear()
        self._rewired.clear()
        self._revision, self._cfg_revision = function.revision, function.cfg_revision

    def _update(self, last: _Run) -> bool:
        """Follow the last pass's edit without finding all the loops again, if that can be done."""
        session, function, region = self._turn.session, self._function, last.region
        if session.cache.holds(self._declared[Loops], function):
            return False  # The pass has had them found, and other analyses may rest on those.
        if not self._follow(last):
            return False
        simplify_joins(region.forest, region.joins)
        if self._rewired and not self._follow(last):
            return False
        self._obstacles.update(form_obstacles(region.forest, region.joins))
        # A block that has left a loop may use its values.
        self._touched.update(dict.fromkeys(each for block in region.blocks for each in block.instructions))
        session.cache.put(self._declared[Loops], function, region.forest)
        if session.checks.verify_analyses and not same_loops(
            region.forest, LoopForest(function, DominatorTree.of(function))
        ):
            raise AnalysisError("the loops were updated, but a fresh result differs")
        return True

    def _follow(self, last: _Run) -> bool:
        loop, header = last.region.loop, last.visit.loop.header
        if not last.region.update(self._rewired):
            return False
        self._rewired.clear()
        if loop is not None:
            del self._visits[header]
            if last.region.loop is None:
                self._pending.pop()
            else:
                self._visits[loop.header] = last.visit
        return True

    def _close(self, nest: Loop, everything: bool) -> None:
        """At first all the nests are closed at once, so that passes that change nothing cost no further look."""
        forest = nest.forest
        values: dict[Instruction, None] = {}
        for user in self._touched:
            if not user.is_erased:
                values[user] = None
                for operand in user.operands:
                    home = forest.innermost(operand.block) if isinstance(operand, Instruction) else None
                    if home is not None and user.block not in home:
                        values[cast(Instruction, operand)] = None
        unclosed = close_values(forest, list(values))
        for each in forest.outermost if everything else [nest]:
            if each not in self._closed:
                self._closed.add(each)
                unclosed |= close_loop(each)
        self._obstacles.update(dict.fromkeys(unclosed, "the loop defines a value for later use that no phi can take"))

    def _match(self, forest: LoopForest) -> None:
        visits, makers = self._visits, frozenset[Task]()
        if self._last is not None:
            visit, task, blocks, _ = self._last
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
    cacheable = True

    def __init__(self, walk: _Walk) -> None:
        super().__init__()
        self._walk = walk

    def run(self, function: Function, analyses: Analyses) -> None:
        self._walk.prepare(analyses)
