"""Gives a counter the width of the addresses that it indexes, so that no iteration has to extend it.

    %i = phi i32 [ 0, ... ], [ %next, ... ]             %i = phi i64 [ 0, ... ], [ %next, ... ]
    %wide = sext i32 %i to i64                          %next = add nsw i64 %i, 1
    %next = add nsw i32 %i, 1

Each wide instruction is the extension of the narrow one wherever that is not poison; scalar evolution checks it. What
must stay narrow takes a `trunc` of the wide value.
"""

from __future__ import annotations

from passmgr import LoopPass
from passmgr.analyses import Loop
from passmgr.ir import BinaryOp, Builder, ConstantInt, ICmp, Instruction, IntType, Phi, SExt, Trunc, Value, ZExt
from passmgr.transforms import erase_dead
from passmgr_loops.body import ends_of, is_invariant
from passmgr_loops.evolution.result import Evolution

_MOST_MEMBERS = 64
_WIDEST = 64


def widen_counters(pass_: LoopPass, loop: Loop, evolution: Evolution) -> None:
    """Widen each counter for which that saves more extensions than it costs truncations."""
    for phi in loop.header.phis:
        if phi.is_erased or type(phi.type) is not IntType or phi.type.bits >= _WIDEST:
            continue
        extensions = _extensions_of(phi)
        counter = evolution.recurrence(phi, loop) if extensions else None
        if counter is None or counter.step.is_zero:
            continue
        widest = max(extensions, key=lambda each: (evolution.width(each), type(each) is SExt))
        assert isinstance(widest.type, IntType)
        for signed in (type(widest) is SExt, type(widest) is not SExt):
            plan = _Widening(phi, widest.type, signed, loop, evolution)
            if plan.pays():
                pass_.remark(f"widened a counter to {widest.type}", phi)
                pass_.count("counters widened")
                plan.apply()
                break


def _extensions_of(phi: Phi) -> list[Instruction]:
    found: list[Instruction] = [phi]
    for each in found:
        if len(found) < _MOST_MEMBERS and not isinstance(each, SExt | ZExt):
            found += [user for user in each.users if isinstance(user, SExt | ZExt) or _is_sum(user)]
    return [
        each
        for each in found
        if isinstance(each, SExt | ZExt) and type(each.type) is IntType and each.type.bits <= _WIDEST
    ]


def _is_sum(value: Value) -> bool:
    return isinstance(value, BinaryOp) and (value.opcode in ("add", "sub", "mul", "shl") or "disjoint" in value.flags)


class _Widening:
    """The plan for one counter."""

    def __init__(self, phi: Phi, wide: IntType, signed: bool, loop: Loop, evolution: Evolution) -> None:
        self._phi, self._wide, self._signed, self._loop, self._evolution = phi, wide, signed, loop, evolution
        self._members: dict[Value, Instruction] = {phi: phi}  # The narrow values that get wide twins, operands first.
        self._extensions: list[Instruction] = []
        self._comparisons: dict[Instruction, None] = {}
        self._twins: dict[tuple[Value, bool], Value] = {}
        self._constant_is_signed: dict[Instruction, bool] = {}

    def pays(self) -> bool:
        """Gather the members, and weigh the plan."""
        found: list[Instruction] = [self._phi]
        for member in found:
            for user in member.users:
                if isinstance(user, SExt | ZExt) and self._is_same_extension(member, type(user) is SExt, user):
                    self._extensions.append(user)
                elif isinstance(user, ICmp):
                    self._comparisons[user] = None
                elif user not in self._members and len(found) < _MOST_MEMBERS and self._can_widen(user):
                    self._members[user] = user
                    found.append(user)
        step = self._phi.value_from(ends_of(self._loop)[1])
        if step not in self._members:
            return False
        self._comparisons = dict.fromkeys(filter(self._can_compare, self._comparisons))
        served = {*self._extensions, self._phi}
        for member in reversed(found[1:]):  # A sum that leads to no extension had better stay narrow.
            if any(user in served for user in member.users):
                served.add(member)
            else:
                del self._members[member]
        self._comparisons = dict.fromkeys(filter(self._can_compare, self._comparisons))
        served.update(self._comparisons)
        truncated = [
            member
            for member in self._members.values()
            if any(user not in served and user.block in self._loop for user in member.users)
        ]
        return sum(each.block in self._loop for each in self._extensions) >= max(len(truncated), 1)

    def apply(self) -> None:
        """Build the wide twins, and move the users over."""
        (preheader, latch), phi = ends_of(self._loop), self._phi
        step = phi.value_from(latch)
        wide = Phi(self._wide, [(self._twin(phi.value_from(preheader)), preheader)], phi.name).insert_before(phi)
        self._twins[phi, self._signed] = wide
        for member in list(self._members.values())[1:]:
            assert isinstance(member, BinaryOp)
            signed = self._constant_is_signed[member]
            lhs, rhs = (self._twin(each, signed if type(each) is ConstantInt else None) for each in member.operands)
            flags = member.flags & {"disjoint"} if member.opcode == "or" else self._flags_for(signed)
            twin = type(member)(lhs, rhs, flags, member.name).insert_before(member)
            twin.set_metadata("dbg", member.get_metadata("dbg"))
            self._twins[member, self._signed] = twin
        wide.set_incoming(latch, self._twin(step))
        for extension in self._extensions:
            assert isinstance(extension.type, IntType)
            extension.replace_with(Builder.before(extension).resize(self._twin(extension.operands[0]), extension.type))
        for test in self._comparisons:
            assert isinstance(test, ICmp)
            signed = self._signed if test.predicate in ("eq", "ne") else test.predicate[0] == "s"
            sides = [self._twin(each, None if each in self._members else signed) for each in test.operands]
            test.replace_with(ICmp(test.predicate, sides[0], sides[1], name=test.name))
        truncations = []
        for member in self._members.values():
            builder = Builder.before(member)
            truncations.append(builder.insert(Trunc(self._twin(member), member.type, name=member.name)))
            for record in member.debug_users:  # The low bits of the wide value are the variable's.
                record.replace_operand(member, self._twin(member))
            member.replace_with(truncations[-1])
        erase_dead(truncations)

    def _flags_for(self, signed: bool) -> set[str]:
        """The exact result fits the narrow type, so the wide one cannot wrap as long as it has a bit to spare."""
        return {"nsw"} if self._signed or signed else {"nuw", "nsw"}

    def _twin(self, value: Value, signed: bool | None = None) -> Value:
        key = (value, self._signed if signed is None else signed)
        if key not in self._twins:
            if type(value) is ConstantInt:
                self._twins[key] = ConstantInt(self._wide, value.signed if key[1] else value.value)
            else:
                self._twins[key] = Builder.at_end(ends_of(self._loop)[0]).resize(value, self._wide, key[1])
        return self._twins[key]

    def _is_same_extension(self, member: Instruction, signed: bool, user: Instruction) -> bool:
        if self._evolution.width(user) > self._wide.bits:
            return False
        return signed == self._signed or "nneg" in user.flags or self._evolution.is_natural(member, self._loop)

    def _can_compare(self, test: Instruction) -> bool:
        assert isinstance(test, ICmp)
        members = [each for each in test.operands if each in self._members]
        if not members or not all(each in self._members or is_invariant(each, self._loop) for each in test.operands):
            return False
        is_same = test.predicate in ("eq", "ne") or (test.predicate[0] == "s") == self._signed
        return test.block in self._loop and (is_same or all(self._evolution.is_natural(x, self._loop) for x in members))

    def _can_widen(self, user: Instruction) -> bool:
        """Whether the same operation on the extended operands gives the extended result."""
        evolution, loop, bits = self._evolution, self._loop, self._wide.bits
        if not isinstance(user, BinaryOp) or not _is_sum(user) or user.block not in loop:
            return False
        if not all(each in self._members or is_invariant(each, loop) for each in user.operands):
            return False
        if "disjoint" in user.flags or ("nsw" if self._signed else "nuw") in user.flags:
            self._constant_is_signed[user] = self._signed and user.opcode != "shl"
            return user.opcode != "shl" or type(user.rhs) is ConstantInt
        if user.opcode not in ("add", "sub") or type(user.rhs) is not ConstantInt:
            return False
        self._constant_is_signed[user] = self._signed or user.rhs.signed < 0
        amount = user.rhs.signed if user.opcode == "add" else -user.rhs.signed
        before, after = (evolution.extended(each, bits, self._signed) for each in (user.lhs, user))
        return after == before.shifted(amount)
