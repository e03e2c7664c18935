"""The passes that the core offers."""

from passmgr.hooks import hookimpl
from passmgr.manager.plugins.offers import Deferred, Offer

PASSMGR_KEEPS_NAMES = ("dce", "hoist", "llvm", "peephole", "simplifycfg", "verify")  # Later ones yield to users' own.


@hookimpl
def passmgr_passes() -> list[Deferred]:
    """The passes to register."""
    return [
        Deferred("dce", "passmgr.transforms.dce:DCE"),
        Deferred("hoist", "passmgr.transforms.hoist:Hoist"),
        Deferred("llvm", "passmgr.transforms.llvm_passes:LLVMPasses"),
        Deferred("peephole", "passmgr.transforms.peephole:Peephole"),
        Deferred("simplifycfg", "passmgr.transforms.simplifycfg:SimplifyCFG"),
        Deferred("verify", "passmgr.transforms.verify:Verify"),
    ]


@hookimpl
def passmgr_default_passes() -> list[Offer]:
    return [
        Offer("early", "simplifycfg", order=10),
        Offer("optimize", "simplifycfg", order=10),
        Offer("optimize", "peephole", order=50),
        Offer("late", "hoist", order=10),
        Offer("cleanup", "dce,simplifycfg"),
    ]
