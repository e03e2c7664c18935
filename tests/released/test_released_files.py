"""Files as the releases wrote or read them. They must open for ever, so never write them anew."""

import json
import shutil
from pathlib import Path

from passmgr import PassManager
from passmgr.cli import main
from passmgr.cli.batching.results import Results
from tests.instruments import faulty

HERE = Path(__file__).parent


def test_a_pipeline_means_what_it_did():
    manager = PassManager(HERE / "pipeline.yaml")
    assert manager.pipeline == (HERE / "pipeline.txt").read_text().strip()
    assert manager.settings == ["escape.policy=conservative"]


def test_a_reproducer_fails_as_it_did(capsys):
    assert main(["opt", f"-load-pass-plugin={faulty.__file__}", "--run-reproducer", str(HERE / "reproducer.ll")]) == 1
    errors = capsys.readouterr().err
    assert "pass 'crash'" in errors
    assert "function @g: it raised KeyError" in errors


def test_batch_results_are_read_whole_and_resumed(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "batch", tmp_path / "batch"))
    written = Path("out/results.jsonl").read_text()
    assert [result.line().decode() for result in Results("out").latest.values()] == written.splitlines(keepends=True)
    assert main(["batch", "in", "-o", "out", "-passes=dce,print<domtree>"]) == 1
    rows = [json.loads(line) for line in Path("out/results.jsonl").read_text().splitlines()]
    assert [(row["file"], row["status"]) for row in rows] == [("bad.ll", "error"), ("good.ll", "ok")]


# What release 0.2.0 added to the same formats


def test_a_pipeline_with_levels_means_what_it_did():
    assert PassManager(HERE / "levels.yaml").pipeline == (HERE / "levels.txt").read_text().strip()


def test_a_reproducer_fails_on_the_loop_that_it_did(tmp_path, capsys):
    plugin = tmp_path / "trip.py"
    plugin.write_text(
        "from passmgr import LoopPass\n"
        "class Trip(LoopPass):\n"
        "    name = 'trip'\n"
        "    def run(self, loop, analyses): raise KeyError(loop.header.name)\n"
    )
    assert main(["opt", f"-load-pass-plugin={plugin}", "--run-reproducer", str(HERE / "loop_reproducer.ll")]) == 1
    assert "KeyError: 'second'" in capsys.readouterr().err
