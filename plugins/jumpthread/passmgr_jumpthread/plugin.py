"""What this plugin offers to passmgr."""

from passmgr import Deferred, Offer, hookimpl

PASSMGR_API = 1
PASSMGR_KEEPS_NAMES = ("jump-threading",)  # Later ones yield to users' own.


@hookimpl
def passmgr_passes() -> list[Deferred]:
    """The passes to register."""
    return [Deferred("jump-threading", "passmgr_jumpthread.jump_threading:JumpThreading")]


@hookimpl
def passmgr_default_passes() -> list[Offer]:
    return [
        Offer("optimize", "jump-threading", order=60),
        Offer("after-loops", "jump-threading", order=65, levels=("O2", "O3", "Os")),
    ]
