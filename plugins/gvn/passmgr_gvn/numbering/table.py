"""Gives each expression its number.

A number is a `Value` whose meaning never changes: a constant, an argument, an instruction that nothing is known of, or
an instruction whose operands are numbers. The last kind is a copy that stands in no block, unless the original has just
those operands. So the core's folding and implication rules work on numbers as they do on code.

A number means its expression with no flags. Each instruction in its class equals it or is less defined. A step is
*exact* if flags are all that can make it so; `x - x` is not, since it is poison when `x` is.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import TypeAlias, cast

from passmgr.analyses import LinearForm, constant_step
from passmgr.ir import (
    I1,
    TRUE,
    Add,
    And,
    Block,
    Call,
    Constant,
    ConstantExpr,
    ConstantInt,
    ExtractValue,
    FCmp,
    Function,
    GetElementPtr,
    ICmp,
    Instruction,
    IntType,
    Load,
    Mul,
    Or,
    Phi,
    Select,
    Shl,
    Sub,
    Value,
    Xor,
    ZExt,
)
from passmgr.ir.folding import invert_predicate, simplify, swap_predicate
from passmgr.ir.semantics import custom_intrinsic, propagates_poison
from passmgr_gvn.numbering.phis import Fork, PhiExpression
from passmgr_gvn.numbering.polynomials import MOST_TERMS, Monomials, size
from passmgr_gvn.promises import call_signature

Operands: TypeAlias = tuple[Value, ...]
Numbered: TypeAlias = tuple[Value, bool]  # A number, and whether the step to it is exact.
_Comparison: TypeAlias = tuple[str, Value, Value]
_Address: TypeAlias = tuple[Value, tuple[tuple[int, int], ...], int]  # A base, and the terms and constant of a sum.

_MOST_ARMS = 6
_NESTING = 3
_NEGATIVE = frozenset({"ne", "sgt", "sge", "ugt", "uge"})
_COMMUTATIVE_INTRINSICS = frozenset(
    {"smax", "smin", "umax", "umin", "sadd.sat", "uadd.sat", "fma", "fmuladd", "minnum", "maxnum", "minimum", "maximum"}
    | {f"{sign}{operation}.with.overflow" for sign in "su" for operation in ("add", "mul")}
)
_CHECKED = {f"{sign}{kind.opcode}.with.overflow": kind for sign in "su" for kind in (Add, Sub, Mul)}


class _Ranks(dict[Value, int]):
    def __missing__(self, constant: Value) -> int:
        return -1


class Table:
    """The numbers of one function, by normal form."""

    def __init__(self, function: Function) -> None:
        self.rank = _Ranks({argument: argument.index for argument in function.arguments})
        """Every number but the constants, in the order that they were made."""
        self.as_phi: dict[Value, PhiExpression] = {}
        self._layout = function.module.layout
        self._by_operands: dict[object, Numbered] = {}
        self._by_form: dict[object, Value] = {}
        self._monomials = Monomials()
        self._sums: dict[Value, LinearForm] = {}
        self._addresses: dict[Value, _Address] = {}
        self._bitwise: dict[Value, tuple[type, frozenset[Value], int]] = {}
        self._comparisons: dict[Value, _Comparison] = {}
        self._gate_homes: dict[Fork, Block | None] = {}  # None once a second block has the gate.
        self._undistributed: dict[Fork, list[tuple[Instruction, Operands, Value]]] = {}

    def unknown(self, instruction: Instruction) -> Value:
        """The number of a value that is equal only to itself."""
        self.rank.setdefault(instruction, len(self.rank))
        return instruction

    def read(self, instruction: Instruction, operands: Operands, memory: Hashable) -> Value:
        """The number of a load or a call, in some state of memory."""
        shape = call_signature(instruction) if isinstance(instruction, Call) else instruction.type
        key = (shape, operands, memory)
        number = self._by_form.get(key)
        if number is None:
            # No rule looks at the address of a load, so it needs no copy with numbers for operands.
            is_fit = type(instruction) is Load and instruction not in self.rank
            number = self._name(key, instruction if is_fit else self._stand_in(instruction, operands))
        return number

    def operation(self, instruction: Instruction, operands: Operands) -> Numbered:
        """The number of an instruction that only computes, were these its operands."""
        details = instruction.details
        shape = call_signature(instruction) if type(instruction) is Call else details.element_type or details.predicate
        key = (type(instruction), instruction.type, shape, details.indices, operands)
        found = self._by_operands.get(key)
        if found is None:
            found = self._by_operands[key] = self._evaluate(instruction, operands)
        return found

    def past_branches(self, instruction: Instruction, operands: Operands, gate: Fork) -> Numbered | None:
        """The phi that an operation comes to, at a place which the branches of a gate have led to.

        Their conditions are not poison there, so this holds even of an operation that can hide poison.
        """
        if not any(operand in self.as_phi and self.as_phi[operand].gate == gate for operand in operands):
            return None
        spread = self._spread(instruction, operands, gate, False, 0)
        return None if spread is None else self._number_of(spread)

    def phi(self, phi: Phi, expression: PhiExpression) -> Value:
        """The number of a phi that stands for this expression."""
        gate, key = expression.gate, expression.key()
        home = self._gate_homes.setdefault(gate, phi.block)
        if home is not None and home is not phi.block:
            self._gate_homes[gate] = None
            for instruction, operands, number in self._undistributed.pop(gate, ()):
                self._note_distributed(number, self._distribute(instruction, operands, gate, True))
        if isinstance(key, Value):
            return key
        found = self._by_form.get(key) or self._name(key, _copy(phi, {}) if phi in self.rank else phi)
        if len(expression.arms) <= _MOST_ARMS:
            self.as_phi.setdefault(found, expression)
        return found

    def sum_of(self, number: Value) -> LinearForm:
        """The polynomial that the number of an integer stands for."""
        if type(number) is ConstantInt:
            return LinearForm((), number.signed, number.type.bits)
        if isinstance(number, Constant):
            self.rank.setdefault(number, len(self.rank))
        return self._sums.get(number) or self._monomials.variable(number, cast(IntType, number.type).bits)

    def shifted(self, number: Value, amount: int) -> Value:
        """The number of an integer plus a constant."""
        addition = Add(number, ConstantInt(number.type, amount))
        addition.erase()
        return self.operation(addition, tuple(addition.operands))[0]

    def orient(self, condition: Value) -> tuple[Hashable, bool]:
        """One form for a condition and its negation, and whether this is the negation."""
        comparison = self._comparisons.get(condition)
        if comparison is not None and comparison[0] in _NEGATIVE:
            return self._order(invert_predicate(comparison[0]), *comparison[1:]), True
        if type(condition) is Xor and condition.operands[1] is TRUE:
            return condition.operands[0], True
        return comparison or condition, False

    def _evaluate(self, instruction: Instruction, operands: Operands) -> Numbered:
        if self.as_phi.keys().isdisjoint(operands):
            return self._reduce(instruction, operands, True) or (instruction, True)
        gates = [self.as_phi[operand].gate for operand in operands if operand in self.as_phi]
        gate = gates[0]
        found = self._reduce(instruction, operands, False)
        if found is not None:
            return found
        # New expressions for the arms are worth making only if something else is likely to meet them.
        spread = self._distribute(instruction, operands, gate, gates.count(gate) > 1 or not self._gate_homes[gate])
        if spread is not None and (found := self._number_of(spread)) is not None:
            return found
        found = self._reduce(instruction, operands, True) or (instruction, True)
        if spread is None and self._gate_homes[gate]:
            self._undistributed.setdefault(gate, []).append((instruction, operands, found[0]))
        if found[1]:
            self._note_distributed(found[0], spread)
        return found

    def _distribute(
        self, instruction: Instruction, operands: Operands, gate: Fork, create: bool, depth: int = _NESTING
    ) -> tuple[PhiExpression, bool] | None:
        spread = self._spread(instruction, operands, gate, create, depth)
        if spread is None or isinstance(spread[0].key(), Value):
            return spread
        # The gate may be a `select`, whose condition can be poison. Outside the operation that would poison the whole.
        gated = (index for index, each in enumerate(operands) if each in self.as_phi and self.as_phi[each].gate == gate)
        return spread if any(propagates_poison(instruction, index) for index in gated) else None

    def _spread(
        self, instruction: Instruction, operands: Operands, gate: Fork, create: bool, depth: int
    ) -> tuple[PhiExpression, bool] | None:
        """Move an operation into the arms of its phi operands, and a few levels into arms that are phis themselves."""
        phis = [phi if (phi := self.as_phi.get(operand)) and phi.gate == gate else None for operand in operands]
        exact, arms = len(phis) - phis.count(None) == 1, []
        for index in range(len(next(phi for phi in phis if phi).arms)):
            inner = tuple([phi.arms[index] if phi else each for phi, each in zip(phis, operands, strict=True)])
            found = self._reduce(instruction, inner, False)
            if found is None and depth:
                found = self._open_arm(instruction, inner, depth - 1)
            if found is None and create:
                found = self._reduce(instruction, inner, True)
            if found is None:
                return None
            arms.append(found[0])
            exact &= found[1]
        return PhiExpression(gate, tuple(arms)), exact

    def _open_arm(self, instruction: Instruction, operands: Operands, depth: int) -> Numbered | None:
        """The number of an operation on phis, if each of their arms has been through that operation already."""
        gate = next((self.as_phi[operand].gate for operand in operands if operand in self.as_phi), None)
        if gate is None or self._distribute(instruction, operands, gate, False, depth) is None:
            return None
        return self.operation(instruction, operands)

    def _number_of(self, spread: tuple[PhiExpression, bool]) -> Numbered | None:
        key = spread[0].key()
        number = key if isinstance(key, Value) else self._by_form.get(key)
        return None if number is None else (number, spread[1] and number is not key)

    def _note_distributed(self, number: Value, spread: tuple[PhiExpression, bool] | None) -> None:
        if spread is not None and spread[1]:
            self._by_form.setdefault(spread[0].key(), number)
            self.as_phi.setdefault(number, spread[0])

    def _reduce(self, instruction: Instruction, operands: Operands, create: bool) -> Numbered | None:
        """Fold, or else look the normal form up. With `create` there is always an answer."""
        kind, shape = type(instruction), instruction.type
        simpler = simplify(instruction, operands, trust_flags=False, use_undef=kind is not Select)
        if simpler is not None and (simpler in self.rank or isinstance(simpler, Constant)):
            varying = sum(type(operand) is not ConstantInt for operand in operands)
            return simpler, varying <= (not isinstance(simpler, Constant))
        if kind is GetElementPtr:
            return self._address(instruction, operands, create)
        if type(shape) is IntType:
            if kind is Add or kind is Sub or kind is Mul or kind is Shl:
                return self._arithmetic(instruction, kind, operands, create)
            if kind is Xor and operands[1] is TRUE and operands[0] in self._comparisons:
                predicate, lhs, rhs = self._comparisons[operands[0]]
                return self._compare(None, invert_predicate(predicate), lhs, rhs, create)
            if kind is And or kind is Or or kind is Xor:
                return self._logic(instruction, shape, operands, create)
            if kind is ICmp:
                return self._compare(instruction, instruction.details.predicate, operands[0], operands[1], create)
            if kind is Call and _is_left_shift(instruction) and _is_count(operands[1]):
                return self._arithmetic(instruction, Shl, operands, create)
            if kind is ExtractValue and instruction.details.indices == (0,) and type(operands[0]) is Call:
                checked = _CHECKED.get(operands[0].intrinsic or "")
                if checked is not None:
                    plain = checked(operands[0].operands[0], operands[0].operands[1])
                    plain.erase()
                    return self._reduce(plain, tuple(plain.operands), create)
        return self._look_up(self._plain_form(instruction, operands), instruction, operands, create)

    def _plain_form(self, instruction: Instruction, operands: Operands) -> Hashable:
        details = instruction.details
        if type(instruction) is Select:
            test, negated = self.orient(operands[0])
            return Fork(test, operands[:0:-1] if negated else operands[1:])
        if type(instruction) is Call:
            commutes = instruction.intrinsic in _COMMUTATIVE_INTRINSICS
            return call_signature(instruction), frozenset(operands[:2]) if commutes else operands[:2], operands[2:]
        if isinstance(instruction, (ICmp, FCmp)):
            return frozenset({(details.predicate, *operands), (swap_predicate(details.predicate), *operands[::-1])})
        if getattr(instruction, "is_commutative", False):
            return instruction.opcode, frozenset(operands)
        return instruction.opcode, instruction.type, details.element_type, details.indices, operands

    def _look_up(
        self, form: object, instruction: Instruction, operands: Operands, create: bool, exact: bool = True
    ) -> Numbered | None:
        number = self._by_form.get(form)
        if number is None and create:
            number = self._name(form, self._stand_in(instruction, operands))
        return None if number is None else (number, exact)

    def _name(self, form: object, number: Value) -> Value:
        self._by_form[form] = number
        self.rank[number] = len(self.rank)
        return number

    def _stand_in(self, instruction: Instruction, operands: Operands) -> Instruction:
        if operands == instruction.operands and instruction not in self.rank:
            return instruction
        return _copy(instruction, dict(zip(instruction.operands, operands, strict=True)))

    def _arithmetic(self, instruction: Instruction, kind: type, operands: Operands, create: bool) -> Numbered | None:
        shape, lhs, rhs = instruction.type, operands[0], operands[1]
        left, right = self.sum_of(lhs), self.sum_of(rhs)
        total = None
        if kind is Add or kind is Sub:
            total = left.plus(right, 1 if kind is Add else -1)
        elif kind is Mul:
            total = self._monomials.multiply(left, right)
        elif isinstance(rhs, ConstantInt) and _is_count(rhs):
            total = left.times(1 << rhs.value)
        if total is None or size(total) > MOST_TERMS:
            return self._look_up(self._plain_form(instruction, operands), instruction, operands, create)
        exact = self._monomials.keeps_each_once(total, left, right)
        if not total.terms:
            return ConstantInt(shape, total.constant), exact
        if (variable := self._monomials.as_variable(total)) is not None:
            return variable, exact
        found = self._look_up(total, instruction, operands, create, exact)
        if found is not None:
            self._sums.setdefault(found[0], total)
        return found

    def _address(self, gep: Instruction, operands: Operands, create: bool) -> Numbered | None:
        """A base pointer, whose provenance is kept, and a polynomial of bytes."""
        layout, indices = self._layout, operands[1:]
        model = gep if indices == gep.operands[1:] else self._stand_in(gep, operands)
        step = layout.gep_offset(model) if isinstance(model, GetElementPtr) else None
        bits = layout.index_bits(gep.type)
        root, terms, constant = self._addresses.get(operands[0]) or self._constant_address(operands[0], bits)
        if step is None:
            return self._look_up(self._plain_form(gep, operands), model, operands, create)
        half = 1 << (bits - 1)
        constant = (constant + step.constant + half) % (2 * half) - half
        exact = len(step.scaled) == len(indices) - [*map(type, indices)].count(ConstantInt)
        for index, scale in step.scaled:
            if index.type is not IntType(bits):
                return self._look_up(self._plain_form(gep, operands), model, operands, create)
            before, term = LinearForm(terms, constant, bits), self.sum_of(index)
            terms, constant, _ = total = before.plus(term, scale)
            exact &= self._monomials.keeps_each_once(total, before, term)
        if len(terms) + bool(constant) > MOST_TERMS:
            return self._look_up(self._plain_form(gep, operands), model, operands, create)
        if not terms and not constant:
            return root, exact
        address = root, terms, constant
        found = self._look_up(address, model, operands, create, exact)
        if found is not None:
            self._addresses.setdefault(found[0], address)
        return found

    def _constant_address(self, pointer: Value, bits: int) -> _Address:
        if type(pointer) is ConstantExpr and not pointer.flags:
            step = constant_step(pointer, self._layout)
            if step is not None:
                return pointer.operands[0], (), LinearForm.of_constant(step, bits).constant
        return pointer, (), 0

    def _logic(self, instruction: Instruction, shape: IntType, operands: Operands, create: bool) -> Numbered | None:
        """A set of terms and a constant."""
        kind = type(instruction)
        neutral = shape.mask if kind is And else 0
        parts = []
        for operand in operands:
            known = self._bitwise.get(operand)
            if type(operand) is ConstantInt:
                parts.append((frozenset[Value](), operand.value))
            else:
                parts.append(known[1:] if known and known[0] is kind else (frozenset((operand,)), neutral))
        (left, first), (right, second) = parts
        terms = left ^ right if kind is Xor else left | right
        bits = first ^ second if kind is Xor else first & second if kind is And else first | second
        exact = left.isdisjoint(right)
        if len(terms) > MOST_TERMS:
            return self._look_up(self._plain_form(instruction, operands), instruction, operands, create)
        if not terms or (kind is not Xor and bits == shape.mask ^ neutral):
            return ConstantInt(shape, bits), False
        if len(terms) == 1 and bits == neutral:
            return next(iter(terms)), exact
        found = self._look_up((kind, terms, bits), instruction, operands, create, exact)
        if found is not None:
            self._bitwise.setdefault(found[0], (kind, terms, bits))
        return found

    def _compare(
        self, compare: Instruction | None, predicate: str, lhs: Value, rhs: Value, create: bool
    ) -> Numbered | None:
        if predicate in ("eq", "ne") and type(lhs.type) is IntType:
            if lhs in self._sums or rhs in self._sums:
                difference = self.sum_of(lhs).plus(self.sum_of(rhs), -1)
                if not difference.terms:
                    return ConstantInt(I1, difference.is_zero == (predicate == "eq")), False
            if type(lhs) is ZExt and predicate == "eq" and rhs is ConstantInt(lhs.type, 0):
                inner = self._comparisons.get(lhs.operands[0])
                if inner is not None:
                    return self._compare(None, invert_predicate(inner[0]), inner[1], inner[2], create)
        form = self._order(predicate, lhs, rhs)
        number = self._by_form.get(form)
        if number is None and create:
            if compare is None or (lhs, rhs) != compare.operands or compare in self.rank:
                compare = ICmp(predicate, lhs, rhs)
                compare.erase()
            number = self._name(form, compare)
            self._comparisons[number] = form
        return None if number is None else (number, True)

    def _order(self, predicate: str, lhs: Value, rhs: Value) -> _Comparison:
        """The later operand comes first, and a comparison with a constant is strict."""
        if type(lhs) is ConstantInt or (type(rhs) is not ConstantInt and self.rank[lhs] < self.rank[rhs]):
            predicate, lhs, rhs = swap_predicate(predicate), rhs, lhs
        if type(rhs) is ConstantInt and predicate[1:] in ("le", "ge"):
            step = 1 if predicate[1] == "l" else -1
            bound = ConstantInt(rhs.type, rhs.value + step)
            if (bound.signed - rhs.signed if predicate[0] == "s" else bound.value - rhs.value) == step:
                return predicate[:2] + "t", lhs, bound
        return predicate, lhs, rhs


def _is_left_shift(call: Instruction) -> bool:
    custom = custom_intrinsic(call)
    return custom is not None and custom.operation == "shl"


def _is_count(count: Value) -> bool:
    return isinstance(count, ConstantInt) and count.value < count.type.bits


def _copy(instruction: Instruction, operands: dict[Value, Value]) -> Instruction:
    copy = instruction.clone(operands)
    copy.erase()  # It keeps its operands, but is no longer among their users.
    return copy
