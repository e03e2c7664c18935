"""Objects in memory. A tag numbers one, and unknown functions of the tag give its extent and when it is freed.

Tags from `HIDDEN` up are for the objects that only the function knows of: its allocas, and its `noalias` and `byval`
arguments. A pointer from elsewhere can have such a tag only once the object has escaped.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from passmgr import ir
from passmgr_prove.logic import terms
from passmgr_prove.logic.terms import FALSE, TRUE, Term, apply, const, eq, ite, postorder, ule

TAG_BITS = TIME_BITS = 16
NULL = 0
FIRST_GLOBAL = 2  # A choice between 0 and 1 is simplified to its condition, in which the tags would not be seen.
HIDDEN = 1 << TAG_BITS - 1
INTEGER = HIDDEN
"""The tag of bytes that were stored as an integer."""
FIRST_ARGUMENT, FIRST_IN_TARGET, FIRST_IN_SOURCE = HIDDEN + 1, HIDDEN + 0x1000, HIDDEN + 0x4000
ANY_OUTER = -1


@dataclass
class Block:
    """An object whose tag is a constant. It has no `size` if the module does not settle that."""

    tag: Term
    name: str
    size: Term | None
    align: int = 1
    origin: ir.Value | None = None
    is_apart: bool = True
    """Whether no other object can ever share an address with it."""


def tag_of(number: int) -> Term:
    return const(TAG_BITS, number)


def among(raw: Term, escaped: Mapping[int, Term]) -> Term:
    """An unknown tag: that of an outer object, or of a hidden one whose condition holds."""
    numbers = sorted(number for number, when in escaped.items() if when is not FALSE)
    return terms.node("among", TAG_BITS, (raw, *(escaped[number] for number in numbers)), tuple(numbers))


def _expand_among(term: Term) -> Term:
    raw, *conditions = term.args
    allowed = terms.any_of(eq(raw, number) & when for number, when in zip(term.detail, conditions, strict=True))
    return terms.concat(allowed, terms.extract(raw, 0, TAG_BITS - 1))


terms.EXPANSIONS["among"] = _expand_among


def arms(term: Term) -> tuple[Term, ...]:
    return term.args[1:] if term.op == "ite" else ()


class Blocks:
    """What is known of the objects, on both sides."""

    def __init__(self, address_bits: int, is_null_valid: bool) -> None:
        self.address_bits, self.is_null_valid = address_bits, is_null_valid
        self._candidates: dict[Term, frozenset[int]] = {}

    def base(self, tag: Term) -> Term:
        return apply("base", self.address_bits, tag)

    def end(self, tag: Term) -> Term:
        return apply("end", self.address_bits, tag)

    def last_alive(self, tag: Term) -> Term:
        """After how many calls that may free memory it is still there, counting from 1."""
        return apply("last alive", TIME_BITS, tag)

    def is_writable(self, tag: Term) -> Term:
        return ~apply("is constant", 1, tag)

    def candidates(self, tag: Term) -> frozenset[int]:
        """The numbers that a tag may have, where `ANY_OUTER` stands for all below `HIDDEN`."""
        known = self._candidates
        if tag not in known:
            for each in postorder([tag], lambda each: () if each in known else arms(each)):
                if each in known:
                    continue
                if each.op == "ite":
                    known[each] = known[each.args[1]] | known[each.args[2]]
                else:
                    known[each] = frozenset((each.detail,) if each.op == "const" else (ANY_OUTER, *each.detail))
        return known[tag]

    def hidden_in(self, tag: Term) -> list[int]:
        return sorted(number for number in self.candidates(tag) if number > HIDDEN)

    def is_hidden(self, tag: Term) -> Term:
        numbers = self.candidates(tag)
        return FALSE if max(numbers) < HIDDEN else TRUE if min(numbers) >= HIDDEN else tag.sign

    def same(self, a: Term, b: Term) -> Term:
        if a is b or a.op == b.op == "const":
            return terms.truth(a is b)
        first, second = self.candidates(a), self.candidates(b)
        may_meet_outside = ANY_OUTER in first | second and min(first) < HIDDEN and min(second) < HIDDEN
        return eq(a, b) if may_meet_outside or not first.isdisjoint(second) else FALSE

    def facts_of_any(self, tag: Term) -> Term:
        """What holds of every object: it does not wrap round, and fills at most half of the addresses."""
        base, end = self.base(tag), self.end(tag)
        facts = ule(base, end) & ~(end - base).sign
        if self.is_null_valid:
            return facts & (~eq(tag, NULL) | eq(base, 0))
        return facts & ite(eq(tag, NULL), eq(end, 0), ~eq(base, 0) | eq(end, 0))

    def facts_of(self, block: Block) -> Term:
        """What holds of a global or an alloca."""
        base, facts = self.base(block.tag), self.facts_of_any(block.tag)
        if block.size is not None:
            facts &= block.size.sign | eq(self.end(block.tag), base + block.size)
        return facts & ~eq(base, 0) & is_aligned(base, block.align) & eq(self.last_alive(block.tag), -1)

    def are_disjoint(self, a: Term, b: Term) -> Term:
        return eq(a, b) | ule(self.end(a), self.base(b)) | ule(self.end(b), self.base(a))


def is_aligned(address: Term, align: int) -> Term:
    return eq(terms.extract(address, 0, min(align.bit_length() - 1, address.width)), 0) if align > 1 else TRUE
