"""Unusual programs: several GPUs, the legacy stream's order, signal handlers, a stderr that nobody reads."""

import pytest


@pytest.mark.parametrize(
    ("scenario", "blocked"),
    [
        ("queue_beside_copy", None),
        ("full_pool", None),
        ("release_too_often", None),
        ("reset_in_handler", "cuCtxSynchronize"),
        ("jump_out_of_call", "cuCtxSynchronize"),
    ],
)
def test_healthy_program_is_undisturbed(lab, scenario, blocked):
    job = lab.watched("corners", scenario, CUHANG_TIMEOUT=1.2, FAKE_CUDA_BLOCK=blocked)
    if scenario == "full_pool":  # It ends with _exit, and the harness removes the records that it has seen.
        job.until(job.records, "record")
    job.assert_undisturbed("done\n")


@pytest.mark.parametrize(
    ("scenario", "kind", "call"),
    [
        ("legacy_sync", "kernel_stuck", "cuStreamSynchronize"),
        ("legacy_copy", "kernel_stuck", "cuMemcpyDtoH"),
        ("legacy_poll", "kernel_stuck", "cuStreamQuery"),
        ("free_beside_other_gpu", "implicit_sync", "cuMemFree"),
    ],
)
def test_older_kernel_that_is_not_waited_for_is_not_blamed(lab, scenario, kind, call):
    job = lab.watched("corners", scenario, CUHANG_IGNORE_KERNELS="bystander")
    dump = job.reported_dump()
    dump.assert_blames(kind, "culprit")
    assert [waiter["call"] for waiter in dump["verdict"]["waiters"]] == [call]


def test_kill_does_not_wait_for_a_full_stderr(lab):
    job = lab.watched("corners", "full_stderr", CUHANG_KILL_AFTER=1)
    assert job.status() == 124
    job.dump_where(lambda dump: dump["verdict"]["culprit"] == "culprit", "dump")


@pytest.mark.parametrize(("scenario", "tracer"), [("own_tracer", "1"), ("ended_tracer", "0"), ("parents_tracer", "0")])
def test_programs_own_tracer_is_given_back(lab, scenario, tracer):
    job = lab.watched("corners", scenario, SHOW_TRACER=1)
    job.until(lambda: len(job.stdout.split()) == 2, "second change of tracer")
    borrowed, given_back = job.stdout.split()
    assert given_back == tracer
    assert int(borrowed) > 1
