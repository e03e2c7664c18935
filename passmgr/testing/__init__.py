"""A pytest kit for pass authors. The verifier and the check of kept analyses are always on.

    def test_it_removes_the_add():
        assert_transforms(MyPass, BEFORE, AFTER)

`passes` is whatever `PassManager` takes, and further keywords such as `settings` and `plugins` go to it. The helpers
that use LLVM need the llvmlite package.
"""

from passmgr.testing.behavior import assert_same_behavior
from passmgr.testing.llvm import assert_llvm_accepts, execute, host_layout
from passmgr.testing.refinement import assert_proves, assert_refines, can_prove
from passmgr.testing.transforms import analyze, assert_transforms, assert_unchanged, optimize, run_passes

__all__ = [
    "analyze",
    "assert_llvm_accepts",
    "assert_proves",
    "assert_refines",
    "assert_same_behavior",
    "assert_transforms",
    "assert_unchanged",
    "can_prove",
    "execute",
    "host_layout",
    "optimize",
    "run_passes",
]
