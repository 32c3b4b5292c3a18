"""Programs that are stuck outside CUDA, and ones that only look it."""

import sys
import time

import pytest
from dumps import ROOT, line_of

PROGRAM = ROOT / "tests/programs/host_stalls.py"


def start(lab, case: str):
    job = lab.watched(sys.executable, PROGRAM, case, "cuda")
    job.await_line("ready")
    time.sleep(1)  # A shorter pause is never a stall.
    return job


def place(function: str, text: str) -> str:
    return f"{function} (host_stalls.py:{line_of('host_stalls.py', text)})"


def test_forked_worker_on_an_inherited_lock(lab):
    dump = lab.requested_dump(start(lab, "inherited_lock"))
    dump.assert_blames("host_stall", place("load_batch", "cache_lock.acquire()"))
    (worker,) = dump["children"]
    parent_step, worker_step = dump["verdict"]["chain"]
    assert place("inherited_lock", "batches.get()") in parent_step
    assert f"Child process {worker['pid']}" in worker_step
    assert "spawn" in dump["verdict"]["advice"]
    assert "forked after CUDA" in " ".join(dump["verdict"]["notes"])
    assert f"child {worker['pid']} " in lab.cuhang("show", dump.path).stdout


def test_stale_lock_file_and_the_test_that_met_it(lab):
    dump = lab.requested_dump(start(lab, "stale_lock_file"))
    dump.assert_blames("host_stall", "stale_lock_file")
    assert dump.main_thread["motion"] == "polling"
    assert dump["process"]["test"] == "test_build.py::test_extension (call)"
    assert "not-for-the-dump" not in dump.path.read_text()


def test_loop_that_sleeps_in_epoll_is_seen_to_poll(lab):
    job = start(lab, "event_loop")
    assert [lab.requested_dump(job).main_thread["motion"] for _ in range(3)] == ["polling"] * 3


def test_dead_helper_needs_no_record(lab):
    job = lab.command(sys.executable, PROGRAM, "dead_helper")
    job.await_line("ready")
    dump = lab.requested_dump(job)
    dump.assert_blames("host_stall", place("dead_helper", "os.read(answers"))
    assert dump.main_thread["file"].startswith("pipe:")
    assert "was killed by signal 9" in dump["verdict"]["summary"]


def test_file_lock_names_its_holder(lab):
    holder = lab.command(sys.executable, PROGRAM, "hold_file")
    holder.await_line("ready")
    job = lab.command("env", "-C", holder.folder, sys.executable, PROGRAM, "file_lock")
    job.await_line("ready")
    dump = lab.requested_dump(job)
    dump.assert_blames("host_stall", "file_lock")
    assert dump.main_thread["lock"] == {"kind": "file lock", "name": str(holder.folder / "lock"), "owner": holder.pid}


def test_two_mutexes(lab):
    job = lab.bare("mutex_deadlock")
    job.await_line("ready")
    dump = lab.requested_dump(job)
    dump.assert_blames("host_stall", f"mutex_deadlock.cpp:{line_of('mutex_deadlock.cpp', 'second(accounts)')}")
    main, auditor = dump["threads"]
    assert main["lock"] == {"kind": "mutex", "name": "bank::ledger", "owner": auditor["id"]}
    assert auditor["lock"] == {"kind": "mutex", "name": "bank::accounts", "owner": main["id"]}
    assert "deadlocked" in dump["verdict"]["summary"]
    assert f"bank::ledger, held by thread {auditor['id']}" in " ".join(lab.cuhang("show", dump.path).stdout.split())


def test_spinning(lab):
    dump = lab.requested_dump(start(lab, "spinning"))
    dump.assert_blames("host_stall", "spinning")
    assert dump.main_thread["motion"] == "spinning"


@pytest.mark.parametrize(
    ("case", "motion"), [("moving", "moving"), ("busy_worker", "blocked"), ("reading_input", "blocked")]
)
def test_near_misses_are_healthy(lab, case, motion):
    dump = lab.requested_dump(start(lab, case))
    assert (dump["verdict"]["kind"], dump.main_thread["motion"]) == ("healthy", motion)
