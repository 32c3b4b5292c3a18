"""`cuhang ps`. Other tests' processes are watched at the same time, so each test looks only at its own."""

import json
import os
import shutil
import signal
import subprocess

import pytest
from jobs import family
from ranks import Run


def rows(lab, *arguments):
    return {row["pid"]: row for row in json.loads(lab.cuhang("ps", "--json", *arguments).stdout)["processes"]}


def await_state(lab, job, state, *options):
    job.until(lambda: rows(lab, *options, job.pid)[job.pid]["state"] == state, f"state {state}")


@pytest.fixture
def held(lab):
    job = lab.watched("held_kernel")
    job.await_line("launched")
    await_state(lab, job, "stuck")
    return job


def test_check_fails_only_while_work_stands_still(lab, held):
    check = lab.cuhang("ps", "--check", held.pid)
    assert check.status() == 1
    assert "kernel_stuck await_gate, for " in check.stdout
    assert lab.cuhang("ps", held.pid).status() == lab.cuhang("ps", "--check", "-t", "1h", held.pid).status() == 0
    held.go_on()
    await_state(lab, held, "idle")
    assert lab.cuhang("ps", "--check", held.pid).status() == 0


def test_a_process_is_found_and_its_collector_is_not(lab, held):
    held.reported_dump()
    assert len(family(held.pid)) > 1
    assert set(family(held.pid)) & set(rows(lab)) == {held.pid}


def test_a_process_that_never_reports_can_still_be_checked(lab):
    job = lab.watched("held_kernel", CUHANG_TIMEOUT=0)
    job.await_line("launched")
    assert rows(lab, job.pid)[job.pid]["state"] == "busy"
    await_state(lab, job, "stuck", "--timeout", "200ms")


def test_stopped_and_killed_processes(lab, held):
    held.records()
    os.kill(held.pid, signal.SIGSTOP)
    await_state(lab, held, "stopped")
    os.kill(held.pid, signal.SIGKILL)
    held.status()
    await_state(lab, held, "ended")
    assert f"cuhang dump {held.pid}" in lab.cuhang("ps").stdout


def test_a_rank_that_waits_for_a_checkpoint_passes_the_check(lab):
    run = Run(lab, "checkpoints")
    assert run.verdict()["state"] == "slow"
    run.job.until(lambda: [row["state"] for row in rows(lab, *run.pids()).values()].count("slow") == 2, "slow ranks")
    assert lab.cuhang("ps", "--check", *run.pids()).status() == 0
    assert sorted(row["job"]["rank"] for row in rows(lab, *run.pids()).values()) == [0, 1, 2]


def test_watch_goes_on_printing(lab, held):
    watch = lab.command(lab.tool, "ps", "--watch", "--json", held.pid)
    watch.until(lambda: '"state":"stuck","progress' in watch.stdout, "first listing")
    held.go_on()
    watch.until(lambda: '"state":"idle"' in watch.stdout, "later listing")


def test_a_process_that_is_not_watched_is_named(lab):
    refused = lab.cuhang("ps", os.getpid())
    assert refused.status() == 1
    assert f"process {os.getpid()}: it is not watched" in refused.stderr


@pytest.fixture
def metrics(lab):
    program = lab.folder / os.fsdecode(b'a"} 1\n\\b\x1b\xff')
    program.symlink_to(lab.programs / "held_kernel")
    job = lab.watched(program, CUHANG_LOG="off")
    job.await_line("launched")
    await_state(lab, job, "stuck")
    return lab.cuhang("ps", "--prometheus", job.pid).stdout


def test_metrics_keep_a_hostile_name_inside_its_label(metrics):
    (line,) = (line for line in metrics.splitlines() if 'state="stuck"' in line)
    assert r'program="a\"} 1\\x0a\\b\\x1b\\xff"' in line
    assert line.endswith("} 1")


@pytest.mark.skipif(not shutil.which("promtool"), reason="no promtool, which is in Debian's prometheus")
def test_metrics_pass_promtool(metrics):
    checked = subprocess.run(
        ["promtool", "check", "metrics"], input=metrics, capture_output=True, text=True, check=False
    )
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
