"""The environment variables, good and bad."""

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
