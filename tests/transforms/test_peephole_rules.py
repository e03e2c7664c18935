"""Each rule fires on its example, and not on its near miss."""

import pytest

from passmgr.testing import run_passes
from passmgr.transforms.peephole.rules import RULES


def firings(rule, example):
    _, report = run_passes("peephole<thorough>", rule.module_text(example))
    return report.statistics.get(("peephole", rule.name), 0)


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_a_rule_fires_on_its_example_but_not_on_the_near_miss(rule):
    assert firings(rule, rule.example)
    assert not firings(rule, rule.near_miss)


def test_names_are_unique():
    assert len({rule.name for rule in RULES}) == len(RULES)
