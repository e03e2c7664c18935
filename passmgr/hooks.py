"""The pluggy markers of the `passmgr` project."""

import pluggy

hookspec = pluggy.HookspecMarker("passmgr")
hookimpl = pluggy.HookimplMarker("passmgr")
