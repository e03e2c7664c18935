"""The passes that the core offers."""

from passmgr.hooks import hookimpl
from passmgr.manager.plugins.offers import LEVELS, PLAIN, Deferred, Offer

PASSMGR_KEEPS_NAMES = ("dce", "hoist", "llvm", "peephole", "simplifycfg", "verify")  # Later ones yield to users' own.


@hookimpl
def passmgr_passes() -> list[Deferred]:
    """The passes to register."""
    return [
        Deferred("dce", "passmgr.transforms.dce:DCE"),
        Deferred("early-cse", "passmgr.transforms.early_cse:EarlyCSE"),
        Deferred("hoist", "passmgr.transforms.hoist:Hoist"),
        Deferred("llvm", "passmgr.transforms.llvm_passes:LLVMPasses"),
        Deferred("lower-constant-intrinsics", "passmgr.transforms.lowering:LowerConstantIntrinsics"),
        Deferred("lower-expect", "passmgr.transforms.lowering:LowerExpect"),
        Deferred("peephole", "passmgr.transforms.peephole:Peephole"),
        Deferred("simplifycfg", "passmgr.transforms.simplifycfg:SimplifyCFG"),
        Deferred("sink", "passmgr.transforms.sink:Sink"),
        Deferred("verify", "passmgr.transforms.verify:Verify"),
    ]


@hookimpl
def passmgr_default_passes() -> list[Offer]:
    """Their places in `default` and in the levels. docs/default.md gives the reasons."""
    plain = (PLAIN,)
    return [
        Offer("optimize", "simplifycfg", order=10, levels=plain),
        Offer("optimize", "peephole", order=50, levels=plain),
        Offer("late", "hoist", order=10, levels=plain),
        Offer("cleanup", "dce,simplifycfg", levels=plain),
        Offer("early", "lower-expect,simplifycfg", order=10, levels=LEVELS),
        Offer("optimize", "early-cse,peephole<thorough>,simplifycfg<thorough>", order=10, levels=LEVELS),
        Offer("optimize", "simplifycfg<speculate>", order=70, levels=LEVELS),
        Offer("optimize", "peephole<thorough>", order=71, levels=("O3",)),
        Offer("after-loops", "peephole<thorough>", order=60, levels=LEVELS),
        Offer("after-loops", "dce,simplifycfg<thorough;speculate;common>", order=90, levels=LEVELS),
        Offer("function-optimize", "lower-constant-intrinsics", order=5, levels=LEVELS),
        Offer(
            "late", "early-cse,peephole<thorough>,dce,sink,simplifycfg<thorough;common;tables>", order=10, levels=LEVELS
        ),
    ]
