"""cuhang.h and the Python module."""

import os
import signal
import subprocess
import sys

import pytest
import twins
from dumps import ROOT, Dump

API = ROOT / "shim/api"

C_PROGRAM = """
#include <stdio.h>
#include "cuhang.h"
int main(void) {
  unsigned section = cuhang_begin_section(60);
  cuhang_label(NULL);
  cuhang_end_section(section);
  printf("%d %d %d\\n", section != 0, cuhang_dump(), dlerror() != NULL);
  return 0;
}
"""

PYTHON_PROGRAM = """
import cuhang
cuhang.label(f"epoch {3} \\udcff")
with cuhang.section(timeout=600):
    print(cuhang.dump())
"""


def test_a_report_names_the_step(lab):
    job = lab.watched("api", "hang", "epoch 3 \x1b[2J")
    dump = job.reported_dump()
    assert dump["process"]["step"] == "epoch 3 \x1b[2J"
    job.assert_says("step epoch 3")
    assert "\x1b" not in job.stderr
    assert "after that work" not in job.stderr


def test_a_long_label_is_cut_between_characters(lab):
    assert lab.watched("api", "hang", "é" * 100).reported_dump()["process"]["step"] == "é" * 63


def test_a_step_that_began_after_the_launch_is_not_blamed(lab):
    job = lab.watched("api", "hang_in_earlier_step")
    job.reported_dump()
    job.assert_says("step step 2 (begun", "after that work was queued")


def test_a_section_lengthens_every_timeout_until_it_ends(lab):
    job = lab.watched("api", "checkpoint_then_hang", CUHANG_KILL_AFTER="1s", CUHANG_IDLE_TIMEOUT="1s")
    assert (job.status(), job.stdout) == (124, "saved\n"), job.stderr
    job.reported_dump().assert_blames("kernel_stuck", "never_ends")


def test_a_hang_in_a_section_is_reported_after_its_timeout(lab):
    dump = lab.watched("api", "hang_in_section").reported_dump()
    dump.assert_blames("kernel_stuck", "never_ends")
    assert dump["verdict"]["stuck_for"] >= 1.5


def test_another_threads_short_sections_hide_no_hang(lab):
    job = lab.watched("api", "hang_beside_sections", CUHANG_KILL_AFTER="2s")
    assert job.status() == 124
    job.reported_dump().assert_blames("kernel_stuck", "never_ends")
    assert "recovered" not in job.stderr


def test_a_label_does_not_get_a_process_killed_for_idleness_before_cuda(lab):
    program = "import cuhang; cuhang.label('launcher'); input()"
    limits = {"CUHANG_TIMEOUT": "300ms", "CUHANG_IDLE_TIMEOUT": "300ms", "CUHANG_KILL_AFTER": "300ms"}
    job = lab.watched(sys.executable, "-B", "-c", program, PYTHONPATH=API, **limits)
    job.dump_where(lambda dump: dump["verdict"]["stuck_for"] > 1, "later dump")
    job.go_on()
    assert job.status() == 0, job.stderr


def test_dumps_on_request_are_bounded_and_raise_no_alarm(lab):
    job = lab.watched("api", "dump_often", CUHANG_TIMEOUT=0, CUHANG_ON_DUMP="touch alarm")
    assert (job.status(), job.stdout) == (0, "10 saved\n"), job.stderr
    assert {path.stem.rpartition("-")[2] for path in job.dump_files()} == {f"asked{n}" for n in range(3, 11)}
    assert {Dump(path)["verdict"]["kind"] for path in job.dump_files()} == {"healthy"}
    assert not (job.folder / "alarm").exists()


def test_a_signal_handler_can_dump_a_stuck_program(lab):
    job = lab.watched("api", "dump_on_signal", CUHANG_TIMEOUT=0)
    job.until(job.records, "record")
    job.until(lambda: lab.requested_dump(job)["verdict"]["state"] == "stuck", "wait")
    os.kill(job.pid, signal.SIGUSR1)
    job.await_line("dumped")
    job.reported_dump().assert_blames("kernel_stuck", "never_ends")


def test_a_signal_handler_needs_no_lock_of_the_loader(lab):
    pair = twins.start(lab, "lives", "dump_in_a_handler_beside_a_constructor")
    assert (pair.bare.status(), pair.watched.status()) == (0, 1)


def test_a_forked_child_has_a_label_of_its_own(lab):
    job = lab.watched("guest/lives", "label_in_children")
    assert job.status() == 0, job.stderr
    assert [Dump(path)["process"].get("step") for path in job.dump_files()] == ["child"] * 3


@pytest.mark.parametrize("flags", ["-std=c89 -fno-pie -no-pie", "-std=c11 -O2"])
def test_the_header_is_strict_c_and_does_nothing_without_cuhang(lab, flags):
    program = lab.folder / "program"
    command = ["cc", *flags.split(), "-Wall", "-Wextra", "-pedantic", "-Werror", f"-I{API}", "-xc", "-", "-ldl"]
    subprocess.run([*command, "-o", program], input=C_PROGRAM, text=True, check=True)
    lab.bare(program).assert_undisturbed("0 0 0\n")
    job = lab.watched(program)
    assert (job.status(), job.stdout) == (0, "1 1 0\n")


def test_the_python_module(lab):
    python = (sys.executable, "-B", "-c", PYTHON_PROGRAM)
    lab.bare(*python, PYTHONPATH=API).assert_undisturbed("False\n")
    job = lab.watched(*python, PYTHONPATH=API)
    assert (job.status(), job.stdout) == (0, "True\n"), job.stderr
    dump = job.reported_dump()
    assert (dump["process"]["step"], dump["settings"]["timeout"]) == ("epoch 3 \\udcff", 600)
    assert dump["verdict"]["kind"] == "healthy"
