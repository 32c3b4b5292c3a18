"""Healthy programs that a marker at the wrong moment would deadlock. Delayed calls make that moment long."""

import itertools

import pytest
from test_fake_driver import EXCLUSIVE_WAITS

RACES = [
    *(f"exclusive non_blocking {call}" for call in EXCLUSIVE_WAITS),
    *(f"exclusive non_blocking {call}" for call in ("growing_launch", "growing_instantiation")),
    *(f"exclusive non_blocking {call}" for call in ("captured_Kernel", "edited_Kernel")),
    "exclusive legacy cuMemFree",
    "copy legacy same",
    "copy non_blocking same",
    "copy blocking legacy",
    "copy per_thread legacy",
    "copy legacy blocking",
    "copy non_blocking non_blocking",
    "consumer non_blocking copy",
    "consumer blocking copy",
    "consumer non_blocking full_queue",
]


@pytest.mark.parametrize("race", RACES)
def test_race_ends_as_it_does_without_cuhang(lab, race):
    drivers = ["."] if "Library" in race or "Kernel" in race else [".", "old"]
    delays = [None] if "full_queue" in race else ["cuEventRecord", "cuLaunchKernel"]
    jobs = [lab.bare("races", *race.split())]
    for driver, delayed in itertools.product(drivers, delays):
        variables = {"LD_LIBRARY_PATH": lab.driver_folder / driver, "FAKE_CUDA_DELAY": delayed}
        jobs.append(lab.watched("races", *race.split(), CUHANG_TIMEOUT=3, CUHANG_KILL_AFTER=3, **variables))
    for job in jobs:
        job.assert_undisturbed("done\n")


@pytest.mark.parametrize("driver", [".", "old"], ids=["new", "old"])
@pytest.mark.parametrize("streams", ["non_blocking same", "legacy same", "legacy blocking", "blocking legacy"])
def test_queue_that_fills_while_a_marker_is_on_its_way(lab, streams, driver):
    variables = {"LD_LIBRARY_PATH": lab.driver_folder / driver, "FAKE_CUDA_PREEMPT": "cuEventRecord"}
    bare = lab.bare("races", "fill", *streams.split(), **variables)
    watched = lab.watched("races", "fill", *streams.split(), CUHANG_TIMEOUT=3, CUHANG_KILL_AFTER=3, **variables)
    bare.assert_undisturbed("done\n")
    watched.assert_undisturbed("done\n")
