"""Withdraws the promises that an edit has broken.

    define i32 @square(i32 %x) memory(none) {
      atomicrmw add ptr @calls, i64 1 monotonic    ; a pass adds this

Now `memory(none)` is untrue, of `@square` and of all that call it, and a later pass would merge or erase those calls.

Only what a pass *adds* counts. A body need not show that it keeps its promises: `__attribute__((pure))` is the
programmer's word, and stays until a pass puts something there that the programmer did not.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from passmgr.ir import (
    Access,
    Alloca,
    Argument,
    Attributes,
    BinaryOp,
    Block,
    CallBase,
    Constant,
    Function,
    GetElementPtr,
    InlineAsm,
    Instruction,
    MemoryAccess,
    MemoryEffects,
    Module,
    PointerType,
    Value,
)

_NONE, _BOTH = Access(False, False), Access(True, True)
_NO_MEMORY = MemoryEffects(_NONE, _NONE, _NONE)
_ON_MEMORY = ("memory", "readnone", "readonly", "writeonly", "argmemonly")
_ON_MEMORY_TOO = ("inaccessiblememonly", "inaccessiblemem_or_argmemonly")
_ON_CALLS = ("nounwind", "willreturn", "nofree", "nosync", "nocallback", "norecurse")
_ON_CAPTURE = frozenset({"captures", "nocapture"})
_ON_READING = frozenset({"readnone", "writeonly", "initializes"})
_ON_WRITING = frozenset({"readnone", "readonly", "nofree"})
_LONGEST_WALK = 16


class AddedEffects(NamedTuple):
    """What a function has come to do. It is false if that is nothing."""

    memory: MemoryEffects = _NO_MEMORY
    broken: frozenset[str] = frozenset()
    """The function attributes that no longer hold, but for those about memory."""
    broken_on_pointers: frozenset[str] = frozenset()
    """The attributes of pointer parameters that no longer hold."""

    def __bool__(self) -> bool:
        return self != _NOTHING

    def join(self, other: AddedEffects) -> AddedEffects:
        """The effects of both."""
        memory = MemoryEffects(*map(Access.join, self.memory, other.memory))
        return AddedEffects(memory, self.broken | other.broken, self.broken_on_pointers | other.broken_on_pointers)


_NOTHING = AddedEffects()
_A_NEW_LOOP = AddedEffects(broken=frozenset({"willreturn", "mustprogress", "speculatable"}))


class EffectWatch:
    """Made before a pass runs on a function, it tells afterwards which effects the pass added."""

    def __init__(self, function: Function) -> None:
        self._function = function
        self._revision = function.revision
        self._before = _effects_in(function)
        self._loops = len(_loop_headers(function))

    def added(self) -> AddedEffects:
        """The effects of each instruction that is new, or that does something else than it did."""
        function, added = self._function, _NOTHING
        if function.revision == self._revision or function.is_declaration:
            return added
        for effects in {effects for key, effects in _effects_in(function).items() if self._before.get(key) != effects}:
            added = added.join(effects)
        return added.join(_A_NEW_LOOP) if len(_loop_headers(function)) > self._loops else added


Withdrawn: TypeAlias = dict[Function | None, AddedEffects]
"""The effects that each function and its callers no longer promise to be without. None stands for indirect calls."""


def withdraw_promises(module: Module, added: Mapping[Function, AddedEffects], earlier: Withdrawn | None = None) -> bool:
    """Take the attributes that `added` belies from those functions, all their callers, and the calls in between.

    Say whether any was taken. Calls that share `earlier` do not go through the same callers again, which is right as
    long as nothing gives those their promises back.
    """
    reached: Withdrawn = {} if earlier is None else earlier
    pending, changed = [function for function, effects in added.items() if effects], False
    reached.update({function: added[function] for function in pending})
    indirect_calls: list[CallBase] | None = None
    while pending:
        function = pending.pop()
        effects = reached[function]
        changed |= _withdraw_from_function(function, effects)
        users = [user for user in module.users_of(function) if isinstance(user, CallBase)]
        calls = [call for call in users if call.callee is function]
        through_pointers = reached.get(None, _NOTHING)
        if through_pointers.join(effects) != through_pointers and (not function.is_local or function.is_address_taken):
            reached[None] = through_pointers.join(effects)
            indirect_calls = _indirect_calls(module) if indirect_calls is None else indirect_calls
            calls += indirect_calls
        seen_by_caller = _seen_by_caller(effects)
        for call in calls:
            changed |= _withdraw_from_call(call, effects)
        for caller in [call.function for call in calls] + _unseen_callers(function, users):
            known = reached.get(caller, _NOTHING)
            if known.join(seen_by_caller) != known:
                reached[caller] = known.join(seen_by_caller)
                pending.append(caller)
    return changed


def _unseen_callers(function: Function, users: list[CallBase]) -> list[Function]:
    """The declarations that are handed a function to call back, as `bsearch` is."""
    callees = [call.callee for call in users if function in call.arguments and not call.intrinsic]
    return [each for each in callees if isinstance(each, Function) and each.is_declaration]


def _effects_in(function: Function) -> dict[tuple[Value, ...], AddedEffects]:
    """The effects of each instruction that has any."""
    return {_identity(each): effects for each in function.instructions() if (effects := _effects_of(each))}


def _identity(instruction: Instruction) -> tuple[Value, ...]:
    """With another callee, or a pointer from another parameter, it counts as another instruction."""
    bases = [_base_of(each) for each in instruction.operands if isinstance(each.type.scalar, PointerType)]
    callee = instruction.operands[-1:] if isinstance(instruction, CallBase) else ()
    return instruction, *callee, *[each for each in bases if isinstance(each, Argument)]


def _effects_of(instruction: Instruction) -> AddedEffects:
    broken = {"nounwind"} if instruction.may_unwind else set()
    if not instruction.will_return:
        broken.add("willreturn")
    touched: list[tuple[Value, Access]] = []
    captured: list[Value] = []
    memory = _NO_MEMORY
    if isinstance(instruction, CallBase):
        if instruction.intrinsic != "assume":  # LLVM says that it writes only to keep it in place.
            memory = instruction.memory._replace(arguments=_NONE)
        broken.update(name for name in _ON_CALLS if not instruction.has_attribute(name))
        if instruction.has_attribute("nocallback"):
            broken.discard("norecurse")
        for index, argument in enumerate(instruction.arguments):
            if isinstance(argument.type.scalar, PointerType):
                touched.append((argument, instruction.argument_access(index)))
                captured += [argument] * _captures(instruction, index)
    elif isinstance(instruction, MemoryAccess):
        touched.append((instruction.pointer, Access(instruction.may_read, instruction.may_write)))
        captured += [each for each in instruction.operands if each is not instruction.pointer]
        if "volatile" in instruction.flags:
            memory = memory._replace(inaccessible=_BOTH)
        if "volatile" in instruction.flags or instruction.details.ordering not in (None, "unordered", "monotonic"):
            broken.add("nosync")
    elif instruction.may_read or instruction.may_write:
        memory = MemoryEffects(_BOTH, _BOTH, _BOTH)
        broken.add("nosync")
    elif instruction.opcode in ("ptrtoint", "ptrtoaddr", "insertvalue", "insertelement"):
        captured += instruction.operands
    elif isinstance(instruction, BinaryOp) and not instruction.is_speculatable:
        broken.add("speculatable")
    else:
        return AddedEffects(broken=frozenset(broken)) if broken else _NOTHING

    on_pointers: set[str] = set()
    for pointer, access in touched:
        base = _base_of(pointer)
        if not isinstance(base, Alloca | Constant):
            memory = memory._replace(arguments=memory.arguments.join(access))
            on_pointers.update(_ON_READING if access.reads else (), _ON_WRITING if access.writes else ())
        if not isinstance(base, Alloca | Argument):
            memory = memory._replace(other=memory.other.join(access))
    pointers = [each for each in captured if isinstance(each.type.scalar, PointerType)]
    if not all(isinstance(_base_of(each), Alloca | Constant) for each in pointers):
        on_pointers |= _ON_CAPTURE
    if broken or memory != _NO_MEMORY:
        broken.add("speculatable")
    return AddedEffects(memory, frozenset(broken), frozenset(on_pointers))


def _captures(call: CallBase, index: int) -> bool:
    return call.argument_attribute(index, "captures") != "none" and call.argument_attribute(index, "nocapture") is None


def _base_of(pointer: Value) -> Value:
    for _ in range(_LONGEST_WALK):
        if not isinstance(pointer, GetElementPtr):
            break
        pointer = pointer.operands[0]
    return pointer


def _loop_headers(function: Function) -> set[Block]:
    order = () if function.is_declaration else function.reverse_postorder()
    place = {block: index for index, block in enumerate(order)}
    return {target for block in order for target in block.successors if place[target] <= place[block]}


def _seen_by_caller(effects: AddedEffects) -> AddedEffects:
    """An argument can point to any memory of the caller."""
    memory = effects.memory
    return effects._replace(memory=memory._replace(other=memory.other.join(memory.arguments)))


def _indirect_calls(module: Module) -> list[CallBase]:
    return [
        call
        for function in module.definitions
        for call in function.instructions()
        if isinstance(call, CallBase) and not isinstance(call.callee, Function | InlineAsm)
    ]


def _withdraw_from_function(function: Function, effects: AddedEffects) -> bool:
    attributes = _kept(function.attributes, effects)
    parameters = tuple([each.without(*effects.broken_on_pointers) for each in function.parameter_attributes])
    kept = attributes, parameters, _kept_of_result(function.return_attributes, effects)
    if kept == (function.attributes, function.parameter_attributes, function.return_attributes):
        return False
    function.attributes, function.parameter_attributes, function.return_attributes = kept
    return True


def _withdraw_from_call(call: CallBase, effects: AddedEffects) -> bool:
    old = call.details
    arguments = tuple([each.without(*effects.broken_on_pointers) for each in old.argument_attributes])
    attributes, result = _kept(old.attributes, effects), _kept_of_result(old.return_attributes, effects)
    call.set_details(old._replace(attributes=attributes, argument_attributes=arguments, return_attributes=result))
    return call.details is not old


def _kept_of_result(attributes: Attributes, effects: AddedEffects) -> Attributes:
    """The pointer that gets out may be the new object that is returned."""
    return attributes.without("noalias") if effects.broken_on_pointers >= _ON_CAPTURE else attributes


def _kept(attributes: Attributes, effects: AddedEffects) -> Attributes:
    allowed = attributes.memory
    if "errnomem" in (attributes.get("memory") or ""):  # `other` then includes errno, which is not all other memory.
        allowed = allowed._replace(other=_NONE)
    if allowed.meet(effects.memory) != effects.memory:
        attributes = attributes.without(*_ON_MEMORY, *_ON_MEMORY_TOO)
    return attributes.without(*effects.broken)
