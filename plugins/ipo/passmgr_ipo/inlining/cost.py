"""What it costs to inline a call: LLVM's model, with its numbers for a target like x86-64.

Each instruction that would be left costs 5, and a call 25 more. Free are those that the constant arguments fold or cut
off, those that take no machine instruction, and the accesses to a slot of the caller that `sroa` could then split.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from passmgr.analyses import is_non_null
from passmgr.ir import (
    FALSE,
    I32,
    I64,
    TRUE,
    Alloca,
    CallBase,
    Cast,
    Constant,
    ConstantInt,
    Function,
    GetElementPtr,
    Global,
    ICmp,
    InlineAsm,
    Instruction,
    IntType,
    Load,
    Null,
    Phi,
    PointerType,
    Ret,
    Select,
    Store,
    Switch,
    Unreachable,
    Value,
    VectorType,
)
from passmgr.ir.folding import simplify
from passmgr_ipo.inlining.unfolding import Unfolding

INSTRUCTION = 5
CALL_PENALTY = 25
_COLD_CONVENTION_PENALTY = 2000
_INDIRECT_CALL_THRESHOLD = 100
_LARGEST_COUNTED_SLOT = 65536
_UNKNOWN_OFFSET = 1 << 80
_FREE_INTRINSICS = (
    *("lifetime.", "invariant.", "assume", "experimental.noalias.scope.decl", "expect", "sideeffect", "objectsize"),
    *("launder.invariant.group", "strip.invariant.group", "is.constant", "annotation", "ptr.annotation"),
    *("var.annotation", "pseudoprobe", "threadlocal.address", "donothing"),
)
_SINGLE_INSTRUCTIONS = frozenset(
    [
        name + suffix
        for name in ("copysign", "fabs", "fmin", "fmax", "sin", "cos", "sqrt", "pow")
        for suffix in ("", "f")
    ]
) | {"floor", "floorf", "ceil", "round", "ffs", "ffsl", "abs", "labs", "llabs", "exp2"}


class Pointer(NamedTuple):
    """What a call shows of a pointer argument that is no constant."""

    base: int  # The first argument that points into the same object.
    offset: int
    is_slot: bool
    is_non_null: bool


Arguments = tuple[Constant | Pointer | None, ...]


class Cost(NamedTuple):
    """The price of a callee's body under some arguments."""

    amount: int
    """If it is above the limit that was set, the walk stopped there."""
    has_branches: bool = True
    vector_share: float = 0.0
    stack_bytes: int = 0
    refusal: str | None = None
    uncovers: bool = False
    """Whether a value came to be a function. That one may be unfinished, so the cost holds only for now."""


def arguments_of(call: CallBase) -> Arguments:
    """All that the cost of the callee's body depends on."""
    layout = call.function.module.layout
    shown: list[Constant | Pointer | None] = []
    bases: dict[Value, int] = {}
    for index, argument in enumerate(call.arguments[: len(call.function_type.parameters)]):
        if isinstance(argument, Constant):
            shown.append(argument)
        elif type(argument.type) is PointerType:
            base: Value = argument
            offset = 0
            for _ in range(8):
                if not isinstance(base, GetElementPtr) or (step := layout.gep_offset(base)) is None or step.scaled:
                    break
                base, offset = base.operands[0], offset + step.constant
            is_slot = type(base) is Alloca
            non_null = is_slot or call.argument_attribute(index, "nonnull") is not None or is_non_null(argument)
            first = bases.setdefault(base, index)
            shown.append(Pointer(first, offset, is_slot, non_null))
        else:
            shown.append(None)
    return tuple(shown)


def cost_of_call(call: CallBase) -> int:
    """What inlining saves by the call itself."""
    saved = INSTRUCTION + CALL_PENALTY + INSTRUCTION * len(call.arguments)
    for index in range(len(call.arguments)):
        if (spelled := call.argument_attribute(index, "byval")) is not None:
            module = call.function.module
            words = ((module.layout.alloc_size(module.parse_type(spelled)) or 8) + 7) // 8
            saved += INSTRUCTION * (2 * min(words, 8) - 1)
    return saved


def cost_of_body(callee: Function, arguments: Arguments, limit: int, looks_ahead: bool = True) -> Cost:
    """The cost of a copy of the body, worked out only as far as `limit`."""
    uncovers = False
    for prunes in True, False:
        estimate = _Estimate(callee, arguments, looks_ahead, prunes)
        cost = estimate.run(limit)
        uncovers |= estimate.has_uncovered()
        if cost is not None:
            break
    return (cost or Cost(limit + 1))._replace(uncovers=uncovers)


class _Estimate:
    def __init__(self, callee: Function, arguments: Arguments, looks_ahead: bool, prunes: bool) -> None:
        self._callee, self._layout, self._looks_ahead = callee, callee.module.layout, looks_ahead
        pairs = list(zip(callee.arguments, arguments, strict=True))
        self._constants: dict[Value, Value] = {old: new for old, new in pairs if isinstance(new, Constant)}
        self._pointers: dict[Value, Pointer] = {old: new for old, new in pairs if isinstance(new, Pointer)}
        self._walk = Unfolding(callee, self._constants, prunes)
        self._savings = {each.base: 0 for each in self._pointers.values() if each.is_slot}  # Of the splittable slots.
        self._loaded: set[Value] | None = set()  # None once memory may have changed.
        self._reloads = 0
        self._amount = _COLD_CONVENTION_PENALTY if callee.convention == "coldcc" else 0
        self._stack_bytes = 0
        self._has_returned = False
        self._refusal: str | None = None

    def run(self, limit: int) -> Cost | None:
        walk, has_branches, count, vectors = self._walk, False, 0, 0
        for block in walk:
            for instruction in block.instructions:
                count += 1
                vectors += type(instruction.type) is VectorType or instruction.opcode == "extractelement"
                if walk.fold(instruction) or _RULES.get(instruction.opcode, _Estimate.visit_other)(self, instruction):
                    continue
                self._amount += 0 if _only_feeds_assumption(instruction) else INSTRUCTION
                if self._amount > limit or self._refusal:
                    return Cost(self._amount, refusal=self._refusal)
            has_branches = has_branches or (len(block.successors) > 1 and not walk.target_of(block.terminator))
        return None if walk.is_void else Cost(self._amount, has_branches, vectors / count, self._stack_bytes)

    def has_uncovered(self) -> bool:
        return any(isinstance(each, Function) for each in self._constants.values())

    # Each rule says whether its instruction is free.

    def visit_other(self, instruction: Instruction) -> bool:
        for operand in instruction.operands:
            self._escape(operand)
        if instruction.may_write:
            self._clobber()
        return False

    def visit_free(self, instruction: Instruction) -> bool:
        return True

    def visit_alloca(self, slot: Alloca) -> bool:
        count = self._constants.get(slot.operands[0], slot.operands[0]) if slot.operands else ConstantInt(I32, 1)
        elements = count.value if isinstance(count, ConstantInt) else 0
        size = (self._layout.alloc_size(slot.allocated_type) or 0) * elements
        self._stack_bytes += size
        if slot.is_static:
            return False
        if not isinstance(count, ConstantInt) or size > _LARGEST_COUNTED_SLOT or slot.block is not self._callee.entry:
            self._refusal = "the callee has a dynamic alloca"
        return False

    def visit_phi(self, phi: Phi) -> bool:
        if self._pointers and (pointer := self._pointers.get(self._walk.only_value(phi) or phi)):
            self._pointers[phi] = pointer
        return True

    def visit_select(self, select: Select) -> bool:
        condition = self._constants.get(select.condition)
        if condition is not TRUE and condition is not FALSE:
            return self.visit_other(select)
        if pointer := self._pointers.get(select.if_true if condition is TRUE else select.if_false):
            self._pointers[select] = pointer
        return True

    def visit_gep(self, gep: GetElementPtr) -> bool:
        variable = [each for each in gep.indices if not isinstance(each, Constant) and each not in self._constants]
        pointer = self._pointers.get(gep.pointer)
        if not variable:
            if pointer:
                step = self._layout.gep_offset(gep)
                offset = step.constant if step and not step.scaled else _UNKNOWN_OFFSET
                self._pointers[gep] = pointer._replace(offset=pointer.offset + offset)
            return True
        self._escape(gep.pointer)
        step = self._layout.gep_offset(gep) if len(variable) == 1 and not isinstance(gep.pointer, Global) else None
        return step is not None and all(scale in (1, 2, 4, 8) for _, scale in step.scaled)  # An addressing mode.

    def visit_cast(self, cast: Cast) -> bool:
        source, opcode = cast.operands[0], cast.opcode
        if opcode in ("bitcast", "ptrtoint", "inttoptr"):
            if pointer := self._pointers.get(source):
                self._pointers[cast] = pointer
            return True
        self._escape(source)
        if type(cast.type) is not IntType:
            return False
        is_extending_load = opcode in ("zext", "sext") and type(source) is Load and source.user_count == 1
        return opcode == "trunc" or is_extending_load or (opcode == "zext" and source.type is I32 and cast.type is I64)

    def visit_icmp(self, compare: ICmp) -> bool:
        lhs, rhs = map(self._pointers.get, compare.operands)
        if lhs and compare.predicate in ("eq", "ne"):
            if lhs.is_non_null and type(compare.operands[1]) is Null:
                self._constants[compare] = TRUE if compare.predicate == "ne" else FALSE
                return True
            if rhs and rhs.base == lhs.base and max(lhs.offset, rhs.offset) < _UNKNOWN_OFFSET // 2:
                self._constants[compare] = TRUE if (lhs.offset == rhs.offset) == (compare.predicate == "eq") else FALSE
                return True
        return self.visit_other(compare)

    def visit_arithmetic(self, instruction: Instruction) -> bool:
        """With a constant such as 0 or 1, the result may be the other operand."""
        constants = self._constants
        if constants.keys().isdisjoint(instruction.operands):
            return self.visit_other(instruction)
        simpler = simplify(instruction, [constants.get(each, each) for each in instruction.operands])
        return simpler is not None or self.visit_other(instruction)

    def visit_load(self, load: Load) -> bool:
        if self._is_split(load):
            return True
        if self._loaded is None or not load.is_unordered:
            return False
        if load.pointer in self._loaded:
            self._reloads += INSTRUCTION
            return True
        self._loaded.add(load.pointer)
        return False

    def visit_store(self, store: Store) -> bool:
        if self._is_split(store):
            return True
        self._clobber()
        return False

    def visit_call(self, call: CallBase) -> bool:
        intrinsic = call.intrinsic
        if intrinsic and intrinsic.startswith(_FREE_INTRINSICS):
            if intrinsic == "is.constant":
                self._constants[call] = TRUE if call.operands[0] in self._constants else FALSE
            return True
        target = self._constants.get(call.callee, call.callee)
        if target is self._callee:
            self._refusal = "the callee is recursive"
        is_one_instruction = isinstance(target, Function) and target.name in _SINGLE_INSTRUCTIONS
        if not (intrinsic or is_one_instruction or isinstance(target, InlineAsm)):
            self._amount += INSTRUCTION * len(call.arguments)
            if isinstance(target, Function) and (target is call.callee or not self._would_inline(call, target)):
                self._amount += CALL_PENALTY
        return self.visit_other(call)

    def _would_inline(self, call: CallBase, target: Value) -> bool:
        """A call that becomes direct may be inlined in its turn, which earns what it stays below a threshold."""
        if not (self._looks_ahead and isinstance(target, Function) and target.function_type is call.function_type):
            return False
        if target.is_declaration or target.is_interposable or target.attributes.has("noinline"):
            return False
        limit = _INDIRECT_CALL_THRESHOLD + cost_of_call(call)
        cost = cost_of_body(target, (None,) * len(target.arguments), limit, looks_ahead=False)
        if cost.refusal or cost.amount >= limit:
            return False
        self._amount -= limit - cost.amount
        return True

    def visit_branch(self, branch: Instruction) -> bool:
        return not branch.operands or self._walk.target_of(branch) is not None

    def visit_switch(self, switch: Switch) -> bool:
        if self._walk.target_of(switch) is not None or len(switch.targets) == 1:
            return True
        labels = [label.signed for label, _ in switch.cases]
        count, span = len(labels), max(labels) - min(labels) + 1
        has_default = type(switch.default.first_non_phi) is not Unreachable
        if span <= 64 and count >= {1: 3, 2: 5, 3: 6}.get(len(set(switch.targets[1:])), count + 1):
            count = 1  # A test of bits.
        if count >= 4 and span <= 10 * count:
            self._amount += INSTRUCTION * (span + 2 + 2 * has_default)  # A jump table.
        else:
            self._amount += 2 * INSTRUCTION * (count - (not has_default) if count <= 3 else 3 * count // 2 - 1)
        return False

    def visit_ret(self, ret: Ret) -> bool:
        is_first, self._has_returned = not self._has_returned, True
        return is_first

    def _is_split(self, access: Load | Store) -> bool:
        pointer = self._pointers.get(access.pointer)
        if pointer is None or pointer.base not in self._savings:
            return False
        if not access.is_simple:
            self._escape(access.pointer)
            return False
        self._savings[pointer.base] += INSTRUCTION
        return True

    def _escape(self, value: Value) -> None:
        """The slot that this points into cannot be split after all, so its accesses do cost."""
        pointer = self._pointers.get(value)
        if pointer is not None and pointer.base in self._savings:
            self._amount += self._savings.pop(pointer.base)
            self._clobber()

    def _clobber(self) -> None:
        self._amount += self._reloads
        self._loaded, self._reloads = None, 0


def _only_feeds_assumption(instruction: Instruction) -> bool:
    if type(instruction) is not ICmp or instruction.user_count != 1:
        return False
    user = instruction.users[0]
    return isinstance(user, CallBase) and user.intrinsic == "assume"


_RULES: dict[str, Callable[[_Estimate, Any], bool]] = {
    **{kind.opcode: _Estimate.visit_cast for kind in Cast.__subclasses__()},
    **dict.fromkeys(("add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr"), _Estimate.visit_arithmetic),
    **dict.fromkeys(("extractvalue", "freeze", "unreachable"), _Estimate.visit_free),
    **dict.fromkeys(("call", "invoke", "callbr"), _Estimate.visit_call),
    "alloca": _Estimate.visit_alloca,
    "phi": _Estimate.visit_phi,
    "select": _Estimate.visit_select,
    "getelementptr": _Estimate.visit_gep,
    "icmp": _Estimate.visit_icmp,
    "load": _Estimate.visit_load,
    "store": _Estimate.visit_store,
    "br": _Estimate.visit_branch,
    "switch": _Estimate.visit_switch,
    "ret": _Estimate.visit_ret,
}
