"""Work that did not run is reported once, with its remedy, and the program goes on as it would have."""

import signal

import pytest
from dumps import line_of, names

STATUS = 7

LIMITS = {
    "large_block": (1, "A block has 2048 threads, and the limit is 1024.", "Use smaller blocks"),
    "empty_grid": (1, "Its grid or block is empty.", "round the grid up"),
    "many_registers": (701, "this kernel's limit is 512, at 128 registers each.", "__launch_bounds__"),
    "much_shared": (1, "65536 bytes of dynamic shared memory, and its limit is 49152.", "cudaFuncSetAttribute"),
    "too_much_shared": (1, "300000 bytes of dynamic shared memory, and its limit is 49152.", "232448 bytes in all"),
}


def place(text: str) -> str:
    return f"failures.cpp:{line_of('failures.cpp', text)}"


def only_report(job, stdout: str, status: int = STATUS):
    """The report is complete by the time that the program ends."""
    assert (job.status(), job.stdout) == (status, stdout), job.stderr
    assert (job.stderr.count("cuhang: "), len(job.dump_files())) == (1, 1), job.stderr
    return job.reported_dump()


def assert_one_line(job, phrase: str) -> None:
    assert len(job.stderr.splitlines()) == 1, job.stderr
    job.assert_says("cuhang: ", phrase)
    assert not job.dump_folder.exists()


@pytest.mark.parametrize("scenario", LIMITS)
def test_launch_that_breaks_a_limit(lab, scenario):
    result, cause, fix = LIMITS[scenario]
    job = lab.watched("failures", scenario)
    only_report(job, f"{result}\n").assert_blames("call_failed", "scale", "failed")
    job.assert_says("Kernel scale did not run", cause, fix, place("return cuLaunchKernel"))


def test_program_built_for_another_gpu(lab):
    job = lab.watched("failures", "wrong_architecture")
    only_report(job, "209\n").assert_blames("call_failed", "fill", "failed")
    job.assert_says("code for sm_75, sm_80, compute_80", "is sm_90", "-arch=sm_90", place("void wrong_architecture"))


def test_report_comes_before_an_abort(lab):
    job = lab.watched("failures", "then_abort")
    job.until(job.records, "record")
    job.go_on()
    dump = only_report(job, "1\n", -signal.SIGABRT)
    dump.assert_blames("call_failed", "scale", "failed")
    assert dump.frame_of_main()["file"].endswith("failures.cpp")


def test_repeats_fold_and_a_later_hang_recalls_them(lab):
    job = lab.watched("failures", "repeats_then_hang")
    job.until(lambda: job.stderr.count("dump: ") == 2, "second report")
    job.assert_says("Kernel await_scaled is not finishing", "Earlier: Kernel scale did not run", "failed 500 times")
    assert (job.stderr.count("lost work"), len(job.dump_files())) == (1, 2)


def test_handled_errors_stay_quiet(lab):
    lab.watched("failures", "handled", CUHANG_TIMEOUT=60).assert_undisturbed("600\n2\n209\n500\n0\n", STATUS)


def test_timeout_of_zero_reports_no_failure(lab):
    lab.watched("failures", "large_block", CUHANG_TIMEOUT=0).assert_undisturbed("1\n", STATUS)


@pytest.mark.parametrize(
    ("scenario", "culprit"), [("fault", "scatter"), ("fault_among_others", "scatter or neighbour")]
)
def test_fault_names_its_candidates_and_not_the_call_that_met_it(lab, scenario, culprit):
    job = lab.watched("failures", scenario, CUHANG_TIMEOUT=60)
    verdict = only_report(job, "700\n700\n")["verdict"]
    assert (verdict["kind"], verdict["state"], verdict["culprit"]) == ("gpu_fault", "failed", culprit)
    job.assert_says("illegal memory access", "compute-sanitizer", place("launch(scatter"))


def test_markers_alone_find_a_fault(lab):
    job = lab.watched("failures", "unseen_fault", CUHANG_TIMEOUT=60)
    job.reported_dump().assert_blames("gpu_fault", "scatter", "failed")
    assert "only met the error" not in job.stderr
    job.go_on()
    only_report(job, "")


def test_blocking_launch_is_its_own_faults_culprit(lab):
    job = lab.watched("failures", "blocking_fault", CUDA_LAUNCH_BLOCKING=1)
    only_report(job, "700\n").assert_blames("gpu_fault", "scatter", "failed")
    assert "only met the error" not in job.stderr


@pytest.mark.parametrize(
    ("result", "devices", "remedy"),
    [(100, None, "--gpus all"), (100, "9", "CUDA_VISIBLE_DEVICES"), (803, None, "Reboot"), (999, None, "nvidia_uvm")],
)
def test_driver_that_does_not_start(lab, result, devices, remedy):
    job = lab.watched("failures", "handled", FAKE_CUDA_INIT_RESULT=result, CUDA_VISIBLE_DEVICES=devices)
    assert (job.status(), job.stdout) == (1, f"{result}\n")
    assert_one_line(job, remedy)
    assert names(job.stderr, str(result))


@pytest.mark.parametrize("linkage", ["static", "shared"])
def test_driver_too_old_for_the_real_runtime(lab, linkage):
    job = lab.watched(f"runtimes/real_runtime_{linkage}", LD_LIBRARY_PATH=lab.driver_folder / "old")
    job.go_on()
    assert (job.status(), job.stdout) == (0, "35\n")
    assert_one_line(job, "the driver supports CUDA up to 11.8")


def test_forked_child_that_uses_cuda(lab):
    job = lab.watched("failures", "child_uses_cuda")
    assert (job.status(), job.stdout) == (STATUS, "3\n" * 3)
    assert_one_line(job, "was forked after CUDA had started")


def test_forked_child_that_only_exits(lab):
    lab.watched("failures", "child_exits").assert_undisturbed("child\n", STATUS)


def test_exit_with_a_kernel_long_unfinished(lab):
    job = lab.watched("waits", "leave_behind", 1500, CUHANG_TIMEOUT=60)
    assert (job.status(), job.stdout) == (0, "done\n")
    assert_one_line(job, "is exiting while straggler has not finished")


@pytest.mark.parametrize(("milliseconds", "ignored"), [(0, None), (1500, "strag*")])
def test_exit_with_a_young_or_ignored_kernel(lab, milliseconds, ignored):
    job = lab.watched("waits", "leave_behind", milliseconds, CUHANG_TIMEOUT=60, CUHANG_IGNORE_KERNELS=ignored)
    job.assert_undisturbed("done\n")
