"""Infer attributes from bodies, callees first.

    define i32 @get(ptr %p) {           ; gains memory(argmem: read), nounwind, willreturn and more,
      %v = load i32, ptr %p             ; and %p gains readonly and captures(none)
      ret i32 %v
    }

Functions that call one another are taken to have an attribute until an instruction of one of them belies it. That does
not hold for `willreturn`, since the calls may go on for ever. Nothing is drawn from a body that is not exact.
"""

from __future__ import annotations

from collections.abc import Sequence

import passmgr
from passmgr.analyses import SCC, is_non_null
from passmgr.ir import Argument, CallBase, Function, Instruction, Null, PointerType, Ret, Value
from passmgr_ipo.attributes.effects import effects_of, synchronizes, underlying_objects, with_effects
from passmgr_ipo.attributes.pointers import Fate, fate_of, fates_of_parameters
from passmgr_ipo.linkage import has_exact_body, is_passed_in_memory

_ON_ACCESS = {Fate.NOTHING: "readnone", Fate.READ: "readonly", Fate.WRITTEN: "writeonly"}


class FunctionAttrs(passmgr.CGSCCPass):
    """Infer what functions do to memory and with their pointers, and whether they return or throw."""

    name = "function-attrs"
    adds_effects = False
    cacheable = True

    class Options(passmgr.Options):
        only_recursive: bool = passmgr.option(False, "Look only at functions that call themselves or one another")

    def run(self, component: SCC, analyses: passmgr.Analyses) -> None:
        """Infer what the functions share, and then what is each one's own."""
        # A coroutine goes on after it has returned.
        functions = [
            each for each in component if has_exact_body(each) and not each.attributes.has("presplitcoroutine")
        ]
        if not functions or (self.options.only_recursive and not component.is_recursive):
            return
        effects, shared = effects_of(functions), _shared_attributes(functions)
        for parameter, fate in fates_of_parameters(functions).items():
            self._add_to_parameter(parameter, fate)
        for function in functions:
            allowed = function.attributes.memory.meet(effects)
            if allowed != function.attributes.memory:
                self.count("memory effects narrowed")
                for parameter in function.arguments if not allowed.arguments.writes else ():
                    parameter.attributes = parameter.attributes.without("writable")
                function.attributes = with_effects(function.attributes, allowed)
            if new := [name for name in (*shared, *_own_attributes(function)) if not function.attributes.has(name)]:
                self.count("function attributes added", len(new))
                function.attributes = function.attributes.adding(*new)
            self._add_to_result(function)

    def _add_to_parameter(self, parameter: Argument, fate: Fate) -> None:
        old = new = parameter.attributes
        if Fate.ESCAPED in fate or is_passed_in_memory(parameter):
            return
        if not old.has("captures") and not old.has("nocapture"):
            parts = ["address" if Fate.COMPARED in fate else "address_is_null"] * bool(
                fate & (Fate.COMPARED | Fate.TESTED)
            )
            parts += ["ret: address, provenance"] * (Fate.RETURNED in fate)
            new = new.adding(f"captures({', '.join(parts) or 'none'})")
        access = _ON_ACCESS.get(fate & (Fate.READ | Fate.WRITTEN))
        stated = [name for name in _ON_ACCESS.values() if old.has(name)]
        if access and (not stated or (access == "readnone" and stated != [access])):
            new = new.without(*stated, *["writable", "initializes"] * (access != "writeonly")).adding(access)
        if new is not old:
            self.count("parameters described")
            parameter.attributes = new

    def _add_to_result(self, function: Function) -> None:
        returned = [block.terminator.operands for block in function.blocks if isinstance(block.terminator, Ret)]
        values = list(dict.fromkeys(value for operands in returned for value in operands))
        if len(values) == 1 and isinstance(only := values[0], Argument):
            is_taken = any(each.has("returned") for each in function.parameter_attributes)
            if not is_taken and not is_passed_in_memory(only) and not only.attributes.has("sret"):
                only.attributes = only.attributes.adding("returned")
        if values and type(function.function_type.result) is PointerType:
            for name, holds in (("nonnull", is_non_null), ("noalias", _is_fresh)):
                if not function.return_attributes.has(name) and all(map(holds, values)):
                    self.count("results described")
                    function.return_attributes = function.return_attributes.adding(name)


def _shared_attributes(functions: Sequence[Function]) -> list[str]:
    members = set(functions)
    holding = dict.fromkeys(("nofree", "nosync", "nounwind"), True)
    for instruction in (each for function in functions for each in function.instructions()):
        if not isinstance(instruction, CallBase):
            holding["nounwind"] &= not instruction.may_unwind
            holding["nosync"] &= not synchronizes(instruction)
        elif instruction.called_function not in members:
            holding["nounwind"] &= instruction.is_terminator or not instruction.may_unwind  # A pad may resume.
            holding["nofree"] &= instruction.has_attribute("nofree") or not instruction.may_write
            holding["nosync"] &= _is_unsynchronized(instruction)
    if holding["nounwind"]:
        holding["nounwind"] = not any(
            _lets_exceptions_pass(block.first_non_phi) for f in functions for block in f.blocks
        )
    return [name for name, holds in holding.items() if holds]


def _lets_exceptions_pass(pad: Instruction) -> bool:
    """The search for a handler goes on past any `landingpad` that does not catch everything."""
    if pad.opcode != "landingpad":
        return pad.opcode == "cleanuppad"
    clauses = zip(pad.details.clauses, pad.operands, strict=True)
    return not any(
        type(value) is Null if kind == "catch" else value.type.text == "[0 x ptr]" for kind, value in clauses
    )


def _is_unsynchronized(call: CallBase) -> bool:
    is_plain_copy = (call.intrinsic or "").startswith(("memcpy", "memmove", "memset"))
    return not call.is_volatile and (is_plain_copy or call.has_attribute("nosync"))


def _own_attributes(function: Function) -> list[str]:
    order, found = function.reverse_postorder(), []
    calls = [each for block in order for each in block.instructions if isinstance(each, CallBase)]
    if all(call.callee is not function and _cannot_call_back(call) for call in calls):
        found.append("norecurse")
    if not any(isinstance(block.terminator, Ret) for block in order):
        found.append("noreturn")
    elif function.attributes.has("mustprogress") and not function.attributes.memory.writes:
        found.append("willreturn")
    elif all(each.will_return for each in function.instructions()):
        position = {block: index for index, block in enumerate(order)}
        if all(position[successor] > position[block] for block in order for successor in block.successors):
            found += ["willreturn", "mustprogress"]
    return found


def _cannot_call_back(call: CallBase) -> bool:
    callee = call.called_function
    if callee is None:
        return False
    # `nocallback` says nothing of a function in this module.
    return call.has_attribute("norecurse") or (callee.is_declaration and call.has_attribute("nocallback"))


def _is_fresh(result: Value) -> bool:
    """Whether it is null, or memory that was allocated here and is known to nothing else."""
    for base in underlying_objects(result):
        if isinstance(base, CallBase) and base.return_attribute("noalias") is not None:
            if Fate.ESCAPED in fate_of(base)[0]:
                return False
        elif type(base) is not Null:
            return False
    return True
