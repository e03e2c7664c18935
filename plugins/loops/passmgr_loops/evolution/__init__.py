"""The analysis `scalar-evolution`: recurrences, trip counts and values on exit."""

from __future__ import annotations

from typing import Any, ClassVar

from passmgr import Analyses, FunctionAnalysis
from passmgr.analyses import LinearForm, Loop, Loops
from passmgr.ir import Function, Names
from passmgr_loops.evolution.algebra import Iteration, Operation, Product
from passmgr_loops.evolution.result import Evolution


class LoopRecurrences(FunctionAnalysis[Evolution]):
    """Scalar evolution without what `invariants` proves, so that `invariants` can use it."""

    name = "loop-recurrences"
    requires: ClassVar[tuple[Any, ...]] = (Loops,)

    def run(self, function: Function, analyses: Analyses) -> Evolution:
        """Make the result. It works nothing out until it is asked."""
        return Evolution(analyses[Loops])

    def format(self, result: Evolution) -> str:
        """Each loop's counts, with its recurrences beneath."""
        lines = []
        for loop in self.to_json(result)["loops"]:
            most = "" if loop["most_backedges"] is None else f", at most {loop['most_backedges']}"
            lines.append(f"loop {loop['header']}: backedge-taken count {loop['backedges'] or 'unknown'}{most}")
            for each in loop["recurrences"]:
                flags = "".join(f"<{flag}>" for flag in each["flags"])
                last = f", exits with {each['exit']}" if each["exit"] else ""
                lines.append(f"  {each['value']} = {{{each['start']},+,{each['step']}}}{flags}{last}")
        return "\n".join(lines) or "no loops"

    def to_json(self, result: Evolution) -> Any:
        """The same as data, with each form as text."""
        names = Names(result.forest.function)
        return {"loops": [_describe(result, loop, names) for loop in result.forest]}


class ScalarEvolution(LoopRecurrences):
    """How integers and pointers change from one iteration of a loop to the next, and how often each loop runs."""

    name = "scalar-evolution"
    requires: ClassVar[tuple[Any, ...]] = (Loops, "invariants?")

    def run(self, function: Function, analyses: Analyses) -> Evolution:
        """Make the result. It works nothing out until it is asked."""
        return Evolution(analyses[Loops], analyses["invariants?"] if analyses[Loops] else None)


def evolution_at(loop: Loop, analyses: Analyses) -> Evolution:
    """For a loop pass that requires `LoopRecurrences`. Passes share the answers until one changes the function."""
    shared = analyses[LoopRecurrences]
    return shared if shared.forest is loop.forest else Evolution(loop.forest)


def _describe(evolution: Evolution, loop: Loop, names: Names) -> dict[str, Any]:
    def text(form: LinearForm | None, signed: bool = True) -> str | None:
        return None if form is None else _spell(evolution, form, names) if form.terms else str(form.number(signed))

    count = evolution.count(loop)
    recurrences = [
        {
            "value": names[value],
            "start": text(counter.start),
            "step": text(counter.step),
            "flags": sorted(evolution.flags(value, loop), reverse=True),
            "exit": text(evolution.exit_value(value, loop)),
        }
        for block in loop.own_blocks
        for value in block.instructions
        if (counter := evolution.recurrence(value, loop)) and not counter.step.is_zero
    ]
    return {
        "header": names[loop.header],
        "backedges": text(count.exact, signed=False),
        "most_backedges": count.most,
        "recurrences": recurrences,
    }


def _spell(evolution: Evolution, form: LinearForm, names: Names) -> str:
    parts = []
    for atom, factor in sorted(form.terms, key=lambda term: term[1] < 0):
        symbol = evolution.algebra.atoms[atom]
        if isinstance(symbol, Iteration):
            word = f"iteration({names[symbol.loop.header]})"
        elif isinstance(symbol, Product):
            word = " * ".join(_spell(evolution, LinearForm.of_atom(each, form.bits), names) for each in symbol.factors)
        elif isinstance(symbol, Operation):
            opcode = "umin" if symbol.opcode == "first" else symbol.opcode
            word = f"{opcode}({', '.join(_spell(evolution, each, names) for each in symbol.operands)})"
        else:
            word = names[symbol]
        parts.append(f"{'-' if factor < 0 else '+'} {f'{abs(factor)} * ' * (abs(factor) != 1)}{word}")
    if not parts:
        return str(form.constant)
    if form.constant:
        parts.append(f"{'-' if form.constant < 0 else '+'} {abs(form.constant)}")
    whole = " ".join(parts)
    return whole[2:] if whole[0] == "+" else "-" + whole[2:]
