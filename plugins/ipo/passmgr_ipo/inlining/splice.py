"""Puts a copy of the callee's body in the place of a call.

What the constant arguments fold, and the blocks that they cut off, are never copied. What the call and the callee
promise of the arguments and the result is dropped, which is always sound; only `noalias` lives on, as scopes.
"""

from __future__ import annotations

from typing import TypeVar, cast

from passmgr import IRError
from passmgr.ir import (
    VOID,
    Alloca,
    Block,
    Br,
    Call,
    CallBase,
    Constant,
    DebugRecord,
    Function,
    Instruction,
    Invoke,
    Local,
    Phi,
    Poison,
    Ret,
    Value,
)
from passmgr_ipo.inlining import frame
from passmgr_ipo.inlining.legality import inlining_obstacle, merge_attributes, needs_personality
from passmgr_ipo.inlining.locations import InlinedLocations
from passmgr_ipo.inlining.scopes import renew_scopes, scope_noalias_parameters
from passmgr_ipo.inlining.unfolding import unfold
from passmgr_ipo.inlining.unwinding import forward_exceptions

_I = TypeVar("_I", bound=Instruction)
_MOST_CALLS_AFTER = 200


def inline_call(call: CallBase) -> list[CallBase]:
    """Replace a call or an invoke by the body of its callee, and return the calls that the copy holds.

    The callee stays as it is. If there is an `inlining_obstacle`, this raises `IRError` and changes nothing.
    """
    if obstacle := inlining_obstacle(call):
        raise IRError(f"cannot inline '{call}': {obstacle}")
    return list(splice(call))


def splice(call: CallBase, adds_scopes: bool = True) -> dict[CallBase, CallBase]:
    """Inline a call that has no obstacle. Return each new call, with the callee's own that it is a copy of."""
    return _Splice(call, adds_scopes).run()


class _Splice:
    def __init__(self, call: CallBase, adds_scopes: bool) -> None:
        self._call = call
        self._adds_scopes = adds_scopes
        self._caller = call.function
        self._callee = callee = cast(Function, call.callee)
        self._locations = InlinedLocations(call, callee)
        self._values: dict[Value, Value] = dict(zip(callee.arguments, call.arguments, strict=False))
        self._byval: list[Alloca] = []
        for parameter in callee.arguments:
            if (spelled := parameter.attributes.get("byval")) is not None:
                self._byval.append(frame.copy_byval(call, parameter, callee.module.parse_type(spelled)))
                self._values[parameter] = self._byval[-1]
        self._walk = unfold(callee, {old: new for old, new in self._values.items() if isinstance(new, Constant)})
        self._values.update(self._walk.constants)
        self._blocks = [block for block in callee.reverse_postorder() if block in self._walk.sources]
        self._copies: dict[Instruction, Instruction] = {}
        self._records: list[tuple[list[DebugRecord], Instruction]] = []
        self._slots: list[Alloca] = []
        self._returns: list[tuple[Value | None, Instruction]] = []  # Each value, and what stands for its `ret`.

    def run(self) -> dict[CallBase, CallBase]:
        call, caller = self._call, self._caller
        merge_attributes(caller, self._callee)
        if self._callee.personality and any(map(needs_personality, self._blocks)):
            caller.personality = self._callee.personality
        head, tail = call.block, None
        if type(call) is Call and self._is_straight():
            self._copy_straight(cast(Instruction, call.next))
        else:
            tail = self._split_off_tail()
            self._copy_blocks(tail)
        copies = list(self._copies.values())
        self._mend(copies)
        result = self._result(tail)
        if result is not None:
            call.replace_uses(Poison(call.type) if result is call else result)
        invokes = forward_exceptions(call, copies) if isinstance(call, Invoke) else {}
        if tail is not None:
            head.jump_to(cast(Block, self._values[self._callee.entry]))
        if not call.is_erased:
            call.erase()
        if tail is not None:
            head.successors[0].merge_into_predecessor()
            if tail.predecessor_count == 1:
                tail.merge_into_predecessor()
        return {
            cast(CallBase, invokes.get(new, new)): old for old, new in self._copies.items() if isinstance(old, CallBase)
        }

    # Copying

    def _is_straight(self) -> bool:
        """Whether the blocks that can run follow one another to a `ret`, so that the caller needs no new block."""
        *leading, last = self._blocks
        decided = self._walk.decided
        return type(last.terminator) is Ret and all(type(b.terminator) is Br or b in decided for b in leading)

    def _copy_straight(self, anchor: Instruction) -> None:
        records: list[DebugRecord] = []
        for block in self._blocks:
            for old in block.instructions:
                records += old.debug_records
                if type(old) is Phi:
                    self._values[old] = self._mapped(old.value_from(self._walk.sources[block][0]))
                elif type(old) is Ret:
                    self._returns.append((old.value and self._mapped(old.value), anchor))
                elif not old.is_terminator and (new := self._copy(old)):
                    new.insert_before(anchor)
                    if records:
                        self._records.append((records, new))
                        records = []
        self._records.append((records, anchor))

    def _split_off_tail(self) -> Block:
        """The block that the copy returns to."""
        call, head = self._call, self._call.block
        if isinstance(call, Invoke):
            return head.split_edge(call.normal)
        rest = head.instructions[head.instructions.index(call) + 1 :]
        for slot in [each for each in rest if type(each) is Alloca and each.is_static]:
            slot.insert_before(cast(Instruction, head.first))  # It is static only in the entry block.
        # To split a block takes the time of its tail, so one with many calls is cut into pieces once and for all.
        for cut in reversed([each for each in rest if type(each) is Call][_MOST_CALLS_AFTER::_MOST_CALLS_AFTER]):
            head.split_before(cut)
        return head.split_before(cast(Instruction, call.next))

    def _copy_blocks(self, tail: Block) -> None:
        values, walk = self._values, self._walk
        twins = {b: self._caller.add_block(b.name, before=tail) for b in self._callee.blocks if b in walk.sources}
        values.update(twins.items())
        phis: list[tuple[Phi, Phi]] = []
        for block in self._blocks:
            twin, sources = twins[block], walk.sources[block]
            records: list[DebugRecord] = []
            for old in block.instructions:
                records += old.debug_records
                new: Instruction | None = None
                if type(old) is Phi:
                    if len(sources) == 1:
                        values[old] = self._mapped(old.value_from(sources[0]))
                    elif old not in values:
                        values[old] = new = self._stand_in(old, Phi(old.type, name=old.name))
                        new.set_details(old.details)
                        phis.append((old, new))
                elif type(old) is Ret:
                    new = self._stand_in(old, Br(tail))
                    self._returns.append((old.value and self._mapped(old.value), new))
                elif old.is_terminator and block in walk.decided:
                    new = self._stand_in(old, Br(twins[walk.decided[block]]))
                else:
                    new = self._copy(old)
                if new is not None:
                    twin.append(new)
                    if records:
                        self._records.append((records, new))
                        records = []
        for old_phi, phi in phis:
            for source in walk.sources[old_phi.block]:
                phi.set_incoming(twins[source], self._mapped(old_phi.value_from(source)))

    def _copy(self, old: Instruction) -> Instruction | None:
        """The copy to put in place; None if there is none, or it has a place already."""
        if old in self._values and old.is_removable:
            return None
        new = self._copies[old] = old.clone(self._values)
        self._values.setdefault(old, new)
        if (
            type(new) is Alloca
            and old.block is self._blocks[0]
            and new.count is not None
            and "inalloca" not in new.flags
        ):
            self._slots.append(new.insert_after(self._slots[-1]) if self._slots else self._caller.entry.prepend(new))
            return None
        return new

    def _stand_in(self, old: Instruction, new: _I) -> _I:
        new.set_metadata("dbg", old.get_metadata("dbg"))
        self._copies[old] = new
        return new

    def _mapped(self, value: Value) -> Value:
        return self._values.get(value, value)

    # Mending

    def _mend(self, copies: list[Instruction]) -> None:
        call = self._call
        for new in copies:
            self._locations.restate(new)
            if isinstance(new, CallBase):
                self._mend_call(new)
        renew_scopes(call, self._copies)
        if self._adds_scopes:
            scope_noalias_parameters(call, self._callee, self._copies)
        if self._locations.keeps_records:
            self._copy_records()
        exits = [place for _, place in self._returns]
        frame.bound_lifetimes(call, self._slots, self._byval, exits)
        static = set(self._slots)
        if dynamic := next((each for each in copies if type(each) is Alloca and each not in static), None):
            frame.restore_stack(call, dynamic.type, exits)

    def _mend_call(self, new: CallBase) -> None:
        call = self._call
        # `tail` promises that the call leaves the slots of its function alone, which now are the caller's too.
        if new.tail == "tail" and (self._byval or call.tail not in ("tail", "musttail")):
            new.tail = ""
        if type(new) is Call and not call.may_unwind and new.may_unwind:
            new.attributes = new.attributes.adding("nounwind")
        if call.details.bundles and (not new.intrinsic or new.may_unwind or new.intrinsic.startswith("objc.")):
            new.bundles = [*new.bundles, *[bundle for bundle in call.bundles if bundle[0] == "funclet"]]

    def _copy_records(self) -> None:
        values = self._values
        for records, anchor in self._records:
            for record in reversed(records):
                for value in (*record.values, record.address):
                    if isinstance(value, Local) and value not in values:
                        values[value] = Poison(value.type)
                copy = record.clone(values)
                self._locations.restate_record(copy)
                copy.insert_before(anchor, first=True)

    def _result(self, tail: Block | None) -> Value | None:
        if self._call.type is VOID:
            return None
        returned = [(cast(Value, value), place.block) for value, place in self._returns]
        if not returned:
            return Poison(self._call.type)
        if tail is None or all(value is returned[0][0] for value, _ in returned):
            return returned[0][0]
        return tail.prepend(Phi(self._call.type, returned, self._call.name))
