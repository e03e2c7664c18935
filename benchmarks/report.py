"""How fast the HTML report of a module opens, and answers clicks: `python -m benchmarks.report sqlite3.ll`."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.measure import PASSMGR, table

# Each of these is in milliseconds, up to the frame after the page has shown what was asked for.
_PAINTED = "await new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
_OPENING = f"async () => {{ while (!document.querySelector('#diff .lines')) {_PAINTED}; return performance.now(); }}"
_CLICK = f"""async ([list, index]) => {{
  const row = [...document.querySelectorAll(list + ' .row')].at(index), start = performance.now();
  if (row.hasAttribute('aria-current')) return null;
  const shown = new Promise(done => new MutationObserver(done).observe($('analyses'), {{childList: true}}));
  row.click();
  await shown;
  {_PAINTED};
  return performance.now() - start;
}}"""


def measure(report: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(report.as_uri())
        opening = page.evaluate(_OPENING)
        page.select_option("#order", "seconds")
        count, clicks = page.locator("#functions .row").count(), []
        for function in sorted({*range(min(5, count)), *range(0, count, max(1, count // 20))}):
            clicks.append(page.evaluate(_CLICK, ["#functions", function]))
            clicks += [page.evaluate(_CLICK, ["#steps", step]) for step in range(page.locator("#steps .row").count())]
    times = list(filter(None, clicks))
    header = ["Functions", "MB", "Opens, s", "Clicks", "Median click, ms", "Slowest click, ms"]
    row = [count - 1, report.stat().st_size / 1e6, opening / 1000, len(times), round(median(times)), round(max(times))]
    table("The report", header, [row])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        subprocess.run(
            [PASSMGR, "opt", "-passes=default", sys.argv[1], "-disable-output", "--report", path], check=True
        )
        measure(path)
