"""The dump and the report arrive when much else in the process, or on the machine, is broken."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from dumps import ROOT, Dump, line_of
from jobs import PATIENCE, Job, Lab, await_end, family, whole_dump_in
from rooms import ALICE, AS_A_RANK, Room

WAIT = line_of("hardship.cpp", "The wait.")


def assert_complete(dump: Dump, method: str = "ptrace", line: int = WAIT) -> None:
    dump.assert_blames("kernel_stuck", "culprit")
    lines = [frame["line"] for frame in dump.frames(dump.main_thread) if frame.get("file", "").endswith("hardship.cpp")]
    assert (dump.main_thread["stack_method"], lines[0]) == (method, line)


@pytest.mark.parametrize("circumstance", ["malloc_lock", "loader_lock", "stdio_lock", "no_signals", "no_descriptors"])
def test_stuck_thread_that(lab, circumstance):
    job = lab.watched("hardship", circumstance, MALLOC_ARENA_MAX=1)
    assert_complete(job.reported_dump())
    job.assert_says("culprit", f"hardship.cpp:{WAIT}")


def test_stuck_thread_in_a_librarys_constructor(lab):
    job = lab.watched("hardship", "dlopen_lock", STUCK_LIBRARY=lab.programs / "libstuck_constructor.so")
    job.reported_dump().assert_blames("kernel_stuck", "culprit")
    job.assert_says(f"stuck_constructor.cpp:{line_of('stuck_constructor.cpp', 'cuCtxSynchronize')}")


def test_stuck_thread_that_holds_the_gil(lab):
    dump = lab.watched(Path(sys.executable), ROOT / "tests/programs/ctypes_launch.py", "PyDLL").reported_dump()
    dump.assert_blames("kernel_stuck", "attend")
    assert dump.main_thread["holds_gil"]
    assert "cuda.cuCtxSynchronize()" in [frame.get("source") for frame in dump.frames(dump.main_thread)]


def test_thread_in_state_d(lab):
    dump = lab.watched("hardship", "state_d").reported_dump()
    assert dump.main_thread["state"] == "disk sleep"
    assert_complete(dump, "proc", line_of("hardship.cpp", "In state D."))


def test_marker_query_that_blocks(lab):
    job = lab.watched("hardship", FAKE_CUDA_BLOCK="cuEventQuery", CUHANG_KILL_AFTER=2)
    assert job.status() == 124
    dump = job.reported_dump()
    assert (dump["verdict"]["state"], dump.find("culprit")[1]["progress"]) == ("stuck", "unknown")
    job.assert_says("culprit", f"hardship.cpp:{WAIT}")


def test_closed_stderr(lab):
    job = lab.watched("hardship", "no_stderr", CUHANG_KILL_AFTER=1)
    assert (job.status(), job.stdout, job.stderr) == (124, "waiting\n", "")
    assert_complete(Dump(*job.dump_files()))


@pytest.mark.parametrize(("proc", "method"), [("--mount-proc", "ptrace"), ("--fork", "proc")], ids=["own", "outer"])
def test_pid_namespace_with_proc(lab, proc, method):
    room = Room(lab)
    command = ["--pid", "--fork", proc, room.programs / "hardship"]
    job = room.watched(Path(shutil.which("unshare")), *command, CUHANG_KILL_AFTER=1)
    assert job.status() == 124
    assert_complete(job.reported_dump(), method)


def test_pid_namespace_seen_from_outside(lab):
    room = Room(lab)
    job = room.watched(Path(shutil.which("unshare")), "--pid", "--fork", "--mount-proc", room.programs / "hardship")
    job.reported_dump()
    assert room.cuhang("dump", "-o", lab.folder / "asked.json", family(job.pid)[1]).status() == 0
    assert_complete(Dump(lab.folder / "asked.json"))


def test_other_user_in_a_read_only_folder(lab):
    room = Room(lab)
    job = room.watched("hardship", user=ALICE, CUHANG_DIR=None)
    dump = whole_dump_in(job, lab.folder / f"cuhang-dumps-{ALICE}")
    assert_complete(dump)
    assert "culprit" in room.cuhang("show", user=ALICE).stdout


@pytest.mark.parametrize(
    ("full", "goes_to"), [(["/tmp/disk"], "/tmp"), (["/tmp/disk", "/tmp"], "/dev/shm")], ids=["disk", "tmp_too"]
)
@pytest.mark.parametrize("rank", [{}, AS_A_RANK], ids=["alone", "rank"])
def test_full_disk(lab, full, goes_to, rank):
    room = Room(lab)
    room.shell("mkdir /tmp/disk; mount -t tmpfs -o size=1m tmpfs /tmp/disk")
    for folder in full:
        room.fill(folder)
    places = {"CUHANG_DIR": "/tmp/disk/dumps", "TMPDIR": "/tmp/disk"}
    job = room.watched("hardship", **places, **rank)
    assert_complete(whole_dump_in(job, room.path(f"{goes_to}/cuhang-dumps-0")))
    job.assert_says("No space left on device", f"dumps go to {goes_to}/cuhang-dumps-0", "culprit")
    assert "culprit" in room.cuhang("show", **places).stdout


def test_everything_full(lab):
    """With no room in shared memory the record is a memfd, so there is no SIGBUS."""
    room = Room(lab)
    room.fill("/tmp")
    room.fill("/dev/shm")
    job = room.watched("hardship", CUHANG_DIR="/tmp/dumps", TMPDIR=None, CUHANG_KILL_AFTER=1)
    assert job.status() == 124
    job.assert_says("No space left on device", "culprit", f"hardship.cpp:{WAIT}")


def test_shared_memory_that_fills_up_later(lab):
    room = Room(lab)
    job = room.watched("hardship", "on_cue", "reader", CUHANG_TIMEOUT=0)
    job.await_line("ready")
    (record,) = room.records()
    assert record.stat().st_blocks * 512 >= record.stat().st_size
    room.fill("/dev/shm")
    job.go_on()
    job.await_line("waiting")
    assert room.requested_dump(job).find("culprit")
    assert job.process.poll() is None


def test_old_records_never_fill_shared_memory(lab):
    room = Room(lab)
    half_made = room.path("/dev/shm/cuhang-1-abcdef")
    half_made.write_bytes(bytes(4096))
    empty = room.path("/dev/shm/cuhang-2-abcdef")
    empty.touch()
    os.utime(empty, (0, 0))
    for _ in range(6):
        job = room.watched("hardship", CUHANG_TIMEOUT=0)
        job.await_line("waiting")
        job.process.kill()
        job.status()
    # A sixteenth of 64 MB, and the record of the process that swept last.
    assert (len(room.records()), half_made.exists(), empty.exists()) == (3, False, False)
    assert any(f"-{job.pid}-" in record.name for record in room.records())


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGINT"])
@pytest.mark.parametrize("under_run", [False, True], ids=["preload", "run"])
def test_show_after_an_early_end(lab, name, under_run):
    """The signal goes to the whole group, so that SIGKILL leaves no collector either."""
    settings = {"CUHANG_TIMEOUT": 60, "CUHANG_DIR": lab.folder / "dumps"}
    program = lab.programs / "hardship"
    job = lab.command(lab.tool, "run", program, **settings) if under_run else lab.watched(program, **settings)
    job.await_line("waiting")
    (record,) = job.records()
    time.sleep(1.5)
    members = family(job.pid)
    os.killpg(job.pid, signal.Signals[name])
    job.status()
    await_end(*members)
    for _ in range(2):
        shown = lab.cuhang("show", **settings)
        assert (shown.status(), shown.stderr) == (0, "")
        assert [
            text for text in ("culprit", "cuCtxSynchronize", f"hardship.cpp:{WAIT}") if text not in shown.stdout
        ] == []
    assert (len(list(job.dump_folder.glob("*/*.json"))), record.exists()) == (1, False)


def test_show_after_a_kill_in_a_wait_that_has_just_begun(lab):
    room = Room(lab)
    job = room.watched("hardship", CUHANG_TIMEOUT=60, CUHANG_DIR=lab.folder / "dumps")
    job.until(lambda: "waiting" in job.stdout, "wait")
    job.process.kill()
    job.status()
    assert f"cuhang dump {job.pid}" in room.cuhang("show").stderr
    assert "culprit" in room.cuhang("show", lab.folder / "dumps").stdout


class Rebuilt:
    """A copy of a program, its driver and cuhang, which a test can replace while they run."""

    SOURCE = '#include "program.hpp"\nvoid {0}() {{ check(cuCtxSynchronize()); }}\nint main() {{ {1} {0}(); }}\n'
    BODY = 'use_device(); launch(load_kernel("spin", "culprit")); say("launched");'

    def __init__(self, lab: Lab, *flags: str):
        if not shutil.which("c++"):
            pytest.skip("there is no compiler")
        self.lab, self.flags = lab, flags
        self.source, self.program = lab.folder / "app.cpp", lab.folder / "app"
        self.library = Path(shutil.copy(lab.library, lab.folder))
        self.driver = Path(shutil.copy(lab.driver_folder / "libcuda.so.1", lab.folder))
        self.build("first_edition")

    def build(self, function: str) -> None:
        commands = json.loads((self.lab.tool.parent / "compile_commands.json").read_text())
        (words,) = (each["command"].split() for each in commands if each["file"].endswith("/hardship.cpp"))
        headers = [word for word in words if word.startswith("-isystem")]
        self.source.write_text(self.SOURCE.format(function, self.BODY))
        self.program.unlink(missing_ok=True)
        command = ["c++", "-g", f"-I{ROOT}/tests/programs", *headers, *self.flags, self.source, self.driver]
        subprocess.run([*command, "-o", self.program], check=True)

    def start(self) -> Job:
        job = self.lab.watched(self.program, LD_PRELOAD=self.library, LD_LIBRARY_PATH=self.lab.folder, CUHANG_TIMEOUT=0)
        job.await_line("launched")
        job.records()
        return job


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_replaced_program_and_source(lab, build_id):
    files = Rebuilt(lab, f"-Wl,--build-id={build_id}")
    job = files.start()
    job.until(lambda: "void first_edition" in lab.requested_dump(job).path.read_text(), "source line")
    files.build("other_edition")
    living = lab.requested_dump(job)
    (frame,) = (frame for frame in living.frames(living.main_thread) if "edition" in frame.get("symbol", ""))
    assert (frame["symbol"], frame["line"], frame.get("source")) == ("first_edition()", 2, None)
    job.process.kill()
    job.status()
    ended = lab.requested_dump(job)
    assert ended.find("culprit")
    assert "other_edition" not in living.path.read_text() + ended.path.read_text()


def test_deleted_library_and_replaced_driver(lab):
    library, driver = (
        Path(shutil.copy(each, lab.folder)) for each in (lab.library, lab.driver_folder / "libcuda.so.1")
    )
    job = lab.watched("hardship", "late_launch", LD_PRELOAD=library, LD_LIBRARY_PATH=lab.folder, PATH="")
    job.await_line("ready")
    library.unlink()
    driver.unlink()
    shutil.copy(lab.programs / "confined", driver)
    job.go_on()
    dump = job.reported_dump()
    assert_complete(dump)
    assert not [frame for frame in dump["code"]["frames"] if frame.get("file", "").endswith("confined.cpp")]


def test_edited_python_source(lab):
    script = Path(shutil.copy(ROOT / "tests/programs/ctypes_launch.py", lab.folder))
    job = lab.watched(Path(sys.executable), script, "CDLL")
    assert "cuda.cuCtxSynchronize()" in job.reported_dump().path.read_text()
    script.write_text("print('edited')\n" * 100)
    dump = lab.requested_dump(job)
    (frame,) = (frame for frame in dump.frames(dump.main_thread) if frame.get("file") == str(script))
    assert (frame["line"], frame.get("source")) == (line_of("ctypes_launch.py", "cuCtxSynchronize"), None)


def test_runs_killed_at_random_moments(lab):
    room = Room(lab)
    job = room.command(sys.executable, ROOT / "tests/e2e/kill_at_random.py", "--build", room.tool.parent, "--runs", 6)
    assert (job.process.wait(4 * PATIENCE), job.stdout.split()[:2]) == (0, ["6", "runs"]), job.stdout + job.stderr
