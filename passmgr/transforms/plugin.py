"""The passes that the core offers."""

from passmgr.hooks import hookimpl
from passmgr.manager.bases import Pass
from passmgr.manager.plugins.offers import Offer
from passmgr.transforms.dce import DCE
from passmgr.transforms.hoist import Hoist
from passmgr.transforms.llvm_passes import LLVMPasses
from passmgr.transforms.peephole import Peephole
from passmgr.transforms.simplifycfg import SimplifyCFG
from passmgr.transforms.verify import Verify

PASSMGR_KEEPS_NAMES = ("dce", "hoist", "llvm", "peephole", "simplifycfg", "verify")  # Later ones yield to users' own.


@hookimpl
def passmgr_passes() -> list[type[Pass]]:
    return [DCE, Hoist, LLVMPasses, Peephole, SimplifyCFG, Verify]


@hookimpl
def passmgr_default_passes() -> list[Offer]:
    return [
        Offer("early", "simplifycfg", order=10),
        Offer("optimize", "simplifycfg", order=10),
        Offer("optimize", "peephole", order=50),
        Offer("late", "hoist", order=10),
        Offer("cleanup", "dce,simplifycfg"),
    ]
