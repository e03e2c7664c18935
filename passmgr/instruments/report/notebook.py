"""The report's drawing of a function, for a notebook."""

from __future__ import annotations

from html import escape

from passmgr.instruments.changes import listing_of
from passmgr.ir import Function


class ControlFlowGraph:
    """A function's blocks and edges as they are now. As the value of a notebook's cell, it draws itself."""

    def __init__(self, function: Function) -> None:
        self._name = function.text
        self._lines = [" " + line for line in listing_of(function).lines]

    def _repr_html_(self) -> str:
        from passmgr.instruments.report.page import template

        page = escape(template("graph.html").render(lines=self._lines))
        return (
            f'<iframe sandbox="allow-scripts" style="width: 100%; height: 480px; border: 0" srcdoc="{page}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<control-flow graph of {self._name}>"
