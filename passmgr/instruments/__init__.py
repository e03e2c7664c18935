"""Instruments for seeing and debugging a run: `PassManager("default", instruments=[PrintChanges()])`.

Every start of passmgr imports this package, so each instrument is imported only when it is asked for.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from passmgr.instruments.bisection import BisectLimit
    from passmgr.instruments.printing import PrintChanges, PrintIR
    from passmgr.instruments.remarks import PrintRemarks
    from passmgr.instruments.report import HTMLReport
    from passmgr.instruments.reproducers import Reproducers
    from passmgr.instruments.statistics import PrintStatistics
    from passmgr.instruments.timing import TimePasses, TimeTrace

__all__ = [
    "BisectLimit",
    "HTMLReport",
    "PrintChanges",
    "PrintIR",
    "PrintRemarks",
    "PrintStatistics",
    "Reproducers",
    "TimePasses",
    "TimeTrace",
]

_HOMES = {
    "BisectLimit": "bisection",
    "HTMLReport": "report",
    "PrintChanges": "printing",
    "PrintIR": "printing",
    "PrintRemarks": "remarks",
    "PrintStatistics": "statistics",
    "Reproducers": "reproducers",
    "TimePasses": "timing",
    "TimeTrace": "timing",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        from importlib import import_module

        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
