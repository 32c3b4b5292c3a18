"""Programs that a careless watchdog would report or break run as they do without cuhang."""

import pytest

OUTCOMES = {
    "healthy_brief": (3, "42 7\n"),
    "healthy_capture": (0, "1000\n"),
    "healthy_free_race": (0, "done\n"),
    "healthy_idle": (0, "done\n"),
    "healthy_long_queue": (0, "done\n"),
    "healthy_per_thread": (0, "4\n"),
    "healthy_persistent": (0, "50\n"),
    "healthy_training": (0, "80\n"),
    "healthy_wait_behind": (0, "done\n"),
}


def assert_undisturbed(job, program):
    status, stdout = OUTCOMES[program]
    job.assert_undisturbed(stdout, status)


@pytest.mark.parametrize("program", OUTCOMES)
def test_same_outcome_and_no_dump(lab, program):
    assert_undisturbed(lab.watched(program, CUHANG_TIMEOUT=1), program)


@pytest.mark.parametrize("program", ["healthy_brief", "healthy_capture", "healthy_training"])
def test_on_an_old_driver(lab, program):
    assert_undisturbed(lab.watched(program, CUHANG_TIMEOUT=1, LD_LIBRARY_PATH=lab.driver_folder / "old"), program)


def test_blocked_marker_query_does_not_hold_up_the_program(lab):
    job = lab.watched("healthy_persistent", CUHANG_TIMEOUT=60, FAKE_CUDA_BLOCK="cuEventQuery")
    assert_undisturbed(job, "healthy_persistent")
