"""LLVM's verifier and JIT, each time in a forked child: bad IR may abort LLVM, and bad code may crash or hang."""

from __future__ import annotations

import ctypes
import faulthandler
import os
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import llvmlite.binding as llvm

_REFUSED = 97
_COMPILE_SECONDS = 60
_MOST_OUTPUT = 1 << 20

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
llvm.load_library_permanently("libstdc++.so.6")  # For exceptions.
_LIBC = ctypes.CDLL(None)


@dataclass(frozen=True)
class Outcome:
    ending: Literal["finished", "refused", "crashed", "timed out"]
    output: str


def objection(text: str) -> str:
    """What LLVM's parser and verifier have against a module, if anything. Bad debug info draws only a warning."""
    outcome = _in_child(lambda: _parse(text))
    return outcome.output or ("" if outcome.ending == "finished" else f"LLVM {outcome.ending}")


def run(text: str, seconds: float) -> Outcome:
    """Verify a module, compile it without optimisation, and give its `main` that much processor time."""
    return _in_child(lambda: _execute(_parse(text), seconds))


def _parse(text: str) -> Any:
    try:
        module = llvm.parse_assembly(text)
        module.verify()
    except RuntimeError as error:
        os.write(2, str(error).encode())
        os._exit(_REFUSED)
    return module


def _execute(module: Any, seconds: float) -> None:
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    module.triple = machine.triple
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    main = ctypes.CFUNCTYPE(ctypes.c_int)(engine.get_function_address("main"))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    engine.run_static_constructors()
    main()
    signal.setitimer(signal.ITIMER_PROF, 0)
    _LIBC.fflush(None)


def _in_child(work: Callable[[], object]) -> Outcome:
    sys.stdout.flush()
    sys.stderr.flush()
    reader, writer = os.pipe()
    child = os.fork()
    if not child:
        try:
            os.close(reader)
            os.dup2(writer, 1)
            os.dup2(writer, 2)
            faulthandler.disable()
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            signal.signal(signal.SIGPROF, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_PROF, _COMPILE_SECONDS)
            work()
            os._exit(0)
        except BaseException:
            os.write(2, traceback.format_exc().encode())
        finally:
            os._exit(1)
    os.close(writer)
    try:
        with open(reader, "rb") as pipe:
            output = pipe.read(_MOST_OUTPUT).decode(errors="replace")
    finally:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == 0:
        return Outcome("finished", output)
    if status == -signal.SIGPROF:
        return Outcome("timed out", output)
    return Outcome("refused" if status == _REFUSED or "LLVM ERROR: Broken" in output else "crashed", output)
