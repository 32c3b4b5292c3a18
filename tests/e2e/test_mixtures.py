"""Random runs of every kind of operation on one stream, with one planted hang or none.

A case is made from its name and a seed. Set MIXTURE_SEEDS to try more seeds than the first.
"""

import os
import random

import pytest

ACTIONS = {
    "kernel": "kernel",
    "slow": "kernel",
    "gated": "kernel",
    "copy": "copy",
    "upload": "copy",
    "memset": "fill",
    "record": "event_record",
    "wait": "event_wait",
    "graph": "graph",
    "host": "host_function",
}
STEPS = [*ACTIONS, "kernel", "kernel", "gated", "aside"]
HANGS = ["kernel", "copy", "upload", "memset", "record", "wait", "graph", "host"]

pytestmark = [
    pytest.mark.parametrize("seed", range(int(os.environ.get("MIXTURE_SEEDS", "1")))),
    pytest.mark.parametrize("driver", [".", "old"], ids=["new", "old"]),
    pytest.mark.parametrize("kind", ["legacy", "blocking", "non_blocking", "per_thread"]),
]


def some(dice: random.Random, steps: list[str]) -> list[str]:
    return dice.choices(steps, k=dice.choice([0, 1, 3, 10, 100]))


def plan(hang: str, name: str) -> tuple[list[str], list[str]]:
    """The steps before the hang and after it. A kernel's first launch is marked differently, so most are warm."""
    dice = random.Random(f"{hang} {name}")
    warm_up = ["kernel", "slow", "gated"] if dice.random() < 0.8 else []
    return warm_up + some(dice, [*STEPS, "sync"]), some(dice, STEPS)


def assert_head(dump, kind: str, before: list[str], hang: str, after: list[str]) -> None:
    case = " ".join([kind, *before, f"stuck_{hang}", *after])
    actions = [ACTIONS[step] for step in (*before, hang, *after) if step in ACTIONS]
    head = 1 + sum(step in ACTIONS for step in before)
    (stream,) = (each for each in dump["streams"] if each["id"] == dump.main_thread["call"]["waits_for"]["stream"])
    assert (stream["kind"], stream["queued"], stream["finished"]) == (kind, len(actions), head - 1), case
    unfinished = [each for each in stream["operations"] if each["progress"] != "finished"]
    assert [each["action"] for each in unfinished] == actions[head - 1 :], case
    assert unfinished[0]["progress"] in ("started", "first"), case
    assert all(each["progress"] == "queued" for each in unfinished[1:]), case
    verdict = dump["verdict"]
    if hang in ("record", "wait"):
        assert (verdict["kind"], verdict["culprit"]) == ("kernel_stuck", "elsewhere"), case
    else:
        assert verdict["operations"] == [{"stream": stream["id"], "sequence": head}], case
        assert hang == "host" or verdict["kind"] == "kernel_stuck", case


def test_planted_hang_is_the_head(lab, kind, driver, seed):
    """An event record can only be held up by another stream, which a non-blocking one does not follow."""
    plans = {
        hang: plan(hang, f"{kind} {driver} {seed}") for hang in HANGS if (hang, kind) != ("record", "non_blocking")
    }
    jobs = {
        hang: lab.watched("mixture", kind, *before, f"stuck_{hang}", *after, LD_LIBRARY_PATH=lab.driver_folder / driver)
        for hang, (before, after) in plans.items()
    }
    for hang, (before, after) in plans.items():
        assert_head(jobs[hang].reported_dump(), kind, before, hang, after)
        jobs[hang].end()


def test_run_that_finishes_unawaited_is_no_stall(lab, kind, driver, seed):
    plans = [plan("none", f"{kind} {driver} {seed} {last}")[0] + [last] for last in ("kernel", "record", "host")]
    jobs = [lab.watched("mixture", kind, *steps, "idle", LD_LIBRARY_PATH=lab.driver_folder / driver) for steps in plans]
    for job in jobs:
        job.assert_undisturbed("done\n")
