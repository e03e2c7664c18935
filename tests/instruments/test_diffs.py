import random
import subprocess

from passmgr.instruments.diffs import compare, unified


def edited(rng, size, alphabet):
    old = [f"line {rng.randrange(alphabet)}" for _ in range(size)]
    new = list(old)
    for _ in range(rng.randrange(8)):
        at = rng.randrange(len(new) + 1)
        new[at : at + rng.randrange(4)] = [f"line {rng.randrange(alphabet)}" for _ in range(rng.randrange(4))]
    return old, new


def test_a_comparison_holds_both_sides():
    rng = random.Random(1)
    for _ in range(300):
        old, new = edited(rng, rng.choice([0, 1, 30, 450]), rng.choice([9, 40, 10_000]))
        marked = compare(old, new)
        assert [line[1:] for line in marked if line[0] != "+"] == old
        assert [line[1:] for line in marked if line[0] != "-"] == new


def test_patch_applies_the_hunks_at_the_lines_that_they_name(tool, tmp_path):
    rng, path = random.Random(2), tmp_path / "text"
    for _ in range(30):
        old, new = edited(rng, rng.choice([0, 5, 80]), 50)
        path.write_text("".join(f"{line}\n" for line in old))
        hunks = unified(compare(old, new))
        done = subprocess.run([tool("patch"), "-uF0", path], input=hunks, text=True, capture_output=True, check=True)
        assert "offset" not in done.stdout
        assert path.read_text().splitlines() == new


def test_a_long_function_with_many_small_edits_shows_just_those():
    old = [line for number in range(30_000) for line in (f"%{number} = add", "call void @tick()")]
    new = [line for index, line in enumerate(old) if index % 6]
    assert [line for line in compare(old, new) if line[0] != " "] == [f"-{line}" for line in old[::6]]
