"""Printing what passes say that they did, declined or found."""

from __future__ import annotations

import re
from typing import TextIO

from passmgr.hooks import hookimpl
from passmgr.instruments.output import Writer
from passmgr.ir.basics.demangling import with_source_name
from passmgr.ir.basics.spelling import spell_name
from passmgr.manager.errors import PipelineError
from passmgr.manager.events import Remark


class PrintRemarks(Writer):
    """Prints the remarks of each kind from the passes in whose names that kind's regular expression is found."""

    def __init__(
        self,
        passed: str | None = None,
        *,
        missed: str | None = None,
        analysis: str | None = None,
        file: TextIO | None = None,
    ) -> None:
        super().__init__(file=file)
        patterns = {"passed": passed, "missed": missed, "analysis": analysis}
        try:
            self._patterns = {kind: re.compile(text) for kind, text in patterns.items() if text is not None}
        except re.error as error:
            raise PipelineError(f"'{error.pattern!s}' is not a regular expression: {error}") from None

    @hookimpl
    def passmgr_remark(self, remark: Remark) -> None:
        pattern = self._patterns.get(remark.kind)
        if pattern and pattern.search(remark.pass_name):
            where = [remark.location] if remark.location else []
            if remark.function:
                where.append(with_source_name(f"in @{spell_name(remark.function)}", remark.function))
            source = remark.pass_name if remark.kind == "passed" else f"{remark.pass_name}, {remark.kind}"
            at = f"  {remark.at}\n" if remark.at else ""
            self.post(f"{': '.join(['remark', *where, remark.text])} [{source}]\n{at}")
