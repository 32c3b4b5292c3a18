"""`cuhang dump PID`."""

import stat

from dumps import line_of, names


def test_idle_process_is_healthy_and_goes_on(lab):
    job = lab.watched("memory_use")
    job.await_line("allocated")
    dump = lab.requested_dump(job)
    assert (dump["trigger"], dump["verdict"]["kind"], dump["verdict"]["state"]) == ("request", "healthy", "ok")
    assert stat.S_IMODE(dump.path.stat().st_mode) == 0o600
    job.go_on()
    assert job.status() == 0


def test_device_memory_and_recent_results(lab):
    job = lab.watched("memory_use")
    job.await_line("allocated")
    dump = lab.requested_dump(job)
    held = {gpu["index"]: (gpu["allocated_bytes"], gpu["allocations"]) for gpu in dump["gpus"]}
    assert held == {0: (3 << 20, 2), 1: (5 << 20, 1)}
    last = dump.main_thread["recent_calls"][-1]
    assert last["name"].startswith("cuMemAlloc")
    assert last["result"] == 2


def test_process_without_the_library_gives_stacks_and_no_guess(lab):
    job = lab.bare("held_kernel")
    job.await_line("launched")
    dump = lab.requested_dump(job)
    assert not dump["process"]["recorded"]
    assert dump["verdict"]["kind"] == "unknown"
    assert dump["gaps"] != []
    assert dump.frame_of_main()["file"].endswith("held_kernel.cpp")
    job.go_on()
    job.go_on()
    assert job.status() == 0


def test_stalled_process_gives_the_same_answer_on_request(lab):
    job = lab.watched("stuck_kernel")
    job.reported_dump()
    dump = lab.requested_dump(job)
    dump.assert_blames("kernel_stuck", "count_down")
    assert dump.frame_of_main()["line"] == line_of("stuck_kernel.cpp", "cuCtxSynchronize")


def test_killed_process_is_read_from_its_record(lab):
    job = lab.watched("stuck_kernel")
    job.reported_dump()
    job.records()
    job.process.kill()
    job.status()
    dump = lab.requested_dump(job)
    assert dump["process"]["state"] == "ended"
    assert dump["verdict"]["kind"] == "kernel_stuck"
    assert names(dump["verdict"]["culprit"], "count_down")
    assert dump.main_thread["call"]["name"] == "cuCtxSynchronize"


def test_process_that_is_gone_without_a_record(lab):
    job = lab.bare("healthy_brief")
    job.status()
    request = lab.cuhang("dump", job.pid)
    assert request.status() > 0
    assert str(job.pid) in request.stderr
