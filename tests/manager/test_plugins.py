import os
import subprocess
import sys

import pytest

import passmgr
from passmgr import PassManager, PipelineError, PluginError
from passmgr.manager.plugins.registry import CORE, Registry
from tests.manager import samples


def a_pass(name, offer=None):
    source = (
        f"class It(FunctionPass):\n    name = {name!r}\n    def run(self, function, analyses): self.count(__name__)\n"
    )
    return source + (f"@hookimpl\ndef passmgr_default_passes(): return [Offer{offer!r}]\n" if offer else "")


def who_runs(manager):
    return [source for _, source in manager.run(passmgr.parse(samples.diamonds("f"))).statistics]


def test_a_pass_is_found_through_its_entry_point(install):
    install("good-plugin", a_pass("good"))
    manager = PassManager("good")
    assert who_runs(manager) == ["good_plugin"]
    assert manager.warnings == []


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import not_installed", "No module named 'not_installed'"),
        ("raise SystemExit(3)", "SystemExit"),
        ("PASSMGR_API = 2", "wants version 2"),
        ("@hookimpl\ndef passmgr_pases(): return []", "passmgr_pases"),
        ("@hookimpl\ndef passmgr_passes(surprise): return []", "surprise"),
        ("@hookimpl\ndef passmgr_passes(): return [int]", "not a subclass"),
        ("class Nameless(FunctionPass): pass", "needs a `name`"),
        (a_pass("fixpoint"), "a word of pipelines"),
        (a_pass("early", ("clenup", "early")), "did you mean 'cleanup'"),
    ],
)
def test_a_broken_plugin_is_named_and_the_others_work(install, source, reason):
    install("broken-plugin", source)
    install("good-plugin", a_pass("good"))
    manager = PassManager("good")
    assert who_runs(manager) == ["good_plugin"]
    [warning] = manager.warnings
    assert "broken-plugin" in warning
    assert reason in warning
    with pytest.raises(PipelineError, match="broken-plugin"):
        PassManager("what-it-offered")


def test_a_name_stays_with_the_plugin_that_had_it_first(install):
    os.utime(install("z-older", a_pass("same")) / "RECORD", (1, 1))
    install("a-newer", a_pass("same"))
    manager = PassManager("same")
    assert who_runs(manager) == ["z_older"]
    assert manager.warnings == ["the pass 'same' of the plugin a-newer was not loaded: z-older has that name"]


def test_default_is_ordered_by_stage_then_order_then_text(install):
    offers = {
        "a": ("cleanup", 50),
        "b": ("prepare", 60),
        "d": ("prepare", 50),
        "c": ("prepare", 50),
        "e": ("repeat", 0),
    }
    for name, (stage, order) in offers.items():
        install(f"offer-{name}", a_pass(f"my-{name}", (stage, f"my-{name}", order)))
    install("offer-wrong", a_pass("wrong", ("late", "absent")))
    manager = PassManager("default")
    assert [source[-1] for source in who_runs(manager) if source.startswith("offer_")] == list("cdbea")
    assert "fixpoint<4>(my-e" in manager.pipeline
    assert ["offer-wrong" in warning for warning in manager.warnings] == [True]


def test_default_says_when_no_plugin_offers_anything():
    registry = Registry()
    registry.plugins = [plugin for plugin in registry.plugins if plugin.source == CORE]
    report = PassManager("default", plugins=registry).run(passmgr.parse(samples.diamonds("f")))
    assert "no plugin offers passes to `default`" in report.warnings[0]


def test_a_file_needs_no_hooks_and_two_managers_do_not_share_it(tmp_path):
    path = tmp_path / "json.py"
    path.write_text(
        "from passmgr import FunctionPass\n"
        "seen = []\n"
        "class Base(FunctionPass):\n"
        "    def run(self, function, analyses):\n"
        "        seen.append(function)\n"
        "        self.count(str(len(seen)))\n"
        "class Mine(Base):\n"
        "    name = 'mine'\n"
    )
    first, second = PassManager("mine", plugins=[path]), PassManager("mine", plugins=[path])
    assert who_runs(first) == who_runs(second) == ["1"]
    assert os.listdir(tmp_path) == ["json.py"]
    with pytest.raises(PipelineError, match="unknown pass 'mine'"):
        PassManager("mine")


def test_a_plugin_that_was_asked_for_is_refused_with_its_own_traceback(tmp_path):
    path = tmp_path / "mine.py"
    with pytest.raises(PluginError, match="no such file"):
        PassManager("", plugins=[path])
    path.write_text("\n1 / 0\n")
    with pytest.raises(PluginError, match=r'mine\.py", line 2') as refusal:
        PassManager("", plugins=[path])
    assert "registry.py" not in str(refusal.value)
    path.write_text("from passmgr import *\n" + a_pass("look"))
    with pytest.raises(PluginError, match="has that name"):
        PassManager("", plugins=[samples, path])


def deferring(name, target):
    return f"from passmgr import Deferred\n@hookimpl\ndef passmgr_passes(): return [Deferred({name!r}, {target!r})]\n"


def test_a_deferred_pass_is_found_by_its_name_and_by_its_class(install):
    install("lazy-plugin", a_pass("lazy") + deferring("lazy", "lazy_plugin:It"))
    assert who_runs(PassManager("lazy")) == ["lazy_plugin"]
    assert Registry().source_of(sys.modules["lazy_plugin"].It) == "lazy-plugin"
    assert "lazy" in Registry().passes


@pytest.mark.parametrize(("target", "reason"), [("absent:It", "No module named"), ("lazy_plugin:It", "named 'other'")])
def test_a_broken_deferred_pass_troubles_only_those_who_ask_for_it(install, target, reason):
    install("lazy-plugin", a_pass("other") + deferring("lazy", target))
    assert PassManager("dce").warnings == []
    with pytest.raises(PipelineError, match=f"'lazy' of the plugin lazy-plugin was not loaded: .*{reason}"):
        PassManager("lazy")


def test_a_pipeline_imports_only_the_passes_that_it_names():
    program = "import sys, passmgr; passmgr.PassManager('verify'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "passmgr.transforms.verify" in loaded
    assert "passmgr.transforms.hoist" not in loaded
    assert [
        name
        for name in loaded
        if name.startswith("passmgr_") and name.partition(".")[2] not in ("", "plugin", "options")
    ] == []
