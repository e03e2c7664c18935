"""Line diffs in about linear time.

Most lines of IR occur once, so those that keep their order anchor the two sides, as in Bram Cohen's patience diff.
`difflib`, which is quadratic on a long function with many small edits, sees only the gaps between anchors.
"""

from __future__ import annotations

import bisect
import difflib
from collections import Counter
from collections.abc import Iterator, Sequence

_CONTEXT = 3
_LARGEST_GAP = 200
_COLORS = {"-": "\x1b[31m", "+": "\x1b[32m", "@": "\x1b[36m"}


def compare(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """Every line of both sides, after a mark: `-`, `+` or a space."""
    marked: list[str] = []
    left = right = 0
    for i, j in _anchors(old, new):
        if left < i or right < j:
            marked += _compare_gap(old[left:i], new[right:j])
        marked.append(" " + old[i])
        left, right = i + 1, j + 1
    marked += _compare_gap(old[left:], new[right:])
    return marked


def unified(marked: Sequence[str], color: bool = False) -> str:
    """The changed lines with a little context, in hunks as `diff -u` has them."""
    spans: list[list[int]] = []
    for index, line in enumerate(marked):
        if line[0] != " ":
            if not spans or index - _CONTEXT > spans[-1][1]:
                spans.append([max(0, index - _CONTEXT), 0])
            spans[-1][1] = index + _CONTEXT + 1
    lines: list[str] = []
    old = new = done = 0
    for start, end in spans:
        old, new, done = old + start - done, new + start - done, end
        hunk = marked[start:end]
        old_size, new_size = (sum(line[0] != other for line in hunk) for other in "+-")
        lines += [f"@@ -{old + bool(old_size)},{old_size} +{new + bool(new_size)},{new_size} @@", *hunk]
        old, new = old + old_size, new + new_size
    return "".join(f"{_COLORS[line[0]]}{line}\x1b[0m\n" if color and line[0] != " " else f"{line}\n" for line in lines)


def _anchors(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int]]:
    """The longest run, in order on both sides, of the lines that each side has once."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_new[line] == 1 == in_old[line]}
    tops: list[int] = []
    links: dict[int, tuple[int, int]] = {}  # From a place in `new`: its place in `old`, and the anchor before it.
    for i, line in enumerate(old):
        if (j := places.get(line)) is not None:
            pile = bisect.bisect(tops, j)
            links[j] = i, tops[pile - 1] if pile else -1
            tops[pile : pile + 1] = [j]
    found = []
    last = tops[-1] if tops else -1
    while last >= 0:
        found.append((links[last][0], last))
        last = links[last][1]
    return found[::-1]


def _compare_gap(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    """A long gap is taken a window at a time, which may show more lines as changed than were."""
    left = right = 0
    while left < len(old) and right < len(new):
        before, after = old[left : left + _LARGEST_GAP], new[right : right + _LARGEST_GAP]
        runs = difflib.SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
        # What follows the last match may yet match in the next window.
        i = j = 0
        for start, other_start, size in runs[:-1] or runs:
            yield from ("-" + line for line in before[i:start])
            yield from ("+" + line for line in after[j:other_start])
            yield from (" " + line for line in before[start : start + size])
            i, j = start + size, other_start + size
        left, right = left + i, right + j
    yield from ("-" + line for line in old[left:])
    yield from ("+" + line for line in new[right:])
