"""Turns forms back into IR."""

from __future__ import annotations

from passmgr.analyses import LinearForm, Loop, is_well_defined
from passmgr.ir import (
    Add,
    Builder,
    ConstantInt,
    GetElementPtr,
    Instruction,
    IntType,
    Phi,
    PointerType,
    PtrToInt,
    Value,
)
from passmgr_loops.evolution.algebra import Iteration, Operation, Product
from passmgr_loops.evolution.result import Evolution

_LONGEST_CHAIN = 64


class Emitter:
    """Builds code for the forms of an `Evolution` at one place, where their values must be at hand.

    The code has no flags and cannot trap. It builds each atom once.
    """

    def __init__(self, evolution: Evolution, builder: Builder) -> None:
        self._evolution = evolution
        self._atoms = evolution.algebra.atoms
        self._builder = builder
        self._built: dict[LinearForm, Value] = {}
        self._frozen: set[Value | Iteration] = set()

    def integer(self, form: LinearForm) -> Value:
        """An integer that equals the form."""
        if form not in self._built:
            # A step that is poison does not matter to a loop that takes no step. `step * (n - 1)` is multiplied out,
            # so the step must be frozen to one number in all the terms.
            if fresh := self._multiplied(form) - self._frozen:
                self._frozen |= fresh
                leaves = self._evolution.algebra.leaves
                self._built = {old: value for old, value in self._built.items() if fresh.isdisjoint(leaves(old))}
            self._built[form] = self._atom(form.atom, form.bits) if form.atom is not None else self._sum(form)
        return self._built[form]

    def pointer(self, form: LinearForm, base: Value) -> Value:
        """A pointer with the form's address that is derived from `base`; see `base_of`."""
        offset = form.plus(self._evolution.of(base), -1)
        return base if offset.is_zero else self._builder.offset(base, self.integer(offset))

    def cost(self, form: LinearForm) -> int:
        """About how many instructions the form takes. A true division counts as four."""
        total, pending = 0, [form]
        for each in pending:
            total += max(len(each.terms) + bool(each.constant) - 1, 0)
            for atom, factor in each.terms:
                symbol = self._atoms[atom]
                total += (abs(factor) != 1) + isinstance(symbol, Iteration)
                parts: list[LinearForm] = []
                if isinstance(symbol, Product):
                    total += len(symbol.factors) - 1
                    parts = [LinearForm.of_atom(part, each.bits) for part in symbol.factors]
                elif isinstance(symbol, Operation):
                    total += 4 if symbol.opcode == "udiv" and _shift_for(symbol.operands[1]) is None else 1
                    parts = list(symbol.operands)
                pending += [part for part in parts if part not in pending]
        return total

    def _multiplied(self, form: LinearForm) -> set[Value | Iteration]:
        """What the products in a form rest on."""
        found, pending = set[Value | Iteration](), [form]
        for each in pending:
            for atom, _ in each.terms:
                symbol = self._atoms[atom]
                if isinstance(symbol, Product) or (isinstance(symbol, Operation) and symbol.opcode == "mul"):
                    found.update(self._evolution.algebra.leaves(LinearForm.of_atom(atom, each.bits)))
                elif isinstance(symbol, Operation):
                    pending += [part for part in symbol.operands if part not in pending]
        return found

    def _sum(self, form: LinearForm) -> Value:
        builder, kind = self._builder, IntType(form.bits)
        total: Value | None = None
        rest = form.constant
        for atom, factor in sorted(form.terms, key=lambda term: term[1] < 0):
            part = self.integer(LinearForm.of_atom(atom, form.bits))
            size = abs(factor)
            if size > 1:
                part = (
                    builder.mul(part, ConstantInt(kind, size))
                    if size & (size - 1)
                    else builder.shl(part, size.bit_length() - 1)
                )
            if factor > 0:
                total = part if total is None else builder.add(total, part)
            elif total is None:
                total, rest = builder.sub(ConstantInt(kind, rest), part), 0
            else:
                total = builder.sub(total, part)
        if total is None:
            return ConstantInt(kind, rest)
        return builder.add(total, ConstantInt(kind, rest)) if rest else total

    def _atom(self, atom: int, bits: int) -> Value:
        symbol, builder, kind = self._atoms[atom], self._builder, IntType(bits)
        if isinstance(symbol, Iteration):
            return self._iteration(symbol.loop, kind)
        if isinstance(symbol, Product):
            first, *rest = (self.integer(LinearForm.of_atom(each, bits)) for each in symbol.factors)
            for factor in rest:
                first = builder.mul(first, factor)
            return first
        if not isinstance(symbol, Operation):
            value = builder.insert(PtrToInt(symbol, kind)) if type(symbol.type) is PointerType else symbol
            return builder.freeze(value) if symbol in self._frozen and not is_well_defined(value) else value
        opcode, operands = symbol.opcode, symbol.operands
        if len(operands) == 1:
            return builder.resize(self.integer(operands[0]), kind, opcode == "sext")
        if opcode == "mul":
            return builder.mul(self.integer(operands[0]), self.integer(operands[1]))
        left = self.integer(operands[0])
        if opcode == "first":
            return builder.intrinsic(f"llvm.umin.i{bits}", kind, left, self.defined(operands[1]))
        if opcode != "udiv":
            return builder.intrinsic(f"llvm.{opcode}.i{bits}", kind, left, self.integer(operands[1]))
        if (shift := _shift_for(operands[1])) is not None:
            return builder.lshr(left, shift)
        divisor = self.defined(operands[1])
        if operands[1].terms:
            divisor = builder.intrinsic(f"llvm.umax.i{bits}", kind, divisor, ConstantInt(kind, 1))
        return builder.udiv(left, divisor)

    def defined(self, form: LinearForm) -> Value:
        """The same as `integer`, but never poison, so that a branch may depend on it."""
        value = self.integer(form)
        return value if is_well_defined(value) else self._builder.freeze(value)

    def _iteration(self, loop: Loop, kind: IntType) -> Value:
        """Use a counter that the loop branches on, which therefore is not poison, or else add one."""
        evolution = self._evolution
        tested = {operand for test, _ in evolution.exits(loop).comparisons for operand in test.operands}
        for phi in loop.header.phis:
            counter = evolution.recurrence(phi, loop) if phi.type is kind else None
            is_plain = counter and not counter.start.terms and counter.step == LinearForm.of_constant(1, kind.bits)
            if counter and is_plain and loop.latch and phi.value_from(loop.latch) in tested:
                return self._builder.sub(phi, counter.start.constant) if counter.start.constant else phi
        phi = loop.header.prepend(Phi(kind, name="iteration"))
        for source in loop.header.predecessors:
            following = Add(phi, ConstantInt(kind, 1)).insert_before(source.terminator) if source in loop else None
            phi.set_incoming(source, following or ConstantInt(kind, 0))
        return phi


def base_of(pointer: Value, loop: Loop) -> Value | None:
    """The pointer from before a loop that one inside it is derived from, if there is just one."""
    for _ in range(_LONGEST_CHAIN):
        if not isinstance(pointer, Instruction) or pointer.block not in loop:
            return pointer
        if type(pointer) is Phi and pointer.block is loop.header and loop.preheader:
            pointer = pointer.value_from(loop.preheader)
        elif type(pointer) is GetElementPtr:
            pointer = pointer.pointer
        else:
            break
    return None


def _shift_for(divisor: LinearForm) -> int | None:
    number = divisor.number(signed=False)
    return None if divisor.terms or not number or number & (number - 1) else number.bit_length() - 1
