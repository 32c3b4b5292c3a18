"""cuhang beside a real gdb, and what it asks of cuda-gdb."""

import json
import shutil
import time

import pytest
from inside import PIPELINE, armed, assert_ends_well, says, stuck_subject

needs_gdb = pytest.mark.skipif(shutil.which("gdb") is None, reason="gdb is not installed")


def in_gdb(lab, *commands, **variables):
    """A program whose kernel never ends."""
    (lab.folder / "init").write_text(lab.cuhang("gdb", "--init").stdout)
    words = [word for command in ("set confirm off", *commands) for word in ("-ex", command)]
    program = lab.programs / "stuck_kernel"
    return lab.watched(shutil.which("gdb"), "-nx", "-x", lab.folder / "init", *words, program, **variables)


@needs_gdb
def test_gdb_opens_on_the_waiting_thread_and_knows_the_queues(lab):
    job = lab.watched("held_kernel")
    job.reported_dump()
    session = lab.cuhang("gdb", job.pid, "--", "-nx", "-batch", "-ex", "bt", "-ex", "echo ASKED\\n", "-ex", "cuhang")
    before, _, after = session.stdout.partition("ASKED")
    assert "in main ()" in before
    assert "Kernel await_gate is not finishing" in after and "STUCK" in after
    job.go_on()
    job.await_line("finished")


@needs_gdb
def test_a_program_started_in_gdb_is_watched(lab):
    job = in_gdb(lab, "run", "quit", CUHANG_KILL_AFTER="500ms")
    assert job.status() == 0
    job.reported_dump().assert_blames("kernel_stuck", "count_down")
    assert says(job, f"exited with code 0{124:o}")


@needs_gdb
@pytest.mark.parametrize("non_stop", ["on", "off"])
def test_a_breakpoint_is_not_a_stall(lab, non_stop):
    job = in_gdb(lab, f"set non-stop {non_stop}", "break stuck_kernel.cpp:12", "run", CUHANG_TIMEOUT="1s")
    job.until(lambda: says(job, "Breakpoint 1, main"), "breakpoint")
    time.sleep(2.5)
    job.process.stdin.write(b"cuhang\n")
    job.until(lambda: says(job, "is not stuck", "count_down", "finish x5"), "answer")
    assert job.dump_files() == []
    job.process.stdin.write(b"continue\n")
    job.reported_dump().assert_blames("kernel_stuck", "count_down")


def test_a_dumps_core_is_opened_on_the_culprit_whatever_its_name(lab):
    job = armed(lab, "barrier", "spin", *PIPELINE, CUHANG_DIR="a b\nshell false")
    assert job.status() == 124
    debugger = lab.folder / "cuda-gdb"
    debugger.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n/bin/cat "$3"\n/usr/bin/head -c 4 "${5##* }"\n')
    debugger.chmod(0o755)
    (dump,) = job.dump_files()
    session = lab.cuhang("gdb", dump, PATH=lab.folder)
    assert says(session, "target cudacore /proc/", "cuda device 0 grid 1 block (0,0,0) thread (32,0,0)", "show /proc/")
    assert session.stdout.endswith("ELF")


def test_a_kernel_whose_name_begins_the_culprits_is_not_taken_for_it(lab):
    job = armed(lab, "barrier", "spin", *PIPELINE)
    assert job.status() == 124
    (path,) = job.dump_files()
    dump = json.loads(path.read_text())
    kernels = dump["inside"]["kernels"]
    kernels.insert(0, kernels[0] | {"name": "pipe(int*)", "grid_id": 7})
    path.write_text(json.dumps(dump))
    (lab.folder / "cuda-gdb").symlink_to("/bin/echo")
    assert says(lab.cuhang("gdb", path, PATH=lab.folder), "cuda device 0 grid 1 block")


def test_a_dump_with_no_core_and_no_process_is_refused(lab):
    job = stuck_subject(lab, *PIPELINE)
    assert_ends_well(job)
    session = lab.cuhang("gdb", job.dump_files()[0])
    assert session.status() == 1
    session.assert_says("has no GPU core", "CUHANG_GPU_DUMP=core")
