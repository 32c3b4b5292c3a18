"""Stacks arrive where ptrace does not work, and say how they were got."""

import re
import shutil
from pathlib import Path

import pytest
from dumps import ROOT, Dump, line_of
from jobs import family
from rooms import ALICE, Room

SPINNING = {"FAKE_CUDA_SPIN": 1, "CUHANG_TIMEOUT": "300ms"}


def thread_named(dump: Dump, name: str) -> dict:
    (thread,) = (thread for thread in dump["threads"] if thread.get("name") == name)
    return thread


def assert_at(dump: Dump, thread: dict, method: str, text: str) -> None:
    lines = [frame["line"] for frame in dump.frames(thread) if frame.get("file", "").endswith("hardship.cpp")]
    assert (thread["stack_method"], lines[:1]) == (method, [line_of("hardship.cpp", text)]), thread


def assert_both_stacks(dump: Dump) -> None:
    dump.assert_blames("kernel_stuck", "culprit")
    assert_at(dump, dump.main_thread, "signal", "The wait.")
    assert_at(dump, thread_named(dump, "reader"), "proc", "The read.")
    modules = [dump["code"]["modules"][frame["module"]]["path"] for frame in dump.frames(dump.main_thread)]
    assert "libcuda.so" in modules[0]
    assert dump.frame_of_main()


def confined(lab, how: str, *command: object, **variables: object):
    return lab.watched("confined", how, *command, **(SPINNING | variables))


@pytest.mark.parametrize("how", ["refusing", "killing"])
def test_under_seccomp(lab, how):
    assert_both_stacks(confined(lab, how, lab.programs / "hardship", "reader").reported_dump())


def test_show_says_how_each_stack_was_got(lab):
    def shown(job):
        return " ".join(lab.cuhang("show", job.reported_dump().path).stdout.split())

    without = shown(confined(lab, "refusing", lab.programs / "hardship", "reader"))
    assert "paused by a signal: ptrace was refused" in without
    assert "read from /proc: ptrace was refused" in without
    assert "taken by ptrace" not in without
    assert "taken by ptrace" in shown(lab.watched("hardship"))


def test_filter_that_kills_for_a_timer_is_not_provoked(lab):
    job = confined(lab, "harsh", lab.programs / "hardship", "reader")
    dump = job.reported_dump()
    assert_at(dump, dump.main_thread, "record", "The wait.")
    assert_at(dump, thread_named(dump, "reader"), "proc", "The read.")
    assert job.process.poll() is None


def test_when_memory_and_proc_are_refused_too(lab):
    """As under Yama's scopes 2 and 3."""
    room = Room(lab)
    job = room.watched("hardship", "above_collector", "reader", **SPINNING)
    assert_both_stacks(job.reported_dump())
    outsider = room.command("setpriv", "--bounding-set=-all", "head", "-c0", f"/proc/{job.pid}/mem")
    assert (outsider.status(), "Permission denied" in outsider.stderr) == (1, True)


def test_undumpable_process(lab):
    job = Room(lab).watched("hardship", "undumpable", "reader", user=ALICE, CUHANG_DIR=lab.folder / "d", **SPINNING)
    dump = job.reported_dump()
    assert_at(dump, dump.main_thread, "signal", "The wait.")
    assert "/proc does not show where it sleeps" in thread_named(dump, "reader")["stack_note"]


@pytest.mark.parametrize("spins", [1, None], ids=["spinning", "asleep"])
def test_python_frames_of_an_undumpable_process(lab, spins):
    """Its memory cannot be read from outside. A thread that it started is nowhere in the record."""
    script = Path(shutil.copy(ROOT / "tests/programs/ctypes_launch.py", lab.folder))
    start = (
        "import ctypes, runpy, sys, threading, time\n"
        "def idle(): time.sleep(1000)\n"
        "threading.Thread(target=idle).start()\n"
        "ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)\n"
        f"runpy.run_path({str(script)!r}, run_name='__main__')"
    )
    variables = SPINNING | {"FAKE_CUDA_SPIN": spins, "CUHANG_DIR": lab.folder / "d"}
    dump = Room(lab).watched(Path("/usr/bin/python3"), "-c", start, "CDLL", user=ALICE, **variables).reported_dump()
    assert dump.main_thread["stack_method"] == ("signal" if spins else "record")
    assert "cuda.cuCtxSynchronize()" in [frame.get("source") for frame in dump.frames(dump.main_thread)]
    (other,) = (thread for thread in dump["threads"] if thread.get("stack_method") == "python")
    assert dump.frames(other)[0]["symbol"] == "idle"


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
def test_with_a_debugger_attached(lab):
    settings = [f"LD_PRELOAD={lab.library}", "CUHANG_DIR=dumps", "CUHANG_TIMEOUT=300ms", "FAKE_CUDA_SPIN=1"]
    steps = [f"-ex=set environment {each}" for each in settings]
    gdb = ["gdb", "-nx", "-batch", "--readnever", *steps, "-ex=run", "--args"]
    job = lab.command(*gdb, lab.programs / "hardship", "reader", CUHANG_DIR="dumps")
    dump = job.reported_dump()
    assert_both_stacks(dump)
    assert dump.main_thread["stack_note"] == f"a debugger is attached (pid {job.pid})"
    assert job.process.poll() is None, "the debugger has stopped the program"


@pytest.mark.parametrize(("circumstance", "note"), [("no_signals", "blocks SIGURG"), ("own_handler", "is in use")])
def test_thread_that_cannot_be_signalled_has_the_place_of_its_call(lab, circumstance, note):
    job = confined(lab, "refusing", lab.programs / "hardship", circumstance)
    dump = job.reported_dump()
    assert_at(dump, dump.main_thread, "record", "The wait.")
    assert note in dump.main_thread["stack_note"]
    assert job.process.poll() is None


@pytest.mark.parametrize("obstacle", ["seccomp", "undumpable"])
def test_cuhang_dump_gets_them_from_the_collector(lab, obstacle):
    room, output = Room(lab), lab.folder / "asked.json"
    circumstances = ["reader"] if obstacle == "seccomp" else ["undumpable"]
    job = confined(room, "refusing", room.programs / "hardship", *circumstances, CUHANG_TIMEOUT=0, user=ALICE)
    job.await_line("waiting")
    request = room.bare("confined", "refusing", room.tool, "dump", "-o", output, job.pid, user=ALICE)
    assert request.status() == 0, request.stderr
    dump = Dump(output)
    assert_at(dump, dump.main_thread, "signal", "The wait.")
    job.until(lambda: family(job.pid) == [job.pid], "end of the collector")
    assert (dump["trigger"], job.stderr) == ("request", "")


def test_no_wait_ends_early_and_nothing_stays_behind(lab):
    job = lab.watched("confined", "refusing", lab.programs / "hardship", "dozers", CUHANG_TIMEOUT=0)
    job.await_line("waiting")

    def traits():
        process = Path(f"/proc/{job.pid}")
        caught = re.findall(r"^(?:Threads|SigCgt|SigIgn):.*", (process / "status").read_text(), re.M)
        return caught, sorted(path.name for path in (process / "fd").iterdir())

    def ask():
        output = lab.folder / f"asked{len(lab.jobs)}.json"
        assert lab.bare("confined", "refusing", lab.tool, "dump", "-o", output, job.pid).status() == 0
        return [thread.get("stack_method") for thread in Dump(output)["threads"] if thread["name"] == "dozer"]

    before = traits()
    methods = []
    job.until(lambda: methods.extend(ask()) or methods.count("signal") >= 2, "signals")
    job.until(lambda: traits() == before, "return to what it was")
    assert (job.process.poll(), job.stderr) == (None, "")
