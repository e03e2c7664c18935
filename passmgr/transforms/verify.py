"""The verifier, as a pass."""

from __future__ import annotations

from passmgr.ir import Function, verify
from passmgr.manager.bases import FunctionPass
from passmgr.manager.cache import Analyses


class Verify(FunctionPass):
    """Check the rules of the IR, and stop at the first one that is broken."""

    name = "verify"
    adds_effects = False
    cacheable = True
    required = True

    def run(self, function: Function, analyses: Analyses) -> None:
        verify(function)
