"""Contexts that end with work unfinished. The fake driver aborts if a marker of theirs is touched afterwards."""

import pytest


@pytest.fixture(params=["waits", "drops"])
def end_contexts_then(request, lab):
    """Starts the program on the driver that waits for such work, or with endless work on the one that drops it."""
    left_over, driver = {"waits": ("sleep", lab.driver_folder), "drops": ("spin", lab.driver_folder / "old")}[
        request.param
    ]
    return lambda behaviour: lab.watched(
        "context_reset", left_over, behaviour, CUHANG_TIMEOUT=1, LD_LIBRARY_PATH=driver
    )


def test_work_of_ended_contexts_is_no_stall(end_contexts_then):
    job = end_contexts_then("add")
    assert (job.status(), job.stdout, job.stderr, job.dump_files()) == (0, "done\n", "", [])


def test_hang_in_a_later_context_is_blamed_on_its_own_kernel(end_contexts_then):
    end_contexts_then("spin").reported_dump().assert_blames("kernel_stuck", "afresh")


def test_reset_that_waits_for_ever_blames_the_kernel(lab):
    dump = lab.watched("context_reset", "spin", "add").reported_dump()
    dump.assert_blames("kernel_stuck", "left_over")
    assert dump.main_thread["call"]["name"].startswith("cuDevicePrimaryCtxReset")
