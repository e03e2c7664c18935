"""The rules of a function's type, attributes and attachments."""

from __future__ import annotations

from passmgr.ir.basics.types import LABEL, METADATA, VOID, FunctionType
from passmgr.ir.functions.function import Function
from passmgr.ir.verifier.attributes import check_attributes
from passmgr.ir.verifier.conventions import check_function_convention
from passmgr.ir.verifier.findings import Excusable, Memo
from passmgr.ir.verifier.signatures import check_signature
from passmgr.ir.verifier.types import AMX, is_token_like


def check_header(function: Function, memo: Memo) -> str | None:
    if function.attributes.has("jumptable") and not function.has_keyword("unnamed_addr"):
        return "a 'jumptable' function must be unnamed_addr"
    known, parameters = function._intrinsic, function.parameter_attributes
    if known is not None:
        if not function.is_declaration:
            return "an intrinsic cannot be defined"
        if known.family is not None:  # LLVM gives it its own attributes. Only a call shows a wrong type.
            return (
                None if check_signature(function.name, function.function_type) else check_function_convention(function)
            )
    key = (function.function_type, function.convention, function.attributes, function.return_attributes, parameters)
    if key in memo.passed:
        return None
    message = _check_type(function) or check_function_convention(function) or _check_attributes(function)
    if message is None and known is None:
        memo.passed.add(key)
    return message


def _check_type(function: Function) -> str | None:
    signature = function.function_type
    if signature.result in (LABEL, METADATA) or isinstance(signature.result, FunctionType):
        return f"a function cannot return {signature.result}"
    for type in signature.parameters:
        if type in (VOID, LABEL) or isinstance(type, FunctionType):
            return f"a parameter cannot have type {type}"
    for type in (signature.result, *signature.parameters) if function._intrinsic is None else ():
        if type is METADATA or type is AMX or is_token_like(type):
            message = f"only an intrinsic can take or return {type}"
            return Excusable(message) if type.text.startswith("target") else message
    return None


def _check_attributes(function: Function) -> str | None:
    signature, parameters = function.function_type, function.parameter_attributes
    if len(parameters) != len(signature.parameters):
        return "it needs one list of attributes for each parameter"
    if function.attributes.has("builtin"):
        return "only a call can be 'builtin'"
    for attributes in parameters:
        if attributes.has("sret") and signature.result is not VOID:
            return "a function with an 'sret' parameter must return void"
        if attributes.has("elementtype"):
            return "only the argument of a call can have an 'elementtype'"
        if attributes.has("immarg") and function._intrinsic is None:
            return "'immarg' is only for intrinsics"
    return check_attributes(
        signature, function.attributes, function.return_attributes, parameters, signature.parameters
    )
