"""`cuhang doctor` names the step that fails or hangs."""

import ctypes
import re
import shutil
import subprocess
import sys

import pytest
from compilers import NVCC

GPU_STEPS = ["context", "allocation", "copy", "kernel"]


def has_driver() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1"))
    except OSError:
        return False


def rows(job) -> list[tuple[str, str, str]]:
    """Each line's step, outcome and text, its fix included."""
    found = re.findall(r"^(ok|note|FAILED|HUNG|skipped) +(.{17}) (.*(?:\n  .*)*)", job.stdout, re.MULTILINE)
    return [(name.strip(), outcome, " ".join(text.split())) for outcome, name, text in found]


def chart(job) -> dict[str, tuple[str, str]]:
    return {name: (outcome, text) for name, outcome, text in rows(job)}


def said_of_program(job, wanted: str) -> str:
    return " ".join(text for name, outcome, text in rows(job) if (name, outcome) == ("program", wanted))


def troubles(job) -> dict[str, str]:
    """This machine need not have the kernel's half of a driver."""
    steps = {name: row[0] for name, row in chart(job).items() if name not in ("kernel module", "device nodes")}
    return {name: outcome for name, outcome in steps.items() if outcome in ("FAILED", "HUNG")}


@pytest.mark.parametrize("driver", [".", "old"])
def test_working_machine_passes_every_step(lab, driver):
    job = lab.cuhang("doctor", LD_LIBRARY_PATH=lab.driver_folder / driver)
    steps = ["library", "init", *(f"GPU {gpu} {step}" for gpu in (0, 1) for step in GPU_STEPS), "cuhang dumps"]
    assert [chart(job)[step][0] for step in steps] == ["ok"] * len(steps)
    assert (job.status(), job.stderr) == (0, "")
    assert sorted(path.name for path in job.folder.iterdir()) == ["stderr", "stdout"]


@pytest.mark.skipif(has_driver(), reason="this machine has a driver")
def test_machine_without_a_driver(lab):
    job = lab.cuhang("doctor", LD_LIBRARY_PATH=None)
    assert (job.status(), troubles(job), chart(job)["init"][0]) == (1, {"library": "FAILED"}, "skipped")
    assert "Install NVIDIA's driver" in chart(job)["library"][1]


@pytest.mark.parametrize(
    ("setting", "step", "words"),
    [
        ("FAKE_CUDA_INIT_RESULT=999", "init", "nvidia_uvm"),
        ("FAKE_CUDA_FAIL=cuDevicePrimaryCtxRetain:46", "GPU 0 context", "compute mode"),
        ("FAKE_CUDA_FAIL=cuMemAlloc_v2:2", "GPU 0 allocation", "cuMemAlloc returned 2 (CUDA_ERROR_OUT_OF_MEMORY)"),
        ("FAKE_CUDA_FAIL=cuMemAlloc_v2:crash", "GPU 0 allocation", "cuMemAlloc died of signal 11"),
        ("FAKE_CUDA_FAIL=cuModuleLoadData:221", "GPU 0 kernel", "libnvidia-ptxjitcompiler"),
        ("FAKE_CUDA_PTX_KERNEL=sleep", "GPU 0 kernel", "its result is wrong"),
    ],
)
def test_failing_step(lab, setting, step, words):
    job = lab.cuhang("doctor", **dict([setting.split("=")]))
    assert (job.status(), set(troubles(job))) == (1, {step, step.replace("GPU 0", "GPU 1")})
    assert chart(job)[step][0] == "FAILED"
    assert words in chart(job)[step][1]


@pytest.mark.parametrize(
    ("setting", "step", "call"),
    [("FAKE_CUDA_BLOCK=cuInit", "init", "cuInit"), ("FAKE_CUDA_PTX_KERNEL=spin", "GPU 0 kernel", "cuCtxSynchronize")],
)
def test_hanging_step_is_given_up(lab, setting, step, call):
    job = lab.cuhang("doctor", "--timeout", "1500ms", **dict([setting.split("=")]))
    assert (job.status(), chart(job)[step][0]) == (1, "HUNG")
    assert f"{call} did not return: sleeping" in chart(job)[step][1]
    assert "cuhang dumps" in chart(job)


def test_program_is_held_against_the_gpu_and_the_driver(lab):
    outcome, text = chart(lab.cuhang("doctor", lab.programs / "failures"))["program"]
    assert outcome == "note"
    assert "sm_75, sm_80, compute_80. For sm_90 the driver must first compile its PTX" in text
    for variables, words in (
        ({"CUDA_DISABLE_PTX_JIT": 1}, "CUDA_DISABLE_PTX_JIT is set"),
        ({"LD_LIBRARY_PATH": lab.driver_folder / "old"}, "newer than the driver, which knows CUDA 11.8"),
    ):
        job = lab.cuhang("doctor", lab.programs / "failures", **variables)
        assert (job.status(), troubles(job)) == (1, {"program": "FAILED"})
        assert words in said_of_program(job, "FAILED")


@pytest.fixture(scope="module")
def machine_code_only(tmp_path_factory):
    """Two libraries for sm_90. Compression hides which toolkit made the second."""
    folder = tmp_path_factory.mktemp("machine_code")
    (folder / "k.cu").write_text("__global__ void k(int* p) { *p = 1; }")
    for name, compresses in (("plain", "--compress=false"), ("compressed", "--compress-all")):
        for command in (
            [NVCC, "-fatbin", "-gencode=arch=compute_90,code=sm_90", f"-Xfatbin={compresses}", "k.cu"],
            ["c++", "-shared", "-xassembler", "-", "-o", name],
        ):
            section = '.section .nv_fatbin,"a"\n.incbin "k.fatbin"\n.section .note.GNU-stack\n'
            subprocess.run(command, cwd=folder, input=section, text=True, check=True)
    return folder


def test_static_runtime_is_held_against_the_driver_where_its_version_shows(lab, machine_code_only):
    old = lab.driver_folder / "old"
    job = lab.cuhang("doctor", machine_code_only / "plain", LD_LIBRARY_PATH=old)
    assert job.status() == 1
    assert re.search(r"uses CUDA 1[3-9], and the driver supports CUDA up to 11.8", said_of_program(job, "FAILED"))
    assert said_of_program(lab.cuhang("doctor", machine_code_only / "plain"), "ok").endswith("which fits sm_90")
    job = lab.cuhang("doctor", machine_code_only / "compressed", LD_LIBRARY_PATH=old)
    assert job.status() == 0
    assert "runtime was not checked" in said_of_program(job, "ok")


def test_forced_jit_needs_ptx(lab, machine_code_only):
    job = lab.cuhang("doctor", machine_code_only / "plain", CUDA_FORCE_PTX_JIT=1)
    assert (job.status(), troubles(job)) == (1, {"program": "FAILED"})
    assert "CUDA_FORCE_PTX_JIT is set and there is no PTX" in said_of_program(job, "FAILED")
    assert "Unset CUDA_FORCE_JIT" in said_of_program(
        lab.cuhang("doctor", lab.programs / "failures", CUDA_FORCE_JIT=1), "note"
    )
    assert lab.cuhang("doctor", machine_code_only / "plain", CUDA_FORCE_JIT=1, CUDA_FORCE_PTX_JIT=0).status() == 0


@pytest.mark.parametrize(("kind", "status", "outcome"), [("-shared", 0, "note"), ("-pie", 1, "FAILED")])
def test_missing_library_fails_only_an_executable(lab, tmp_path, kind, status, outcome):
    for options in (["-shared", "-o", "libc10.so"], [kind, "-Wl,--no-as-needed", "-L.", "-lc10", "-o", "user"]):
        subprocess.run(["c++", "-fPIC", "-xc++", "-", *options], cwd=tmp_path, input=b"int main() {}", check=True)
    job = lab.cuhang("doctor", tmp_path / "user")
    assert job.status() == status
    assert "cannot find libc10.so" in said_of_program(job, outcome)


def test_libraries_of_a_program_are_looked_at(lab):
    program = lab.programs / "runtimes/real_runtime_shared"
    job = lab.cuhang("doctor", program, LD_LIBRARY_PATH=lab.driver_folder / "old")
    assert "the driver supports CUDA up to 11.8" in chart(job)["program"][1]
    assert "no GPU code" in chart(lab.cuhang("doctor", sys.executable))["program"][1]


def test_bad_arguments_are_refused_before_any_step(lab):
    for arguments, status, words in (
        (["absent"], 1, "absent: No such file"),
        ([__file__], 1, "not a compiled program"),
        (["--timeout", "soon"], 2, "not a time"),
        (["--timeout", "0"], 2, "above zero"),
    ):
        job = lab.cuhang("doctor", *arguments)
        assert (job.status(), job.stdout) == (status, "")
        job.assert_says(words)


def test_cuhangs_own_needs(lab, tmp_path):
    alone = lab.command(shutil.copy(lab.tool, tmp_path), "doctor", CUHANG_DIR="/proc/none")
    assert alone.status() == 1
    assert "cannot find libcuhang.so" in chart(alone)["cuhang library"][1]
    assert chart(alone)["cuhang dumps"][0] == "note"
    assert f"they will go to {lab.folder}" in chart(alone)["cuhang dumps"][1]
    limited = lab.command("sh", "-c", 'ulimit -f 1000; exec "$0" doctor', lab.tool)
    assert (limited.status(), troubles(limited)) == (1, {"cuhang record": "FAILED"})
