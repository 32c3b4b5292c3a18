"""A stall from its start to its end: refresh, recovery, the kill, and time that does not count."""

import signal
import time

from dumps import Dump, names


def test_stall_has_one_dump_which_is_refreshed(lab):
    job = lab.watched("stuck_kernel")
    first = job.reported_dump()
    later = job.dump_where(lambda dump: dump["taken_at"] > first["taken_at"], "refresh")
    later.assert_blames("kernel_stuck", "count_down")
    assert job.dump_files() == [first.path]


def test_recovery_is_announced_and_saved(lab):
    job = lab.watched("held_kernel")
    stalled = job.reported_dump()
    stalled.assert_blames("kernel_stuck", "await_gate")
    job.go_on()
    dump = job.dump_where(lambda dump: dump["verdict"]["state"] == "recovered", "recovery")
    assert names(dump["verdict"]["culprit"], "await_gate")
    assert dump["recovered_at"] >= stalled["taken_at"]
    assert job.dump_files() == [stalled.path]
    job.until(lambda: "recovered" in job.stderr, "line about the recovery")
    job.go_on()
    assert job.status() == 0


def test_program_that_exits_right_after_a_stall_is_not_left_as_stuck(lab):
    job = lab.watched("unawaited_kernel")
    path = job.reported_dump().path
    job.go_on()
    assert job.status() == 0
    assert Dump(path)["verdict"]["state"] == "recovered"


def test_kill_after_ends_the_process_with_a_fresh_dump(lab):
    job = lab.watched("stuck_kernel", CUHANG_KILL_AFTER="1500ms")
    (record,) = job.until(job.records, "record")
    assert job.status() == 124
    assert not record.exists()
    dump = job.reported_dump()
    dump.assert_blames("kernel_stuck", "count_down")
    assert dump["taken_at"] - dump.find("count_down")[1]["queued_at"] >= 1.5
    assert "CUHANG_KILL_AFTER" in job.stderr


def test_kill_after_spares_a_long_wait_that_advances(lab):
    job = lab.watched("healthy_wait_behind", CUHANG_TIMEOUT=1, CUHANG_KILL_AFTER=1)
    assert (job.status(), job.stderr) == (0, "")


def test_time_spent_stopped_does_not_count(lab):
    job = lab.watched("held_kernel", CUHANG_TIMEOUT=3)
    job.await_line("launched")
    job.process.send_signal(signal.SIGSTOP)
    time.sleep(3.5)
    job.process.send_signal(signal.SIGCONT)
    time.sleep(0.7)
    job.go_on()
    job.go_on()
    assert (job.status(), job.stderr, job.dump_files()) == (0, "", [])
