"""A compiler's stage, or a program under `cuhang run`, dies by a signal."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from compilers import NVCC, PTXAS, pipe, slow_source, stage, stand_in, written

PATIENT = {"CUHANG_TIMEOUT": 60}


def limited(limit: str, *command: object) -> list[object]:
    return ["/bin/sh", "-c", f'ulimit {limit} && exec "$@"', "sh", *command]


@pytest.mark.parametrize("under_run", [False, True])
def test_stack_overflow_of_the_real_cicc(lab, under_run):
    source = written(lab, "deep.cu", "__global__ void k(int* p) { *p = " + "(" * 20_000 + "1" + ")" * 20_000 + "; }")
    build = limited("-s 512", NVCC, "-ptx", source)
    bare = lab.bare(*build)
    job = lab.command(lab.tool, "run", "--", *build) if under_run else lab.watched(*build, **PATIENT)
    assert job.status() == bare.status() != 0
    dump = job.reported_dump()
    dump.assert_blames("crash", "cicc", "failed")
    assert dump["crash"]["signal"] == signal.SIGSEGV
    assert dump["crash"]["room"]["stack_limit_bytes"] == 512 * 1024
    assert {dump["code"]["modules"][frame["module"]]["path"][-5:] for frame in dump.frames(dump["crash"])[5:]} == {
        "/cicc"
    }
    job.assert_says("SIGSEGV", "was a stack overflow", "ulimit -s", "deep.cu", "under nvcc", "The machine had")
    assert job.stderr.endswith(bare.stderr)
    assert "never reached" not in job.stderr


def test_healthy_build_is_undisturbed(lab):
    source = written(lab, "a.cu", "__global__ void k(int* p) { *p = 1; }")
    jobs = [lab.bare(NVCC, "-cubin", source), lab.watched(NVCC, "-cubin", source, **PATIENT)]
    for job in jobs:
        job.assert_undisturbed("")
    assert len({(job.folder / "a.cubin").read_bytes() for job in jobs}) == 1


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGTERM])
def test_signal_from_outside_names_its_sender(lab, number):
    job = lab.watched(PTXAS, pipe(lab, "a.ptx"), **PATIENT)
    pid = stage(job, "ptxas")
    (record,) = job.records()
    sender = subprocess.Popen(["/bin/sh", "-c", f"kill -{number:d} {pid}"])
    assert (sender.wait(), job.status()) == (0, -number)
    dump = job.reported_dump()
    dump.assert_blames("crash", "ptxas", "failed")
    assert (dump["crash"]["sender"], "fault" in dump["crash"]) == (sender.pid, False)
    job.assert_says("signal from outside")
    assert not record.exists()


def test_ending_the_whole_build_is_no_crash(lab):
    job = lab.watched("/bin/sh", "-c", f"{PTXAS} {pipe(lab, 'a.ptx')}; true", **PATIENT)
    stage(job, "ptxas")
    (record,) = job.records()
    os.killpg(job.pid, signal.SIGTERM)
    lab.command("sleep", "60").until(lambda: not record.exists(), "end of ptxas")
    job.assert_undisturbed("", -signal.SIGTERM)


def test_sigterm_from_any_ancestor_is_no_crash(lab):
    job = lab.watched("/bin/sh", "-c", f"({PTXAS} {pipe(lab, 'a.ptx')}; echo $?) 2>/dev/null; true", **PATIENT)
    os.kill(stage(job, "ptxas"), signal.SIGTERM)
    job.assert_undisturbed("143\n")


def failing_build(lab, script: str):
    """It fails whatever its compiler does, so that `cuhang run` looks into what that leaves."""
    return lab.command(lab.tool, "run", "--", "/bin/sh", "-c", f"({script}; echo $?) 2>/dev/null; exit 2")


@pytest.mark.parametrize("number", [signal.SIGPIPE, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1])
def test_signal_that_is_no_crash_leaves_no_record(lab, number):
    job = failing_build(lab, f"ulimit -c 0; env --default-signal {PTXAS} {pipe(lab, 'a.ptx')}")
    os.kill(stage(job, "ptxas"), number)
    job.assert_undisturbed(f"{128 + number}\n", 2)


def test_signal_that_a_compiler_handles_and_raises_again_is_no_crash(lab):
    failing_build(lab, f"{stand_in(lab, 'cicc')} once").assert_undisturbed("129\n", 2)


@pytest.mark.parametrize("call", ["execv", "execlp", "execle"])
def test_wrapper_that_execs_is_no_crash(lab, call):
    job = failing_build(lab, f"{stand_in(lab, 'nvcc')} {call} /bin/sh -c 'echo $TMPDIR >ran; exit 5'")
    job.assert_undisturbed("5\n", 2)
    assert (job.folder / "ran").read_text() == f"{lab.folder}\n"


def test_killed_stage_of_a_command_that_succeeds_is_not_reported(lab):
    job = lab.command(lab.tool, "run", "--", "/bin/sh", "-c", f"({PTXAS} {pipe(lab, 'a.ptx')}; true) 2>/dev/null")
    os.kill(stage(job, "ptxas"), signal.SIGKILL)
    job.assert_undisturbed("")


def test_killed_stage_is_reported_from_its_record_under_run(lab):
    job = lab.command(lab.tool, "run", "--", NVCC, "-ptx", slow_source(lab))
    os.kill(stage(job, "cicc"), signal.SIGKILL)
    assert job.status() == 128 + signal.SIGKILL
    job.reported_dump().assert_blames("crash", "cicc", "failed")
    job.assert_says("SIGKILL", "memory runs out", "mix.cu")


@pytest.mark.parametrize(
    ("how", "status", "phrase", "function"),
    [
        ("null", -signal.SIGSEGV, "null pointer; it was not a stack overflow", "touch_null()"),
        ("handled", 7, "address 0x0", "touch_null()"),
        ("abort", -signal.SIGABRT, "raised the signal itself", "main"),
        ("wild", -signal.SIGSEGV, "address 0x1234", None),
    ],
)
def test_each_way_to_crash_keeps_its_status(lab, how, status, phrase, function):
    job = lab.watched(stand_in(lab, "cicc"), how, **PATIENT)
    assert job.status() == status
    dump = job.reported_dump()
    job.assert_says(phrase)
    assert function in [frame.get("symbol") for frame in dump.frames(dump["crash"])]


@pytest.mark.parametrize("how", ["null", "abort"])
def test_core_file_is_of_the_crash_itself(lab, how):
    def signal_in_core(start) -> bytes:
        job = start(*limited("-c unlimited", lab.folder / "cicc", how))
        job.status()
        cores = list(job.folder.glob("core*"))
        if start == lab.bare and not cores:
            pytest.skip("this machine does not put core files in the working folder")
        notes = cores[0].read_bytes()
        at = notes.index(b"IGISCORE") + 12  # NT_SIGINFO.
        return notes[at : at + 12]  # The number, errno and code.

    stand_in(lab, "cicc")
    assert signal_in_core(lab.bare) == signal_in_core(lab.watched)


def test_other_programs_get_no_handler(lab):
    lab.watched(stand_in(lab, "other"), "null").assert_undisturbed("", -signal.SIGSEGV)


def test_abrupt_exit_of_a_compiler_is_no_crash(lab):
    lab.command(lab.tool, "run", "--", stand_in(lab, "cicc"), "exit").assert_undisturbed("", 3)


@pytest.mark.parametrize("launcher", [[], ["/bin/sh", "-c", '"$@"; exit $?', "sh"]])
def test_program_that_dies_under_run_shows_its_pending_work(lab, launcher):
    job = lab.command(lab.tool, "run", "--", *launcher, lab.programs / "held_kernel")
    job.await_line("launched")
    (record,) = job.records()
    os.kill(int(Path(record).name.split("-")[1]), signal.SIGSEGV)
    assert job.status() == (128 + signal.SIGSEGV if launcher else -signal.SIGSEGV)
    job.reported_dump().assert_blames("crash", "held_kernel", "failed")
    job.assert_says("died by SIGSEGV", "await_gate", "held_kernel.cpp")
