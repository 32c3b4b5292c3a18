"""The fake driver keeps the rules that the other tests rely on."""

import signal

import pytest

RULES = ["legacy_order", "full_queue", "driver_lock", "capture", "launch_completion", "foreign_event", "look_up"]


@pytest.mark.parametrize("rule", RULES)
def test_rule_holds(lab, rule):
    job = lab.bare("fake_rules", rule)
    assert (job.status(), job.stdout) == (0, "holds\n"), job.stderr


def test_event_of_a_dead_context_aborts(lab):
    job = lab.bare("fake_rules", "stale_event")
    assert job.status() == -signal.SIGABRT
    assert "an event of a destroyed context" in job.stderr
