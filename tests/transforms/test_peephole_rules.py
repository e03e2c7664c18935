"""Each rule fires on its example, and not on its near miss."""

import pytest

from passmgr import PassManager, parse
from passmgr.transforms.peephole.rules import RULES


@pytest.fixture(scope="module")
def manager():
    return PassManager("peephole<thorough>", verify_each=True)


def firings(manager, rule, example):
    report = manager.run(parse(rule.module_text(example)))
    return report.statistics.get(("peephole", rule.name), 0)


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)
def test_a_rule_fires_on_its_example_but_not_on_the_near_miss(manager, rule):
    assert firings(manager, rule, rule.example)
    assert not firings(manager, rule, rule.near_miss)


def test_names_are_unique():
    assert len({rule.name for rule in RULES}) == len(RULES)
