"""The table of rules.

A rule is a function of an instruction and a `Maker`. It gives what replaces the instruction; or the instruction itself,
if it has changed or erased that; or None, in which case it has built nothing. Rules are tried in turn.

Each has an example that it fires on, and a near miss, which is the example with one piece of text replaced. The tests
run both and prove the result. An example is instructions with `;` between them, and returns its last value. Its inputs
are those of `_INPUTS`.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from passmgr.ir import Call, Function, Value
from passmgr.transforms.peephole.maker import Maker

_Kinds: TypeAlias = type[Value] | tuple[type[Value], ...]
_Shape: TypeAlias = tuple[type, type, bool, str | None, bool, bool]
_Apply = TypeVar("_Apply", bound=Callable[[Any, Maker], Value | None])

_INPUTS = {"i1": "cd", "i8": "xyz", "i32": "uvw", "i64": "ij", "ptr": "pq", "double": "fg", "i8 noundef": "n"}
_LAYOUT = 'target datalayout = "e-p:64:64-i64:64-n8:16:32:64"'
_LAST = re.compile(r"(%\w+) = (?:(\wcmp)|(getelementptr)|.* to (.+)$|(?:select i1 \S+|[a-z ]+?) (i\d+|ptr|double) )")


@dataclass(frozen=True)
class Rule:
    """One rewrite, and what it is tried on."""

    name: str
    apply: Callable[[Any, Maker], Value | None]
    kinds: _Kinds
    first: _Kinds
    callees: tuple[str, ...]
    is_basic: bool
    takes_vectors: bool
    takes_constant: bool
    example: str
    near_miss: str

    @staticmethod
    def module_text(example: str) -> str:
        """A module whose function `@f` is an example or a near miss."""
        lines = [line.strip() for line in example.split(";")]
        outside = [line for line in lines if line.startswith(("@", "declare"))]
        body = [line for line in lines if line not in outside]
        if not body[-1].startswith("ret "):
            last = _LAST.match(body[-1])
            body.append(
                f"ret {'i1' if last[2] else 'ptr' if last[3] else last[4] or last[5]} {last[1]}" if last else "ret void"
            )
        result = body[-1].removeprefix("ret ").rsplit(" ", 1)[0]
        inputs = [
            f"{type} %{name}" for type, names in _INPUTS.items() for name in names if re.search(rf"%{name}\b", example)
        ]
        personality = " personality ptr @g" * ("landingpad" in example)
        return "\n".join(
            [_LAYOUT, *outside, f"define {result} @f({', '.join(inputs)}){personality} {{", "entry:", *body, "}", ""]
        )


class _Choices(dict[_Shape, tuple[Rule, ...]]):
    """The rules that are worth trying on an instruction, by its kind, the kind of its first operand, and so on."""

    def __missing__(self, shape: _Shape) -> tuple[Rule, ...]:
        kind, first, ends_in_number, callee, is_vector, is_thorough = shape
        found = self[shape] = tuple(
            each
            for each in RULES
            if issubclass(kind, each.kinds)
            and (callee in each.callees if each.callees else issubclass(first, each.first))
            and (each.takes_constant or not ends_in_number)
            and (is_thorough or each.is_basic)
            and (each.takes_vectors or not is_vector)
        )
        return found


RULES: list[Rule] = []
CHOICES = _Choices()
_CALLEES: set[str] = set()


def rule(
    kinds: _Kinds,
    first: _Kinds = Value,
    *,
    example: str,
    miss: tuple[str, str],
    callees: str = "",
    basic: bool = False,
    vectors: bool = False,
    constant: bool = True,
) -> Callable[[_Apply], _Apply]:
    """Add a rule for instructions of some `kinds` whose `first` operand is of some kinds, or for calls of `callees`.

    Plain `peephole` uses only the `basic` rules. Only a rule for `vectors` sees an instruction that gives one.
    Without `constant`, a rule does not see an instruction whose last operand is a plain number.
    """

    def add(apply: _Apply) -> _Apply:
        name, names = apply.__name__.replace("_", "-"), tuple(callees.split())
        RULES.append(Rule(name, apply, kinds, first, names, basic, vectors, constant, example, example.replace(*miss)))
        _CALLEES.update(names)
        CHOICES.clear()
        return apply

    return add


def callee_name(call: Call) -> str | None:
    """`llvm.` and the name of an intrinsic, or the name of a function from outside, if any rule is for that."""
    callee = call.operands[-1]
    if not isinstance(callee, Function):
        return None
    intrinsic = call.intrinsic
    name = f"llvm.{intrinsic}" if intrinsic else callee.name
    if name not in _CALLEES or callee.function_type is not call.function_type:
        return None
    if call.tail == "musttail" or call.details.bundles:
        return None
    return name if intrinsic or is_library_call(call, callee) else None


def is_library_call(call: Call, callee: Function) -> bool:
    """Whether the name of the callee may be taken to mean what the C library means by it."""
    promises = call.function.attributes
    if promises.has('"no-builtins"') or promises.has(f'"no-builtin-{callee.name}"') or call.convention:
        return False
    return callee.is_declaration and (call.attributes.has("builtin") or not call.has_attribute("nobuiltin"))
