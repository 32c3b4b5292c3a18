"""Programs that fork, exec, exit, cancel, close and wait at awkward moments do as they do without cuhang."""

import os
from pathlib import Path

import pytest
import twins
from jobs import family


def await_recovery(pair: twins.Twins) -> None:
    """And the end of the collector."""
    job = pair.watched
    job.dump_where(lambda dump: dump["verdict"]["state"] == "recovered", "recovery")
    job.until(lambda: family(job.pid) == [job.pid], "end of the collector")


@pytest.mark.parametrize(
    ("scenario", "stdout", "status"),
    [
        ("children_of_busy_threads", "done\n", 0),
        ("fork_during_a_look_up", "done\n", 0),
        ("launch_while_the_loader_is_locked", "done\n", 0),
        ("first_call_beside_a_constructor", "100\ndone\n", 0),
        ("dump_in_a_late_destructor", "done\n0\n", 0),
        ("exec_when_busy", "1 -1\n7\ndone\n", 0),
        ("exit_when_busy", "buffered\n", 3),
        ("_exit_when_busy", "", 3),
        ("cancellation_pending", "3 5\ndone\n", 0),
        ("last_thread_returns", "last thread\nexit handlers ran\n", 0),
        ("statics", "static 3\nstatic 3\nstatic 4\nkey 5\ndone\nstatic 4\n", 0),
    ],
)
def test_beginnings_and_ends(lab, scenario, stdout, status):
    twins.start(lab, "lives", scenario, CUHANG_TIMEOUT=20).assert_alike(stdout, status)


@pytest.mark.parametrize(
    ("scenario", "stdout", "status"),
    [
        ("exec_in_a_stall", "1 -1\n7\ndone\n", 0),
        ("exit_in_a_stall", "buffered\n", 3),
        ("_exit_in_a_stall", "", 3),
        ("raw_fork", "done\n", 0),
    ],
)
def test_ends_while_the_collector_runs(lab, scenario, stdout, status):
    pair = twins.start(lab, "lives", scenario)
    pair.go_through_stall()
    pair.assert_alike(f"waiting\n{stdout}", status)


@pytest.mark.parametrize(("scenario", "call"), [("cancel_in_free", "cuMemFree_v2"), ("cancel_in_copy", "copy_to_host")])
def test_thread_cancelled_in_a_call_leaves_the_rest_watched(lab, scenario, call):
    pair = twins.start(lab, "lives", scenario, FAKE_CUDA_BLOCK=call)
    dump = pair.go_through_stall()
    (stream,) = (stream for stream in dump["streams"] if stream["kind"] == "legacy")
    assert [each["progress"] for each in stream["operations"][-3:]] == ["finished", "started", "queued"]
    pair.assert_alike("unwound 2\nwaiting\ndone\n")


@pytest.mark.parametrize("moments", ["constructor", "destructor", "constructor destructor"])
def test_cuda_before_and_after_cuhangs_own_life(lab, moments):
    pair = twins.start(lab, "lives", "nothing", WORK_IN=moments, CUHANG_LOG=None, CUHANG_TIMEOUT=20)
    pair.assert_alike()
    assert pair.bare.stdout.count(" 10\n") == len(moments.split())
    assert list(Path("/dev/shm").glob(f"cuhang-{pair.watched.pid}-*")) == []


@pytest.mark.parametrize(
    ("scenario", "redirection", "files"),
    [("close_all", "2>/dev/null", 38), ("close_stderr_too", "", 39), ("start_without_stderr", "2>&-", 39)],
)
def test_reused_descriptors_are_neither_written_nor_closed(lab, scenario, redirection, files):
    command = f'exec "$0" {scenario} {redirection}'
    pair = twins.start(lab, "/bin/sh", "-c", command, lab.programs / "guest/habits", CUHANG_LOG=None)
    pair.go_through_stall()
    await_recovery(pair)
    pair.go_on()
    pair.assert_alike(f"waiting\n{files} {files}\ndone\n")


def test_subreaper_inherits_no_process_of_cuhangs(lab):
    orphan = "(sleep 0.2; touch ended) & :"
    pair = twins.start(lab, "habits", "reap_orphans", CUHANG_ON_DUMP=orphan)
    pair.await_dump()
    pair.watched.until((pair.watched.folder / "ended").exists, "end of the hook")
    pair.go_on()
    await_recovery(pair)
    pair.go_on()
    pair.assert_alike("waiting\n0 -1\ndone\n")


def test_hooks_orphan_does_not_keep_the_next_collector_out_when_children_are_ignored(lab):
    pair = twins.start(lab, "habits", "ignore_children", CUHANG_ON_DUMP="sleep 100 & touch began")
    pair.await_dump()
    pair.watched.until((pair.watched.folder / "began").exists, "hook")
    pair.go_on()
    await_recovery(pair)
    pair.go_on()
    pair.assert_alike("waiting\ndone\n")


def test_signals_stay_the_programs_own(lab):
    pair = twins.start(lab, "habits", "take_signals_by_waiting")
    pair.go_through_stall()
    pair.go_on()
    pair.assert_alike()
    assert pair.bare.stdout.endswith("waiting\n15\ndone\n")


@pytest.mark.skipif(os.getuid() != 0, reason="needs root")
def test_program_that_gives_up_root(lab):
    pair = twins.start(lab, "habits", "drop_privileges", CUHANG_LOG=None)
    pair.watched.until(lambda: "await_gate" in pair.watched.stderr, "report")
    pair.watched.records()
    pair.go_on()
    pair.go_on()
    for job in (pair.bare, pair.watched):
        assert (job.status(), job.stdout) == (0, "waiting\ndone\n")


def test_program_that_may_not_start_processes(lab):
    job = lab.watched("guest/habits", "forbid_processes")
    job.until(lambda: "the collector does not run here" in job.stderr, "warning")
    job.go_on()
    job.go_on()
    assert (job.status(), job.stdout, job.stderr.count("\n")) == (0, "waiting\ndone\n", 1)


def test_errno_is_left_alone(lab):
    folders = f"{lab.driver_folder}:../guest"  # A library that was found by a relative path.
    (lab.folder / "guest").symlink_to(lab.programs / "guest")
    pair = twins.start(lab, "habits", "watch_errno", LD_LIBRARY_PATH=folders)
    pair.assert_alike("start 0\nfirst call 33\nfirst launch 33\nfailure 33\ndone\n")


@pytest.mark.parametrize(
    ("scenario", "stdout"), [("small_stack", "5\ndone\n"), ("jump_to_stack", "5\n"), ("call_on_stack", "5\n")]
)
def test_unusual_stacks(lab, scenario, stdout):
    twins.start(lab, "habits", scenario, CUHANG_TIMEOUT=20).assert_alike(stdout)


def test_first_calls_on_the_smallest_stack(lab):
    nccl = lab.programs.parent / "fake_nccl/libnccl.so"
    twins.start(lab, "habits", "smallest_stack", after=nccl, CUHANG_TIMEOUT=20).assert_alike("0\ndone\n")


@pytest.mark.parametrize("may_trace", [True, False], ids=["ptrace", "no ptrace"])
def test_no_wait_ends_early_during_a_dump(lab, may_trace):
    confinement = [] if may_trace else [lab.programs / "confined", "refusing"]
    pair = twins.start(lab, *confinement, lab.programs / "guest/sleepers")
    methods = {thread.get("stack_method") for thread in pair.await_dump()["threads"]}
    assert ("ptrace" in methods) == may_trace
    lab.requested_dump(pair.watched)
    pair.go_on()
    pair.assert_alike("waiting\nerrno 33, dlerror 1, SIGCHLD 0, children -1\n")
