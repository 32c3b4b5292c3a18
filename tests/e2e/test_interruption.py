"""A program that is ended long before the timeout is still explained, with nothing but the preload."""

import os
import signal
import time

import pytest
from jobs import await_end, family, records_of

USERS_PATIENCE = 3


def start_waiting(lab, scenario: str):
    job = lab.watched("waits", scenario, CUHANG_TIMEOUT=60)
    job.await_line("waiting")
    job.records()
    time.sleep(USERS_PATIENCE)
    return job


def end(job, send, number: int) -> None:
    """Returns when the collector, which outlives the program, has gone too."""
    members = family(job.pid)
    send(job.pid, number)
    assert job.status() == -number
    await_end(*members)


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)], ids=["^C", "kill"]
)
def test_stuck_program_is_reported_as_it_ends(lab, send, number):
    job = start_waiting(lab, "endless_kernel")
    # The program, the supervisor and the collector, which is ready once it has the record.
    job.until(lambda: [pid for pid in family(job.pid)[2:] if records_of(pid)], "collector")
    assert (job.stderr, job.dump_files()) == ("", [])
    end(job, send, number)
    dump = job.reported_dump()
    dump.assert_blames("kernel_stuck", "endless")
    assert (dump["trigger"], job.stderr.count("cuhang: ")) == ("interrupt", 1)
    job.assert_says("in cuCtxSynchronize", "waits.cpp:")


def test_program_that_is_getting_on_ends_in_silence(lab):
    job = start_waiting(lab, "long_queue")
    end(job, os.killpg, signal.SIGINT)
    job.assert_undisturbed("waiting\n", -signal.SIGINT)
