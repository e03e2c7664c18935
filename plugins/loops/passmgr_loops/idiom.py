"""Replaces the stores of a loop that fills or copies an array by one `memset` or `memcpy` before it.

    for (i = 0; i < n; i++) a[i] = 0;       becomes       memset(a, 0, 4 * n), and a loop for `loop-deletion`

All the bytes are then written at once. So nothing else in the loop may touch them, or write those that are read, and
nothing may end the loop before its trip count is up.
"""

from __future__ import annotations

from typing import NamedTuple

from passmgr import Analyses, LoopPass
from passmgr.analyses import LinearForm, Loop
from passmgr.ir import (
    FALSE,
    I8,
    VOID,
    Attributes,
    Builder,
    ConstantFloat,
    ConstantInt,
    DataLayout,
    Instruction,
    Load,
    Null,
    PointerType,
    Store,
    Value,
    ZeroInitializer,
    zero,
)
from passmgr.transforms import erase_dead
from passmgr_loops.body import Body, ends_of, is_invariant
from passmgr_loops.effects import Effects, LoopEffects
from passmgr_loops.evolution.emission import Emitter, base_of
from passmgr_loops.evolution.result import Evolution

_OWN_NAMES = ("memset", "memcpy", "memmove", "bzero", "bcopy")


class _Sweep(NamedTuple):
    """An access that moves by its own size in each iteration, up or down."""

    base: Value
    start: LinearForm
    step: int


class LoopIdiom(LoopPass):
    """Turn loops that fill or copy memory into `memset` and `memcpy`."""

    name = "loop-idiom"
    requires = (LoopEffects,)
    adds_effects = False
    cacheable = True

    def run(self, loop: Loop, analyses: Analyses) -> None:
        """Replace each store that allows it."""
        if not self.wants_remarks and (loop.children or [source for source, _ in loop.exit_edges] != [loop.latch]):
            return  # With no remark to make, there is no need to know what was missed.
        layout = loop.function.module.layout
        stores = [
            each
            for block in loop.own_blocks
            for each in block.instructions
            if type(each) is Store
            and each.is_simple
            and not is_invariant(each.pointer, loop)
            and _source_of(each, loop, layout)
        ]
        evolution = Evolution(loop.forest)
        for store in stores:
            source, target = _source_of(store, loop, layout), _sweep_of(store, loop, evolution)
            if source is None or target is None:
                continue
            routine = "memcpy" if type(source) is Load and source.block in loop else "memset"
            read = _sweep_of(source, loop, evolution) if type(source) is Load and routine == "memcpy" else None
            if routine == "memcpy" and (read is None or read.step != target.step):
                continue
            obstacle = _obstacle(store, routine, loop, evolution)
            if obstacle := obstacle or _conflict(store, source if read else None, loop, analyses[LoopEffects]):
                self.remark(f"no {routine}: {obstacle}", store, "missed")
                continue
            self.remark(f"replaced the stores by {routine}", store)
            self.count(f"{routine} calls made")
            _replace(store, target, read or source, loop, evolution)
            analyses.keep(LoopEffects)
            analyses[LoopEffects].forget_all()


def _source_of(store: Store, loop: Loop, layout: DataLayout) -> Value | None:
    """The byte that the store repeats, or the load that it copies."""
    value, size = store.value, layout.store_size(store.value.type)
    if not size or layout.bit_size(value.type) != 8 * size or store.get_metadata("nontemporal"):
        return None
    if type(value.type.scalar) is PointerType and not layout.is_integral(value.type.scalar):
        return None
    if not is_invariant(value, loop):
        is_own = type(value) is Load and value.is_simple and loop.forest.innermost(value.block) is loop
        return value if is_own else None
    if type(value) is ConstantInt and len(set(value.value.to_bytes(size, "little"))) == 1:
        return ConstantInt(I8, value.value & 0xFF)
    if isinstance(value, Null | ZeroInitializer | ConstantFloat) and value is zero(value.type):
        return None if type(value.type) is PointerType and value.type.address_space else ConstantInt(I8, 0)
    return value if value.type is I8 else None


def _sweep_of(access: Load | Store, loop: Loop, evolution: Evolution) -> _Sweep | None:
    counter, base = evolution.recurrence(access.pointer, loop), base_of(access.pointer, loop)
    if counter is None or base is None or counter.step.terms:
        return None
    is_dense = abs(counter.step.constant) == evolution.layout.store_size(access.access_type)
    return _Sweep(base, counter.start, counter.step.constant) if is_dense else None


def _obstacle(store: Store, routine: str, loop: Loop, evolution: Evolution) -> str | None:
    function = loop.function
    if function.name in _OWN_NAMES or any(map(function.attributes.has, ('"no-builtins"', f'"no-builtin-{routine}"'))):
        return "the function may not call it"
    if loop.children or store.block not in (body := Body(loop)).spine or body.is_irreducible:
        return "the store does not run just once in each iteration"
    if [source for source, _ in loop.exit_edges] != [loop.latch]:
        return "the loop has an exit other than at its end"
    count = evolution.count(loop)
    return "the trip count is not known" if count.exact is None or count.constant == 0 else None


def _conflict(store: Store, load: Value | None, loop: Loop, effects: Effects) -> str | None:
    effects.forget(loop)
    summary = effects.of(loop)
    effects.forget_all()
    if summary.may_stop:
        return "the loop may be left by an exception, or never"
    others = [each for each in summary.writes if each is not store]
    if not summary.is_whole or any(
        effects.any_touches(each, store.pointer, None, store, writing=False) for each in (others, summary.reads)
    ):
        return "something else in the loop may touch the same memory"
    if type(load) is Load and effects.any_touches(summary.writes, load.pointer, None, load, writing=True):
        return "the loop may write what it copies"
    return None


def _replace(store: Store, target: _Sweep, source: _Sweep | Value, loop: Loop, evolution: Evolution) -> None:
    builder = Builder.at_end(ends_of(loop)[0])
    builder.location = store.location or builder.location
    emitter, exact, bits = Emitter(evolution, builder), evolution.count(loop).exact, target.start.bits
    assert exact is not None
    count = evolution.resize_on_entry(exact, bits, loop)

    def lowest(sweep: _Sweep) -> Value:
        return emitter.pointer(sweep.start.plus(count, min(sweep.step, 0)), sweep.base)

    accesses: list[Instruction] = [store]
    arguments = [lowest(target), lowest(source) if isinstance(source, _Sweep) else source]
    if isinstance(source, _Sweep):
        assert isinstance(store.value, Load)
        accesses.append(store.value)
    spaces = "".join(f".p{each.type.address_space}" for each in arguments if isinstance(each.type, PointerType))
    name = f"llvm.{'memcpy' if isinstance(source, _Sweep) else 'memset'}{spaces}.i{bits}"
    call = builder.intrinsic(name, VOID, *arguments, emitter.integer(count.shifted(1).times(abs(target.step))), FALSE)
    aligns = [Attributes([f"align {each.details.align or 1}"]) for each in accesses]
    call.argument_attributes = [*aligns, *[Attributes()] * (4 - len(aligns))]
    operands = list(store.operands)
    store.erase()
    erase_dead(operands)
