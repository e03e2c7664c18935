"""The expressions of scalar evolution: the core's linear forms, over values and three more kinds of atom.

    {%start,+,4}<%loop>   is   %start + 4 * Iteration(loop)

So a recurrence needs no node of its own, and sums of recurrences come out in normal form. A pointer counts as its
address. Everything is modulo the width, and no form carries a flag.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from passmgr.analyses import IntRange, LinearForm, LinearForms, Loop
from passmgr.ir import Instruction, Value

_MOST_PRODUCTS = 12
_MOST_FACTORS = 4


@dataclass(frozen=True)
class Iteration:
    """How many times a loop has taken its back edge since it was entered."""

    loop: Loop
    bits: int


@dataclass(frozen=True)
class Product:
    """Several atoms multiplied, in the order of their numbers."""

    factors: tuple[int, ...]
    bits: int


@dataclass(frozen=True)
class Operation:
    """`zext`, `sext`, `trunc`, `udiv`, `umin`, `umax`, `smin` or `smax`, or a `mul` too large to multiply out.

    `first` is a `umin` whose second operand does not matter, and may be poison, if the first is zero.
    """

    opcode: str
    operands: tuple[LinearForm, ...]
    bits: int


Symbol: TypeAlias = Value | Iteration | Product | Operation


class Recurrence(NamedTuple):
    """`start` in a loop's first iteration, and `step` more in each that follows. The loop changes neither."""

    start: LinearForm
    step: LinearForm


constant = LinearForm.of_constant


class Algebra:
    """Makes and takes apart the forms of one function."""

    def __init__(self) -> None:
        self._forms: LinearForms[Symbol] = LinearForms()
        self.atoms = self._forms.atoms
        self._leaves: dict[int, tuple[Value | Iteration, ...]] = {}

    def atom(self, symbol: Symbol, bits: int) -> LinearForm:
        """The form that is just this."""
        form = self._forms.symbol(symbol, bits)
        number = form.terms[0][0]
        if number not in self._leaves:
            if isinstance(symbol, Product | Operation):
                parts = symbol.factors if isinstance(symbol, Product) else _atoms_in(symbol.operands)
                self._leaves[number] = tuple({leaf: None for part in parts for leaf in self._leaves[part]})
            else:
                self._leaves[number] = (symbol,)
        return form

    def symbol_of(self, form: LinearForm) -> Symbol | None:
        """What a form is, if it is one atom."""
        return None if form.atom is None else self.atoms[form.atom]

    def iteration(self, loop: Loop, bits: int) -> LinearForm:
        """The number of the loop's iteration, from zero."""
        return self.atom(Iteration(loop, bits), bits)

    def join(self, recurrence: Recurrence, loop: Loop) -> LinearForm:
        """The form of a recurrence."""
        return recurrence.start.plus(self.multiply(recurrence.step, self.iteration(loop, recurrence.step.bits)))

    def split(self, form: LinearForm, loop: Loop) -> Recurrence | None:
        """A form as a recurrence of a loop, if it is affine in it. The step of an invariant is zero."""
        bits, step, fixed = form.bits, constant(0, form.bits), []
        for atom, factor in form.terms:
            if self._is_fixed(atom, loop):
                fixed.append((atom, factor))
                continue
            factors = self._factors(atom)
            varying = [each for each in factors if not self._is_fixed(each, loop)]
            if len(varying) > 1 or self.atoms[varying[0]] != Iteration(loop, bits):
                return None
            step = step.plus(self._product([each for each in factors if each != varying[0]], bits), factor)
        return Recurrence(LinearForm(tuple(fixed), form.constant, bits), step)

    def is_invariant(self, form: LinearForm, loop: Loop) -> bool:
        """Whether a form is the same in all iterations of a loop."""
        return all(self._is_fixed(atom, loop) for atom, _ in form.terms)

    def leaves(self, form: LinearForm) -> list[Value | Iteration]:
        """The values and iteration numbers that a form rests on."""
        return [leaf for atom, _ in form.terms for leaf in self._leaves[atom]]

    def multiply(self, left: LinearForm, right: LinearForm) -> LinearForm:
        """The product of two forms."""
        if not left.terms or not right.terms:
            return right.times(left.constant) if not left.terms else left.times(right.constant)
        bits = left.bits
        pairs = [(a * b, [*self._factors(x), *self._factors(y)]) for x, a in left.terms for y, b in right.terms]
        if len(pairs) > _MOST_PRODUCTS or any(len(factors) > _MOST_FACTORS for _, factors in pairs):
            return self.atom(Operation("mul", (left, right), bits), bits)
        products = [(weight, self._product(factors, bits)) for weight, factors in pairs]
        total = LinearForm.sum(bits, (left.constant, right), (right.constant, left), *products)
        return total.shifted(-left.constant * right.constant)

    def operation(self, opcode: str, left: LinearForm, right: LinearForm) -> LinearForm:
        """A division, a minimum or a maximum, worked out if that is plain."""
        bits = left.bits
        if opcode == "udiv" and right == constant(1, bits):
            return left
        if opcode != "udiv" and left == right:
            return left
        if not left.terms and not right.terms and not (opcode == "udiv" and right.is_zero):
            numbers = [IntRange.single(bits, each.number(signed=False)) for each in (left, right)]
            if opcode == "udiv":
                return constant(numbers[0].umin // numbers[1].umin, bits)
            return constant(numbers[0].binary("umin" if opcode == "first" else opcode, numbers[1]).umin, bits)
        return self.atom(Operation(opcode, (left, right), bits), bits)

    def resize(self, form: LinearForm, bits: int, signed: bool = False) -> LinearForm:
        """A form at another width. An extension is not pushed into a sum, which may wrap."""
        if bits <= form.bits:
            return self._truncate(form, bits)
        if not form.terms:
            return constant(form.number(signed), bits)
        inner = self.symbol_of(form)
        if isinstance(inner, Operation) and (inner.opcode == "zext" or (inner.opcode == "sext" and signed)):
            return self.atom(Operation(inner.opcode, inner.operands, bits), bits)
        return self.atom(Operation("sext" if signed else "zext", (form,), bits), bits)

    def _truncate(self, form: LinearForm, bits: int) -> LinearForm:
        if bits == form.bits:
            return form
        parts = [(factor, self._truncate_atom(atom, form.bits, bits)) for atom, factor in form.terms]
        return LinearForm.sum(bits, *parts).shifted(form.constant)

    def _truncate_atom(self, atom: int, old: int, bits: int) -> LinearForm:
        symbol = self.atoms[atom]
        if isinstance(symbol, Iteration):
            return self.iteration(symbol.loop, bits)
        if isinstance(symbol, Product):
            product = constant(1, bits)
            for factor in symbol.factors:
                product = self.multiply(product, self._truncate_atom(factor, old, bits))
            return product
        if isinstance(symbol, Operation) and symbol.opcode in ("zext", "sext", "trunc"):
            return self.resize(symbol.operands[0], bits, symbol.opcode == "sext")
        return self.atom(Operation("trunc", (LinearForm.of_atom(atom, old),), bits), bits)

    def _factors(self, atom: int) -> tuple[int, ...]:
        symbol = self.atoms[atom]
        return symbol.factors if isinstance(symbol, Product) else (atom,)

    def _product(self, factors: list[int], bits: int) -> LinearForm:
        if len(factors) > 1:
            return self.atom(Product(tuple(sorted(factors)), bits), bits)
        return LinearForm.of_atom(factors[0], bits) if factors else constant(1, bits)

    def _is_fixed(self, atom: int, loop: Loop) -> bool:
        for leaf in self._leaves[atom]:
            if isinstance(leaf, Iteration):
                if leaf.loop.header in loop:
                    return False
            elif isinstance(leaf, Instruction) and leaf.block in loop:
                return False
        return True


def _atoms_in(forms: tuple[LinearForm, ...]) -> tuple[int, ...]:
    return tuple(atom for form in forms for atom, _ in form.terms)
