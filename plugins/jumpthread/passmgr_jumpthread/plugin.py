"""What this plugin offers to passmgr."""

from passmgr import Offer, hookimpl
from passmgr_jumpthread import JumpThreading

PASSMGR_API = 1
PASSMGR_KEEPS_NAMES = ("jump-threading",)  # Later ones yield to users' own.


@hookimpl
def passmgr_passes() -> list[type[JumpThreading]]:
    return [JumpThreading]


@hookimpl
def passmgr_default_passes() -> list[Offer]:
    return [Offer("optimize", "jump-threading", order=60)]
