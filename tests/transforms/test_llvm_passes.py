import pytest

import passmgr
from passmgr.testing import assert_same_behavior, optimize

TEXT = """
@step = constant i32 8
define i32 @helper(i32 %x) {
  %step = load i32, ptr @step
  %y = mul i32 %x, %step
  ret i32 %y
}
define i32 @f(i32 %x) {
  %slot = alloca i32
  %y = call i32 @helper(i32 %x)
  store i32 %y, ptr %slot
  %r = load i32, ptr %slot
  ret i32 %r
}
"""


@pytest.fixture
def opt(tool, monkeypatch):
    monkeypatch.setenv("PASSMGR_OPT", tool("opt-22"))


@pytest.mark.parametrize("jobs", [1, 2])
def test_llvms_passes_run_between_ours(opt, jobs):
    passes = "dce,llvm<cgscc(inline),function(instcombine<max-iterations=2>)>,simplifycfg,dce"
    after = assert_same_behavior(passes, TEXT, "f", [(3,)], jobs=jobs)
    assert after.count("shl i32") == 2 and "call" not in after


def test_later_passes_see_the_new_globals(opt):
    module = passmgr.parse(TEXT)
    passmgr.PassManager("llvm<verify>").run(module)
    module.rename(module.function("helper"), "other")
    assert module.users_of(module.function("other"))[0].function is module.function("f")


def test_what_opt_refuses_is_passed_on(opt):
    with pytest.raises(passmgr.PassError, match="unknown pass name 'no-such-pass'"):
        optimize("llvm<no-such-pass>", TEXT)


def test_a_missing_opt_gets_a_plain_message(monkeypatch, tmp_path):
    monkeypatch.delenv("PASSMGR_OPT", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(passmgr.PassError, match="opt is not on the PATH") as caught:
        optimize("llvm<licm>", TEXT)
    assert "Traceback" not in str(caught.value)
