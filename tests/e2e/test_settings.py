"""The environment variables, good and bad."""

import os
import re
import stat
import time
from pathlib import Path

import pytest
from dumps import Dump


def assert_quiet_for_several_timeouts(job):
    job.await_line("launched")
    time.sleep(2)
    job.go_on()
    assert (job.status(), job.stderr, job.dump_files()) == (0, "", [])


@pytest.mark.parametrize("patterns", ["serve_requests", "other,serve_*"])
def test_ignored_kernel_is_no_stall(lab, patterns):
    assert_quiet_for_several_timeouts(lab.watched("unawaited_kernel", CUHANG_IGNORE_KERNELS=patterns))


@pytest.mark.parametrize("text", ['"a","b<1, 2>"', "'a' 'b<1, 2>'", '["a", "b<1, 2>"]', 'a, "b<1, 2>"', "a,b<1, 2>"])
def test_patterns_may_be_quoted(lab, text):
    dump = lab.watched("unawaited_kernel", CUHANG_IGNORE_KERNELS=text).reported_dump()
    assert dump["settings"]["ignore_kernels"] == ["a", "b<1, 2>"]


@pytest.mark.parametrize("quote", ["", '"'])
def test_hook_whose_path_has_a_blank(lab, quote):
    hook = lab.folder / "my hook"
    hook.write_text('#!/bin/sh\necho "called for $1"\n')
    hook.chmod(0o700)
    job = lab.watched("stuck_kernel", CUHANG_ON_DUMP=f"{quote}{hook}{quote}")
    job.until(lambda: f"called for {job.reported_dump().path}" in job.stderr, "call")


def test_tilde_alone_is_the_home_folder_as_an_option_too(lab):
    job = lab.cuhang("run", "-d", "~", "-k", 1, lab.programs / "stuck_kernel", HOME=lab.folder / "home")
    assert (job.status(), len(list(lab.folder.glob("home/*/*.json")))) == (124, 1)


@pytest.mark.parametrize("program", ["stuck_kernel", "polling_host"])
def test_waiting_for_an_ignored_kernel_is_not_idleness(lab, program):
    job = lab.watched(program, CUHANG_IGNORE_KERNELS="*", CUHANG_IDLE_TIMEOUT="500ms", CUHANG_KILL_AFTER=1)
    job.until(job.records, "record")
    time.sleep(2.5)
    assert (job.process.poll(), job.stderr, job.dump_files()) == (None, "", [])


def test_idleness_beside_an_ignored_kernel_does_not_call_the_gpu_idle(lab):
    dump = lab.watched("unawaited_kernel", CUHANG_IGNORE_KERNELS="*", CUHANG_IDLE_TIMEOUT=1).reported_dump()
    assert dump["verdict"]["kind"] == "host_stall"
    assert dump["verdict"]["summary"].startswith("Only ignored kernels are running.")


@pytest.mark.parametrize("idle_timeout", [None, 60])
def test_kill_after_without_a_timeout_gets_a_line(lab, idle_timeout):
    job = lab.watched("healthy_brief", CUHANG_TIMEOUT=0, CUHANG_KILL_AFTER=60, CUHANG_IDLE_TIMEOUT=idle_timeout)
    assert job.status() == 3
    (line,) = job.stderr.splitlines()
    assert "CUHANG_TIMEOUT=0" in line


def test_show_looks_where_dumps_go_when_the_folder_is_closed(lab):
    closed = lab.folder / "closed"
    closed.mkdir(0o555)
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if lab.command(*as_user, "test", "!", "-w", closed).status() != 0:
        pytest.skip("root cannot give up its right to write everywhere")
    run = lab.command(*as_user, lab.tool, "run", "-k", "0.5", "--", lab.programs / "stuck_kernel", CUHANG_DIR=closed)
    assert run.status() == 124
    show = lab.command(*as_user, lab.tool, "show", CUHANG_DIR=closed)
    assert show.status() == 0
    assert "Kernel count_down is not finishing" in show.stdout


def test_pattern_that_does_not_match_ignores_nothing(lab):
    dump = lab.watched("unawaited_kernel", CUHANG_IGNORE_KERNELS="other,prepare*").reported_dump()
    dump.assert_blames("kernel_stuck", "serve_requests")
    assert dump["settings"]["ignore_kernels"] == ["other", "prepare*"]


def test_zero_timeout_never_fires(lab):
    assert_quiet_for_several_timeouts(lab.watched("unawaited_kernel", CUHANG_TIMEOUT=0))


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("45.5", 45.5), ("50000ms", 50), ("5m", 300), (None, 60)])
def test_forms_of_timeout(lab, text, seconds):
    job = lab.watched("unawaited_kernel", CUHANG_TIMEOUT=text)
    job.await_line("launched")
    assert lab.requested_dump(job)["settings"]["timeout"] == seconds


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CUHANG_TIMEOUT", "soon"),
        ("CUHANG_TIMEOUT", "-3"),
        ("CUHANG_TIMEOUT", "nan"),
        ("CUHANG_KILL_AFTER", "5 fortnights"),
        ("CUHANG_LOG", "chatty"),
        ("CUHANG_TIMOUT", "5"),
    ],
)
def test_bad_setting_gets_one_line_and_the_program_runs(lab, name, value):
    job = lab.watched("healthy_brief", **{"CUHANG_TIMEOUT": None, name: value})
    assert (job.status(), job.stdout) == (3, "42 7\n")
    (line,) = job.stderr.splitlines()
    assert line.startswith("cuhang:")
    assert name in line


def test_default_folder_is_under_the_working_one(lab):
    job = lab.watched("stuck_kernel", CUHANG_DIR=None)
    assert job.reported_dump().path.parent.parent == job.folder / "cuhang-dumps"


def test_unwritable_folder_gives_way_to_a_private_one(lab):
    obstacle = lab.folder / "a-file"  # Permissions would not stop root.
    obstacle.touch()
    job = lab.watched("stuck_kernel", CUHANG_DIR=obstacle / "dumps")
    path = Path(job.until(lambda: re.search(r"/\S+\.json", job.stderr), "report")[0])
    Dump(path).assert_blames("kernel_stuck", "count_down")
    assert str(obstacle) in job.stderr
    assert stat.S_IMODE((lab.folder / path.relative_to(lab.folder).parts[0]).stat().st_mode) == 0o700
