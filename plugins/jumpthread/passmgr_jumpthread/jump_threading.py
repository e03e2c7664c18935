"""Send an edge straight to where it is known to end up.

    a:    br label %test                        ; becomes br label %yes
    test: %c = phi i1 [ true, %a ], [ %d, %b ]
          br i1 %c, label %yes, label %no

What `test` does on the way is copied onto the edge. The core's cloning keeps phis, SSA form, lifetime markers and
noalias scopes right.
"""

from __future__ import annotations

import passmgr
from passmgr.analyses import EdgeRanges
from passmgr.ir import Function
from passmgr_jumpthread.threader import Threader


class JumpThreading(passmgr.FunctionPass):
    """Thread branches and switches whose outcome is known on an incoming edge."""

    name = "jump-threading"
    adds_effects = False
    cacheable = True
    requires = (EdgeRanges,)

    class Options(passmgr.Options):
        threshold: int = passmgr.option(6, "The most instructions to copy for one branch", ge=0)
        cross_loop_headers: bool = passmgr.option(False, "Copy loop headers too, which can make loops irreducible")

    def run(self, function: Function, analyses: passmgr.Analyses) -> None:
        if len(function.blocks) > 1:
            Threader(self, function, analyses[EdgeRanges]).run()
