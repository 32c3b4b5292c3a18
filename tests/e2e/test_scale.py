"""When there is more than the record holds, what explains the hang is kept, and nothing grows without bound."""

import os
import re
import signal

import pytest
from dumps import line_of


def dump_of(lab, scenario):
    """Taken once everything is queued, however long that took: the timeout is for the verdict."""
    job = lab.watched("scale", scenario)
    job.await_line("queued")
    job.reported_dump()
    return lab.requested_dump(job)


def lines_of(dump, operation):
    return [frame["line"] for frame in dump.frames(operation) if frame.get("file", "").endswith("/scale.cpp")]


def test_oldest_operations_survive_a_full_pool(lab):
    dump = dump_of(lab, "deep_queues_stuck")
    dump.assert_blames("kernel_stuck", "stuck")
    assert dump["counts"]["dropped_operations"] > 0
    assert [(stream["queued"], stream["finished"]) for stream in dump["streams"]] == [(1001, 0)] * 8
    for stream in dump["streams"]:
        head = stream["operations"][0]
        assert (head["sequence"], head["name"]) == (1, "stuck")
        assert lines_of(dump, head)[0] == line_of("scale.cpp", "head of a deep queue")
        assert sum(1 + operation["dropped_before"] for operation in stream["operations"]) == 1001


@pytest.mark.parametrize(
    ("scenario", "output"), [("deep_queues_advancing", "queued\ndone\n"), ("last_release", "done\n")]
)
def test_long_wait_that_advances_is_no_stall(lab, scenario, output):
    lab.watched("scale", scenario, CUHANG_TIMEOUT=1).assert_undisturbed(output)


def test_name_and_site_outlast_fifty_thousand_other_kernels(lab):
    dump = dump_of(lab, "many_kernels")
    dump.assert_blames("kernel_stuck", "stuck")
    assert dump["counts"]["kernel_launches"] == 50001
    assert lines_of(dump, dump.find("stuck")[1])[0] == line_of("scale.cpp", "flood of names")


def test_each_of_256_threads_is_seen_waiting(lab):
    dump = dump_of(lab, "many_threads")
    dump.assert_blames("kernel_stuck", "stuck")
    waiting = [thread for thread in dump["threads"] if thread.get("call", {}).get("name") == "cuEventSynchronize"]
    assert (len(waiting), dump["counts"]["dropped_threads"]) == (256, 0)
    assert all(lines_of(dump, thread)[0] == line_of("scale.cpp", "cuEventSynchronize") for thread in waiting)


def test_threads_and_streams_that_are_gone_make_room(lab):
    dump = dump_of(lab, "churn")
    dump.assert_blames("kernel_stuck", "stuck")
    assert lines_of(dump, dump.find("stuck")[1])[0] == line_of("scale.cpp", "After the churn")
    assert dump["counts"]["kernel_launches"] == 4001
    assert (dump["counts"]["dropped_threads"], dump["counts"]["unlisted_stream_calls"]) == (0, 0)


@pytest.mark.parametrize("driver", [".", "old"], ids=["new", "old"])
@pytest.mark.parametrize("late", ["cuLaunchKernelEx", "cuEventRecord"])
def test_race_on_one_stream_gives_the_kernel_or_candidates_that_include_it(lab, driver, late):
    variables = {"LD_LIBRARY_PATH": lab.driver_folder / driver, "FAKE_CUDA_DELAY": late, "CUHANG_TIMEOUT": 1}
    dump = lab.watched("scale", "one_stream_two_threads", **variables).reported_dump()
    (stream,) = dump["streams"]
    blamed = {position["sequence"] for position in dump["verdict"]["operations"]}
    stuck = max(operation["sequence"] for operation in stream["operations"] if operation["name"] == "stuck")
    assert dump["verdict"]["kind"] == "kernel_stuck"
    assert stuck in blamed, dump["verdict"]
    assert len(blamed) == 1 or "One of" in dump["verdict"]["summary"]


def test_repeated_stalls_keep_the_newest_dumps_and_stop_talking(lab):
    """The first stall is held for longest, since one that outlasts those before it is always reported."""
    job = lab.watched("scale", "repeated_stalls", CUHANG_TIMEOUT="100ms")
    job.dump_where(lambda dump: dump["verdict"]["stuck_for"] > 1.5, "long stall")
    for number in range(1, 12):
        path = job.until(lambda n=number: next(job.dump_folder.glob(f"*/[!.]*-stall{n}.json"), None), "dump")
        if number <= 3:
            job.until(lambda p=path: p.name in job.stderr, "report")
        job.go_on()
        job.until(lambda p=path: "recovered_at" in p.read_text(), "recovery")
        if number < 11:
            job.go_on()
    assert {path.stem.rpartition("stall")[2] for path in job.dump_files()} == set(map(str, range(4, 12)))
    assert set(re.findall(r"stall(\d+)\.json", job.stderr)) == {"1", "2", "3"}
    assert job.stderr.count("has recovered") == 3
    assert (job.stderr.count("is not finishing"), job.stderr.count("No thread is waiting")) == (3, 0)


def test_leftover_records_stay_few(lab):
    jobs = [lab.watched("held_kernel", CUHANG_TIMEOUT=0) for _ in range(18)]
    records = [record for job in jobs for record in job.until(job.records, "record")]
    for job, record in zip(jobs, records, strict=True):
        job.await_line("launched")
        job.process.send_signal(signal.SIGSTOP)
        os.utime(record, (1, 1))  # The oldest go first, so other tests' records are safe.
        job.process.kill()
        job.status()
    lab.watched("healthy_brief").status()
    assert len(records) == 18
    assert sum(record.exists() for record in records) <= 16
