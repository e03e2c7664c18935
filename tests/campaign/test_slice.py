"""A short seeded run of each kind, and the command around it."""

import os
from random import Random

import pytest

from campaign import mutants, native, subject
from campaign.__main__ import main
from campaign.cases import SUFFIXES, Case
from campaign.hunt import Plan, hunt
from campaign.kinds import KINDS
from passmgr.manager.pipelines.yaml_file import parse_yaml


@pytest.mark.parametrize(
    ("kind", "count"),
    [("csmith", 5), ("stress", 15), ("functions", 60), ("families", 12), ("loops", 50), ("mutants", 600)],
)
def test_a_slice_has_no_fault(kind, count, tool, tmp_path):
    for name in KINDS[kind].needs:
        tool(name)
    tally = hunt(Plan({kind: count}, tmp_path, reduce_seconds=0))[kind]
    assert (tally.reports, tally.passed) == ([], count)
    assert kind == "csmith" or not tally.unusable


def test_the_summary_gives_the_counts(capsys, tmp_path):
    assert main(["--functions=3", "--mutants=130", "-j2", f"--output={tmp_path}"]) == 0
    rows = [line.split()[:5] for line in capsys.readouterr().out.splitlines()[1:]]
    assert rows == [["generated", "functions", "3", "0", "0"], ["mutated", "inputs", "130", "0", "0"]]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("words", [[], ["--mutants=0"], ["--replay=no-such-folder"]])
def test_bad_usage_is_refused(words):
    with pytest.raises(SystemExit, match="2"):
        main(words)


def test_the_seed_decides_the_inputs():
    make = KINDS["functions"].make
    assert make(1, range(2)) == make(1, range(2)) != make(2, range(2))


def test_pipelines_reach_every_transform():
    random = Random(0)
    steps = {step for _ in range(300) for step in subject.random_pipeline(random).split(",")}
    assert steps >= {"default", "mem2reg", "sroa", "dse", "gvn", "jump-threading", "dce", "simplifycfg"}
    assert "gvn<no-invariants>" in steps


def test_every_text_is_good_before_it_is_mutated():
    for text in mutants.seeds("llvm"):
        assert native.objection(text) == ""
    for format in "llvm", "ami":
        for text in mutants.seeds(format):
            subject.manager("default").run(subject.read(text.encode(), format))
    for text in mutants.seeds("pipeline"):
        assert subject.manager(text).pipeline
    for text in mutants.seeds("yaml"):
        assert subject.manager(parse_yaml(text.encode(), "seed")).pipeline


@pytest.mark.parametrize("format", SUFFIXES)
def test_a_saved_case_comes_back_byte_for_byte(format, tmp_path):
    case = Case("mutants", "\ufeffa\r\n\udcff\0", "dce", "conservative", format)
    case.save(tmp_path)
    assert Case.load(tmp_path) == case


def test_a_worker_that_dies_is_a_failure(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(subject, "manager", lambda *_: os._exit(1))
    assert main(["--mutants=10", f"--output={tmp_path}"]) == 1
    assert "a worker died on mutants 0 to 9" in capsys.readouterr().out
