"""The campaign can fail: each of these mistakes, made in a plugin, is caught."""

import pytest
from passmgr_escape import uses
from passmgr_gvn.rewriting.substitution import Substitution
from passmgr_jumpthread import outcomes
from passmgr_prove import Prover
from passmgr_ssa.dse import redundancy

from campaign import checks, subject
from campaign.__main__ import main
from campaign.hunt import Plan, hunt
from passmgr import PassError, PassManager, parse
from passmgr.ir import Load, Store


def a_stored_address_does_not_escape(monkeypatch):
    classify = uses.Uses._classify

    def forgetful(self, user):
        classify(self, user)
        self._sure = [leak for leak in self._sure if not isinstance(leak[0], Store)]

    monkeypatch.setattr(uses.Uses, "_classify", forgetful)


def dse_overlooks_a_write_between_a_load_and_its_store(monkeypatch):
    def stores_back(store, write, memory):
        return isinstance(store.value, Load) and store.value.pointer is store.pointer

    monkeypatch.setattr(redundancy, "_stores_back", stores_back)


def gvn_keeps_the_flags_of_the_value_that_stays(monkeypatch):
    monkeypatch.setattr(Substitution, "prepare", lambda self, kept, replaced: True)


def jump_threading_compares_as_if_unsigned(monkeypatch):
    compare = outcomes._compare
    monkeypatch.setattr(outcomes, "_compare", lambda predicate, *rest: compare(predicate.replace("s", "u"), *rest))


@pytest.mark.parametrize(
    ("plant", "pipeline"),
    [
        (a_stored_address_does_not_escape, "gvn,dse"),
        (dse_overlooks_a_write_between_a_load_and_its_store, "dse"),
        (gvn_keeps_the_flags_of_the_value_that_stays, "sroa,gvn"),
        (jump_threading_compares_as_if_unsigned, "sroa,jump-threading<threshold=30>"),
    ],
)
def test_a_bug_in_a_plugin_is_caught(plant, pipeline, monkeypatch, tmp_path):
    plant(monkeypatch)
    monkeypatch.setattr(subject, "random_pipeline", lambda _: pipeline)  # Other passes would only take time.
    tally = hunt(Plan({"functions": 2000}, tmp_path, reduce_seconds=0, most_faults=1))["functions"]
    assert tally.failed
    [folder] = tmp_path.iterdir()
    assert (folder / "fault.txt").read_text().startswith((checks.WRONG_OUTPUT, checks.UNDEFINED))
    assert main(["--replay", str(folder)]) == 1
    monkeypatch.undo()
    assert main(["--replay", str(folder)]) == 0


HEADER = 'target datalayout = "e"\n@g = global ptr null\ndeclare void @f()\ndeclare void @use(i8)\n'
TRIGGERS = {
    a_stored_address_does_not_escape: """define i8 @t() {
        %a = alloca i8  store ptr %a, ptr @g  store i8 1, ptr %a  call void @f()  %r = load i8, ptr %a  ret i8 %r
    }""",
    dse_overlooks_a_write_between_a_load_and_its_store: """define void @t(ptr %p) {
        %v = load i8, ptr %p  call void @f()  store i8 %v, ptr %p  ret void
    }""",
    gvn_keeps_the_flags_of_the_value_that_stays: """define i8 @t(i8 %x, i8 %y) {
        %a = add nsw i8 %x, %y  call void @use(i8 %a)  %b = add i8 %x, %y  ret i8 %b
    }""",
    jump_threading_compares_as_if_unsigned: """define void @t(i1 %c, i8 %x) {
        entry: br i1 %c, label %left, label %join
        left: call void @f()  %n = or i8 %x, -128  br label %join
        join: %v = phi i8 [ %n, %left ], [ %x, %entry ]  %t = icmp slt i8 %v, 5  br i1 %t, label %yes, label %no
        yes: call void @use(i8 1)  br label %no
        no: ret void
    }""",
}


@pytest.mark.parametrize("plant", TRIGGERS)
def test_the_prover_catches_it_too(plant, monkeypatch):
    def run():
        PassManager("jump-threading,gvn,dse", instruments=[Prover()]).run(parse(HEADER + TRIGGERS[plant]))

    run()
    plant(monkeypatch)
    with pytest.raises(PassError, match="the change is wrong"):
        run()
