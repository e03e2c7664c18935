"""How a `Report` shows itself in a notebook."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from passmgr.manager.events import Report

_MOST_ROWS = 200


def report_tables(report: Report) -> str:
    """HTML with a table for each part of a report that holds anything."""
    analyses = sorted(report.hits | report.misses)
    tables = [
        _table(["Failure"], [[error] for error in report.failures]),
        _table(["Warning"], [[warning] for warning in report.warnings]),
        _table(["Pass", "Statistic", "Count"], [[*key, count] for key, count in sorted(report.statistics.items())]),
        _table(
            ["Pass", "Function", "Source", "Remark"],
            [[each.pass_name, each.function or "", each.location, each.text] for each in report.remarks],
        ),
        _table(["Printed", "Function", "Result"], [[x.analysis, x.function or "", x.result] for x in report.printed]),
        _table(["Analysis", "Computed", "Reused"], [[x, report.misses[x], report.hits[x]] for x in analyses]),
    ]
    return f"<p>The passes {'changed the module' if report.changed else 'changed nothing'}.</p>{''.join(tables)}"


def _table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    if len(rows) > _MOST_ROWS:
        rows = [*rows[:_MOST_ROWS], [f"and {len(rows) - _MOST_ROWS} more"]]
    cell = '<td style="text-align: left; white-space: pre-wrap">{}</td>'.format
    body = "".join(f"<tr>{''.join(cell(escape(str(each))) for each in row)}</tr>" for row in rows)
    return f"<table><tr>{''.join(f'<th>{name}</th>' for name in header)}</tr>{body}</table>" if rows else ""
