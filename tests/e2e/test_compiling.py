"""Compilers that take long: the real ones, in a process of their own or inside the program."""

import contextlib
import os
import signal
import sys
from pathlib import Path

import pytest
from compilers import NVCC, PTX_HEAD, PTXAS, TOOLKIT, fnv, pipe, slow_ptx, slow_source, stage, stand_in, written
from dumps import ROOT, Dump


def compilation_of(dump: Dump) -> dict:
    return dump["compilations"][dump["verdict"]["compilation"]]


def glimpsed(job, times: int) -> Dump:
    def has_enough(dump: Dump) -> bool:
        return "compilation" in dump["verdict"] and len(compilation_of(dump)["glimpses"]) >= times

    return job.dump_where(has_enough, f"{times} glimpses")


def test_slow_stage_gets_one_calm_line_and_a_history(lab):
    job = lab.watched(NVCC, "-cubin", "-arch=sm_90", source := slow_ptx(lab), CUHANG_TIMEOUT=2)
    dump = glimpsed(job, 2)
    dump.assert_blames("compiling", "ptxas", "slow")
    work = compilation_of(dump)
    assert work["input"] == {"name": str(source), "kernel": "mix", "bytes": source.stat().st_size, "hash": fnv(source)}
    assert "sm_90" in work["options"]
    assert work["glimpses"][0]["cpu_seconds"] < work["glimpses"][1]["cpu_seconds"]
    assert all(dump.frames(glimpse) for glimpse in work["glimpses"])
    assert len(dump["process"]["usage"]) >= 4
    assert (job.dump_files(), job.stderr.count("\n")) == ([dump.path], 1)
    shown = lab.cuhang("show", dump.path).stdout
    assert all(word in shown for word in ("CPU time", "stays in", fnv(source), "nvcc (pid"))
    lab.requested_dump(job).assert_blames("compiling", "ptxas", "slow")


def test_stall_that_was_only_slow_leaves_no_file(lab):
    job = lab.watched(stand_in(lab, "ptxas"), "spin")
    assert "may be looping" in glimpsed(job, 3)["verdict"]["summary"]
    job.process.send_signal(signal.SIGUSR1)
    assert (job.status(), job.dump_files()) == (0, [])
    job.assert_says("slow, not stuck", "has got past that")


def test_blocked_compiler_is_stuck_and_speaks_past_a_parent_that_hides_its_output(lab):
    source = pipe(lab, "a.ptx")
    job = lab.watched("/bin/sh", "-c", f"({PTXAS} {source} 2>/dev/null); exit $?")
    dump = job.reported_dump()
    dump.assert_blames("compiling", "ptxas")
    job.assert_says("is blocked", str(source))


def test_kill_after_ends_a_slow_compiler_and_keeps_its_dump(lab):
    job = lab.watched(stand_in(lab, "ptxas"), "spin", CUHANG_KILL_AFTER=1)
    assert job.status() == 124
    job.reported_dump().assert_blames("compiling", "ptxas", "slow")


@pytest.mark.parametrize(
    ("program", "options", "variables"),
    [("/bin/cat", [], {"NVCC_APPEND_FLAGS": "--run"}), ("script", ["--run"], {})],
)
def test_program_of_nvcc_run_is_no_compilation(lab, program, options, variables):
    """A stand-in for the linker makes the program at once, so that no real step can be slow."""
    gate = pipe(lab, "gate")
    written(lab, "script", '#!/bin/sh\nexec cat "$@"\n').chmod(0o755)
    linker = f'case "$*" in *a.out*) sleep 0.05; cp {lab.folder / program} a.out ;; *) exec g++ "$@" ;; esac'
    written(lab, "g++", f"#!/bin/sh\n{linker}\n").chmod(0o755)
    command = [NVCC, "-ccbin", lab.folder / "g++", "-nodlink", written(lab, "a.o", ""), "--run-args", gate, *options]
    job = lab.watched(*command, CUHANG_TIMEOUT=2, CUHANG_KILL_AFTER=3, CUHANG_LOG="debug", **variables)
    job.until(lambda: "is making progress" in job.stderr or job.dump_files(), "look at nvcc")
    assert job.dump_files() == [], job.stderr
    assert lab.requested_dump(job)["verdict"]["kind"] != "compiling"
    gate.write_text("done\n")
    assert (job.status(), job.stdout) == (0, "done\n")


def test_compiler_has_a_minute_even_on_a_terminal(lab):
    terminal, line = os.openpty()
    job = lab.watched("/bin/sh", "-c", f"exec {PTXAS} {pipe(lab, 'a.ptx')} 2>{os.ttyname(line)}", CUHANG_TIMEOUT=None)
    stage(job, "ptxas")
    assert lab.requested_dump(job)["settings"]["timeout"] == 60
    os.close(terminal)
    os.close(line)


@pytest.mark.parametrize(
    ("library", "make_input", "call"),
    [("nvrtc", slow_source, "nvrtcCompileProgram"), ("nvJitLink", slow_ptx, "nvJitLink")],
)
def test_run_time_compiler(lab, library, make_input, call):
    path = TOOLKIT / f"lib64/lib{library}.so.13"
    if not path.exists():
        pytest.skip(f"this toolkit has no {path.name}")
    source = make_input(lab)
    # NVRTC's cache uses a driver's private tables if it finds one, and crashes on the fake, which has none.
    job = lab.watched(sys.executable, ROOT / "tests/programs/run_time_compiler.py", path, source, LD_LIBRARY_PATH=None)
    dump = glimpsed(job, 1)
    assert (dump["verdict"]["kind"], dump["verdict"]["state"]) == ("compiling", "slow")
    assert dump["verdict"]["culprit"].startswith(call)
    work = compilation_of(dump)
    assert work["input"] == {"name": source.name, "bytes": source.stat().st_size, "hash": fnv(source)}
    assert work["options"] == ["-arch=sm_90", "-lineinfo"]


def in_jit(lab, image: Path, **variables: object):
    preloads = f"{lab.library}:{lab.programs}/libnvidia-ptxjitcompiler.so"
    job = lab.watched("load_code", image, LD_PRELOAD=preloads, **variables)
    dump = job.reported_dump()
    dump.assert_blames("compiling", "cuModuleLoadData", "slow")
    assert (compilation_of(dump)["input"]["hash"], job.stderr.count("\n")) == (fnv(image), 1)
    return job


@pytest.mark.parametrize(
    ("variables", "phrase"),
    [
        ({"CUDA_CACHE_PATH": "cache"}, "The cache is usable"),
        ({"CUDA_CACHE_PATH": "/dev/null/cache"}, "its folder cannot be written"),
        ({"HOME": None}, "neither HOME nor CUDA_CACHE_PATH"),
    ],
)
def test_jit_of_ptx_text_says_whether_its_cache_works(lab, variables, phrase):
    ptx = written(lab, "a.ptx", PTX_HEAD + ".visible .entry _Z3mixPl() { ret; }")
    in_jit(lab, ptx, **variables).assert_says("kernel mix", "gave it PTX", phrase)


def test_jit_of_a_fat_binary_names_the_missing_architecture(lab):
    source = written(lab, "a.cu", "__global__ void k() {}")
    build = lab.bare(NVCC, "-fatbin", "-arch=sm_75", source)
    assert build.status() == 0, build.stderr
    job = in_jit(lab, build.folder / "a.fatbin", CUDA_CACHE_DISABLE=1)
    job.assert_says("built for sm_75, compute_75", "no machine code for sm_90", "CUDA_CACHE_DISABLE is set")


@pytest.fixture
def opencl(lab):
    if not (lab.programs / "opencl").exists() or not list(Path("/etc/OpenCL/vendors").glob("*.icd")):
        pytest.skip("there is no OpenCL platform, or its headers were missing at the build")
    return lambda what, **variables: lab.watched("opencl", what, POCL_CACHE_DIR=lab.folder / "pocl", **variables)


def test_slow_opencl_build_shows_no_source(opencl):
    dump = glimpsed(opencl("build"), 1)
    dump.assert_blames("compiling", "clBuildProgram", "slow")
    work = compilation_of(dump)
    assert work["input"]["bytes"] > 50_000 * len(
        "a = rotate(a, 7UL) * b + v[0]; if (a & 1) b ^= a >> 3; else v[b & 63] = a;"
    )
    assert work["options"] == ["-cl-mad-enable"]
    assert "rotate(a" not in dump.path.read_text()


def test_wait_for_a_kernel_that_pocl_is_still_compiling(opencl):
    job = opencl("launch")

    def dump_of_wait() -> Dump | None:
        with contextlib.suppress(FileNotFoundError):  # That of the build comes and goes.
            dumps = map(Dump, job.dump_files())
            return next(
                (one for one in dumps if one["verdict"]["culprit"] == "clFinish" and one["code"]["frames"]), None
            )
        return None

    job.until(dump_of_wait, "dump of the wait").assert_blames("compiling", "clFinish", "slow")


def test_opencl_wait_is_named(opencl):
    job = opencl("wait")
    job.reported_dump().assert_blames("driver_call_stuck", "clWaitForEvents")
    job.assert_says("no OpenCL kernel has finished", "opencl.cpp")


def test_long_opencl_queue_that_advances_is_no_stall(opencl):
    job = opencl("long_queue", CUHANG_TIMEOUT=2)
    assert (job.status(), job.dump_files(), "stuck for" in job.stderr) == (0, [], False), job.stderr


def test_opencl_results_pass_through(opencl):
    opencl("nothing", CUHANG_TIMEOUT=60).assert_undisturbed("42 -44\n")
