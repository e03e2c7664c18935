"""Translation validation for passmgr: prove that a function after a change refines the function before it.

The method is that of Lopes et al., "Alive2: Bounded Translation Validation for LLVM", PLDI 2021.
"""

from typing import TYPE_CHECKING

from passmgr import export_lazily

if TYPE_CHECKING:
    from passmgr_prove.check import Result, prove
    from passmgr_prove.instrument import Prover

__all__ = ["Prover", "Result", "prove"]

export_lazily(
    __name__,
    {
        ".check": "Result prove",
        ".instrument": "Prover",
    },
)
