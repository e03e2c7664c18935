"""A pass that checks: passmgr opt -load-pass-plugin=uninitialized_reads.py -passes=uninitialized-reads in.ll

Run it before mem2reg or sroa, which turn such reads into undef. Compile with -g to get source lines.
"""

import sys

from passmgr_ssa import AliasedSSA

from passmgr import Analyses, FunctionPass
from passmgr.ir import Function, Load


class UninitializedReads(FunctionPass):
    """Warn of each load of a local that nothing can have written."""

    name = "uninitialized-reads"
    requires = (AliasedSSA,)
    required = True  # A checker changes nothing, so it may look at optnone functions too.

    def run(self, function: Function, analyses: Analyses) -> None:
        memory = analyses[AliasedSSA]
        for block in function.reverse_postorder():
            for load in block:
                seen = memory.definition(load) if isinstance(load, Load) else None
                # A load bound to a Chi or a phi may well see a value, so only a direct binding is certain.
                if seen is not None and seen.definition.opcode == "Uninitialized":
                    location = load.get_metadata("dbg")
                    place = function.module.metadata.source_location(location) if location else function.text
                    print(f"{place}: warning: read of uninitialised memory", file=sys.stderr)
