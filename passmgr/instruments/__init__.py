"""Instruments for seeing and debugging a run: `PassManager("default", instruments=[PrintChanges()])`.

Every start of passmgr imports this package, so each instrument is imported only when it is asked for.
"""

from typing import TYPE_CHECKING

from passmgr.lazy import export_lazily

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

export_lazily(
    __name__,
    {
        ".bisection": "BisectLimit",
        ".printing": "PrintChanges PrintIR",
        ".remarks": "PrintRemarks",
        ".report": "HTMLReport",
        ".reproducers": "Reproducers",
        ".statistics": "PrintStatistics",
        ".timing": "TimePasses TimeTrace",
    },
)
