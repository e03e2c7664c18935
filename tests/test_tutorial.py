"""Follows docs/tutorial.md: saves each titled block, runs each command, and looks for the output that is shown."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)


def test_the_tutorial_works_as_written(tmp_path):
    site = tmp_path / "site"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "PYTHONPATH": str(site)}
    commands = 0
    for language, title, text in BLOCK.findall((ROOT / "docs/tutorial.md").read_text()):
        if title:
            (tmp_path / title).write_text(text)
        for step in text.split("$ ")[1:] if language == "console" else ():
            command, *shown = step.splitlines()
            # Into a folder of its own, with the build backend at hand: no network, and nothing left behind.
            command = command.replace("pip install", "python -m pip install --no-index --no-build-isolation -t site")
            done = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert done.returncode == any("error:" in line for line in shown), done.stdout + done.stderr
            assert all(line in done.stdout + done.stderr for line in shown), done.stdout + done.stderr
            commands += 1
    assert commands == 13
