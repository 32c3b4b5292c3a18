"""Work that got no marker is still found when it is stuck, and is neither blamed nor reported when it is not."""

import pytest


def dump_of(lab, scenario, **variables):
    dump = lab.watched("unmarked", scenario, CUHANG_TIMEOUT=1, **variables).reported_dump()
    assert dump["counts"]["unmarked_operations"] > 0
    return dump


@pytest.mark.parametrize(
    "scenario", ["unawaited", "destroyed_and_unawaited", "ended_thread", "behind_a_finished_legacy_tail"]
)
def test_stuck_kernel_is_named(lab, scenario):
    verdict = dump_of(lab, scenario)["verdict"]
    assert (verdict["kind"], verdict["culprit"]) == ("kernel_stuck", "stuck")


@pytest.mark.parametrize("scenario", ["two_threads", "late_marker"])
def test_kernels_that_nothing_tells_apart_are_both_named(lab, scenario):
    verdict = dump_of(lab, scenario)["verdict"]
    assert (verdict["kind"], verdict["culprit"]) == ("kernel_stuck", "quick or stuck")


def test_poll_is_reported_while_other_threads_go_on(lab):
    verdict = dump_of(lab, "polled_beside_other_work")["verdict"]
    assert [(waiter["call"], waiter["polls"]) for waiter in verdict["waiters"]] == [("cuStreamQuery", True)]
    assert "stuck" in verdict["summary"]


def test_finished_work_does_not_explain_a_stuck_call(lab):
    dump = dump_of(lab, "finished_before_a_stuck_call", FAKE_CUDA_BLOCK="cuMemHostAlloc")
    dump.assert_blames("driver_call_stuck", "cuMemHostAlloc")


def test_finished_work_is_not_blamed_for_a_stuck_copy(lab):
    verdict = dump_of(lab, "beside_a_stuck_copy")["verdict"]
    assert ([waiter["call"] for waiter in verdict["waiters"]], verdict["operations"]) == (["cuMemcpyHtoD"], [])


def test_finished_work_beside_an_ignored_kernel_is_no_stall(lab):
    job = lab.watched("unmarked", "beside_a_service_kernel", CUHANG_TIMEOUT=1, CUHANG_IGNORE_KERNELS="stuck")
    job.assert_undisturbed("done\n")


def test_call_that_was_left_by_longjmp_races_nothing(lab):
    job = lab.watched("unmarked", "after_a_call_was_left", CUHANG_TIMEOUT=2, FAKE_CUDA_BLOCK="cuMemsetD32Async")
    _, stuck = job.reported_dump().find("stuck")
    assert (stuck["legacy_sequence"], stuck["legacy_unmarked"], stuck["legacy_racing"]) == (1, 0, 0)


def test_long_queue_of_an_ended_thread_is_no_stall(lab):
    lab.watched("unmarked", "long_queue_of_an_ended_thread", CUHANG_TIMEOUT=1).assert_undisturbed("done\n")
