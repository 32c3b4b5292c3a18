"""Every process of a job dumps when one stalls, and the job gets one verdict."""

import os
import signal

import pytest
from dumps import Dump, line_of
from ranks import Run, torchrun

PAUSE = f"rank.cpp:{line_of('../fake_nccl/rank.cpp', 'pause()')}"


@pytest.mark.parametrize(
    "scenario",
    [
        "missing",
        "looked_up",
        "never_joins",
        "never_joins_in_background",
        "never_finalizes",
        "before_cuda",
        "own_kernel",
    ],
)
def test_the_rank_that_is_elsewhere_dumps_and_is_named(lab, scenario):
    run = Run(lab, scenario)
    run.assert_blames("rank_missing", [1])
    assert [run.dump_of(rank)["job"]["rank"] for rank in range(3)] == [0, 1, 2]
    assert run.dump_of(1)["trigger"] == "peer"
    run.job.assert_says(PAUSE)


@pytest.mark.parametrize(
    ("scenario", "size", "kind", "ranks"),
    [
        ("mismatch", 3, "collective_mismatch", [2]),
        ("teardown", 3, "rank_missing", [1]),
        ("stuck_kernel", 3, "kernel_stuck", [2]),
        ("in_split", 4, "rank_missing", [2]),
    ],
)
def test_root_is_found(lab, scenario, size, kind, ranks):
    Run(lab, scenario, size).assert_blames(kind, ranks)


def test_crossed_sends_are_a_cycle(lab):
    verdict = Run(lab, "crossed", 2).verdict()
    assert (verdict["state"], verdict["ranks"]) == ("stuck", [0, 1])
    assert "Send" in " ".join(verdict["chain"])


def test_killed_rank_is_dumped_from_its_record(lab):
    run = Run(lab, "killed")
    run.assert_blames("rank_missing", [1])
    dead = run.dump_of(1)
    assert (dead["process"]["state"], dead["communicators"][0]["collectives"]) == ("ended", 9)


def test_rank_that_has_exited_is_dumped_from_its_record(lab):
    run = Run(lab, "exits_early")
    run.assert_blames("rank_missing", [1])
    gone = run.dump_of(1)["process"]
    assert (gone["state"], gone["exiting"]) == ("ended", True)


def test_stopped_rank_is_dumped_by_a_neighbour(lab):
    run = Run(lab, "missing", CUHANG_TIMEOUT=3)
    run.job.await_line("waiting for data")
    os.kill(run.pids()[1], signal.SIGSTOP)
    run.assert_blames("rank_missing", [1])
    assert run.dump_of(1)["process"]["state"] == "stopped"


@pytest.mark.parametrize(("scenario", "sequence", "count"), [("deep_queue", 301, 301), ("replayed", 8, 16)])
def test_the_exchange_that_does_not_finish_is_known(lab, scenario, sequence, count):
    run = Run(lab, scenario)
    run.assert_blames("rank_missing", [1])
    (world,) = run.dump_of(0)["communicators"]
    first = next(exchange for exchange in world["exchanges"] if not exchange["finished"])
    assert (first["sequence"], first["count"], first["replayed"]) == (sequence, count, scenario == "replayed")
    assert run.dump_of(1)["communicators"][0]["collectives"] == sequence - 1


def test_ranks_agree_on_communicators_and_a_healthy_job_is_left_alone(lab):
    run = Run(lab, "healthy", 4, CUHANG_TIMEOUT=20)
    run.job.until(lambda: run.job.stdout.count("trained") == 4, "training")
    paths = [lab.folder / f"{pid}.json" for pid in run.pids()]
    for path in paths:
        assert lab.cuhang("dump", "-o", path, path.stem).status() == 0
    worlds, halves = zip(*(Dump(path)["communicators"] for path in paths), strict=True)
    assert len({world["id"] for world in worlds} | {half["parent"] for half in halves}) == 1
    assert halves[0]["id"] == halves[2]["id"] != halves[1]["id"] == halves[3]["id"]
    assert [(half["rank"], half["size"]) for half in halves] == [(0, 2), (0, 2), (1, 2), (1, 2)]
    assert [world["collectives"] for world in worlds] == [10] * 4
    assert worlds[0]["peers"] == [{"rank": 1, "sends": 1, "receives": 0}, {"rank": 3, "sends": 0, "receives": 1}]
    assert all(exchange["finished"] for exchange in worlds[0]["exchanges"])
    records = run.job.records()
    run.job.process.stdin.write(b"\n" * 4)
    assert (run.job.status(), run.job.stdout.splitlines()[-1], run.job.stderr) == (0, "statuses 0 0 0 0", "")
    assert (len(records), [path for path in (run.dumps, *records) if path.exists()]) == (4, [])


def test_children_of_one_parent_are_a_job(lab):
    run = Run(lab, "missing", variables=lambda rank, size: {})
    run.assert_blames("rank_missing", [1])
    assert [Dump(path)["job"]["launcher"] for path in run.files()] == ["parent"] * 3


def test_a_parent_that_is_itself_a_rank_belongs_to_the_job(lab):
    rank = f"{lab.programs}/../fake_nccl/rank missing {lab.folder}/meeting 2 TEST_RANK"
    job = lab.watched("/bin/sh", "-c", f"TEST_RANK=0 {rank} & TEST_RANK=1 exec {rank}", CUHANG_TIMEOUT="1500ms")
    job.until(lambda: "Rank 1 has not reached" in job.stderr, "report")
    job.assert_says(PAUSE)


def test_ranks_that_share_only_a_communicator_are_a_job(lab):
    late = Run(lab, "missing", 2, lambda rank, size: {}, ranks=[1])
    waiting = Run(lab, "missing", 2, lambda rank, size: {}, ranks=[0], meeting=late.meeting)
    waiting.assert_blames("rank_missing", [1])
    assert waiting.dump_of(1)["job"]["launcher"] == "nccl"


@pytest.mark.parametrize("scenario", ["missing", "killed"])
def test_workers_of_one_task_go_by_their_own_ranks(lab, scenario):
    run = Run(lab, scenario, 4, lambda rank, size: torchrun(rank // 2, 2))
    run.assert_blames("rank_missing", [1])
    assert len(run.files()) == 4


@pytest.mark.parametrize("victim", ["late", "speaker"])
def test_a_death_during_a_checkpoint_is_not_slowness(lab, victim):
    def variables(rank, size):
        return torchrun(rank, size) | {"CUHANG_TIMEOUT": "3" if rank == 2 else "1500ms"}

    run = Run(lab, "checkpoints", variables=variables)
    assert run.verdict()["state"] == "slow"
    pids = run.pids()
    for rank in [1] if victim == "late" else [0, 1]:
        os.kill(pids[rank], signal.SIGKILL)
    run.job.until(lambda: "has been stuck" in run.job.stderr, "report")
    assert (run.verdict()["state"], run.verdict()["kind"]) == ("stuck", "rank_missing")


def test_ranks_with_folders_of_their_own_still_meet(lab):
    def variables(rank, size):
        return torchrun(rank, size) | {"CUHANG_DIR": str(lab.folder / "dumps" / str(rank))}

    Run(lab, "missing", variables=variables).assert_blames("rank_missing", [1])


def test_quiet_rank_on_another_host_follows_through_the_folder(lab):
    def variables(rank, size):
        return torchrun(rank, size, local_size=1)

    # Under another parent, and with no name in /dev/shm, it cannot be summoned.
    far = Run(lab, "never_joins", 2, variables, ranks=[1])
    far.job.await_line("waiting for data")
    for record in far.job.records():
        record.unlink()
    near = Run(lab, "never_joins", 2, variables, ranks=[0], meeting=far.meeting)
    near.assert_blames("rank_missing", [1])
    assert (near.dump_of(1)["process"]["recorded"], far.job.stderr) == (True, "")


def test_a_second_run_with_the_same_name_is_a_stall_of_its_own(lab):
    first = Run(lab, "missing")
    first.assert_blames("rank_missing", [1])
    first.job.end()
    second = Run(lab, "mismatch")
    second.assert_blames("collective_mismatch", [2])
    assert (len(second.files(1)), len(second.files(2))) == (3, 3)


def test_checkpoint_is_one_line_and_leaves_nothing(lab):
    called = lab.folder / "called"
    run = Run(lab, "checkpoints", CUHANG_ON_DUMP=f"touch {called}")
    assert (run.verdict()["state"], len(run.job.stderr.splitlines())) == ("slow", 1), run.job.stderr
    run.release(2)
    run.release(1)
    run.job.until(lambda: not list(run.dumps.iterdir()), "empty folder")
    run.job.process.stdin.write(b"\n" * 3)
    assert (run.job.status(), len(run.job.stderr.splitlines()), called.exists()) == (0, 1, False), run.job.stderr
    assert list(run.dumps.iterdir()) == []


def test_rank_in_a_long_section_is_slow(lab):
    run = Run(lab, "naps_in_section")
    assert (run.verdict()["state"], run.verdict()["ranks"]) == ("slow", [1])
    run.job.assert_says("in a section")


def test_each_stall_has_its_folder_its_call_and_its_termination_log(lab):
    calls = lab.folder / "calls"
    logs = [lab.folder / f"log{rank}" for rank in range(3)]
    for log in logs:
        log.write_text("the program's own")

    def variables(rank, size):
        return torchrun(rank, size) | {"CUHANG_TERMINATION_LOG": str(logs[rank])}

    run = Run(lab, "naps", variables=variables, CUHANG_ON_DUMP=f"echo >>{calls}")
    for stall in (1, 2):
        run.job.until(lambda n=stall: calls.exists() and len(calls.read_text().splitlines()) == n, "call")
        run.job.until(lambda: all("Rank 1" in log.read_text() for log in logs), "termination logs")
        assert [run.dump_of(rank, stall)["job"]["stall"] for rank in range(3)] == [stall] * 3
        run.release(stall)
        run.job.until(lambda n=stall: run.job.stderr.count("has recovered") == n, "recovery")
    run.job.until(lambda: {log.read_text() for log in logs} == {"the program's own"}, "clean logs")
    assert calls.read_text().splitlines() == [str(run.files(stall)[0].parent) for stall in (1, 2)]
    assert len(run.reports()) == 4, run.job.stderr


def test_no_rank_is_ended_before_the_verdict(lab):
    run = Run(lab, "missing", CUHANG_KILL_AFTER="1500ms")
    run.job.until(lambda: run.job.stderr.count("with status 124") == 2, "two endings")
    assert run.verdict()["ranks"] == [1]
    assert len(run.files()) == 3
    assert "Rank 1" in run.job.stderr


def test_on_dump_gets_the_path_as_one_word_and_stays_off_stdout(lab):
    job = lab.watched("stuck_kernel", CUHANG_DIR="a b;$(x)", CUHANG_ON_DUMP="printf '<%s>'")
    path = job.reported_dump().path
    job.until(lambda: f"<{path}>" in job.stderr, "call")
    assert "<" not in job.stdout
