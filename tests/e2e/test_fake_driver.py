"""The fake driver keeps the rules that the other tests rely on."""

import signal

import pytest

RULES = [
    "legacy_order",
    "full_queue",
    "stream_query",
    "events_take_no_room",
    "loaded_library",
    "ending_waits",
    "capture",
    "legacy_beside_capture",
    "launch_completion",
    "launch_completion_on_full_gpu",
    "foreign_event",
    "lazy_loading",
    "late_fault",
    "launch_limits",
    "look_up",
]
EXCLUSIVE_WAITS = [
    "cuMemFree",
    "cuMemFreeHost",
    "cuMemHostUnregister",
    "cuArrayDestroy",
    "cuCtxSetLimit",
    "cuModuleLoadData",
    "cuLibraryUnload",
    "cuKernelGetFunction",
]

# What each waiting call, on each kind of stream, holds up.
BY_SHARED_LOCK = {"create_event", "destroy_stream", "legacy_stream", "same_stream"}
BY_EXCLUSIVE_LOCK = BY_SHARED_LOCK | {"other_stream"}
HELD_UP = {
    **{f"{call} non_blocking": BY_EXCLUSIVE_LOCK for call in EXCLUSIVE_WAITS},
    "cuMemcpyHtoD legacy": BY_EXCLUSIVE_LOCK,
    "cuMemcpyDtoH blocking": BY_EXCLUSIVE_LOCK,
    "cuMemcpyDtoHAsync non_blocking": BY_SHARED_LOCK,
    "cuLaunchKernel legacy": BY_EXCLUSIVE_LOCK | {"query_stream"},
    "cuLaunchKernel non_blocking": BY_SHARED_LOCK | {"query_stream"},
    "cuStreamSynchronize legacy": set(),
    "cuCtxSynchronize legacy": set(),
    "cuEventSynchronize legacy": set(),
    "cuModuleUnload legacy": set(),
}


@pytest.mark.parametrize("rule", RULES)
def test_rule_holds(lab, rule):
    job = lab.bare("fake_rules", rule)
    assert (job.status(), job.stdout) == (0, "holds\n"), job.stderr


@pytest.mark.parametrize("wait", HELD_UP)
def test_waiting_call_holds_its_locks(lab, wait):
    job = lab.bare("fake_locks", *wait.split())
    assert (job.status(), set(job.stdout.split())) == (0, HELD_UP[wait]), job.stderr


def test_event_of_a_dead_context_aborts(lab):
    job = lab.bare("fake_rules", "stale_event")
    assert job.status() == -signal.SIGABRT
    assert "an event of a destroyed context" in job.stderr
