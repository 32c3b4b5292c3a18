"""A hang's report says why. The unit tests hold the near misses that need no running program."""

import sys

import pytest
from dumps import ROOT, line_of

SCRIPT = ROOT / "tests/programs/python_waits.py"


def place(text: str, program: str = "waits.cpp") -> str:
    return f"{program}:{line_of(program, text)}"


def test_callback_needs_the_gil_that_the_waiter_holds(lab):
    job = lab.watched(sys.executable, SCRIPT, "callback", "kept")
    job.reported_dump().assert_blames("gil_deadlock", "cuStreamSynchronize")
    job.assert_says(
        f"thread {job.pid} holds the GIL",
        "runs it, and waits for the GIL",
        "Release the GIL around cuStreamSynchronize",
        place("cuStreamSynchronize", SCRIPT.name),
    )


def test_callback_runs_if_the_waiter_lets_the_gil_go(lab):
    lab.watched(sys.executable, SCRIPT, "callback", "released", CUHANG_TIMEOUT=5).assert_undisturbed("called\n")


def test_callback_needs_a_mutex_that_the_waiter_holds(lab):
    job = lab.watched("waits", "callback")
    job.reported_dump().assert_blames("host_callback", "publish_results")
    job.assert_says(
        "waits for mutex results_mutex",
        f"thread {job.pid} holds mutex results_mutex",
        place("void publish_results"),
        place("cuLaunchHostFunc"),
    )


def test_value_wait_is_found_through_an_event(lab):
    job = lab.watched("waits", "value_wait")
    dump = job.reported_dump()
    dump.assert_blames("stream_wait", "cuStreamWaitValue32")
    follower, gated = dump.find("consume")[0]["id"], dump["verdict"]["operations"][0]["stream"]
    job.assert_says(
        "to match 77",
        place("cuStreamWaitValue32"),
        f"thread {job.pid} waits in cuStreamSynchronize for stream {follower} "
        f"-> stream {follower} waits for an event on stream {gated} -> stream {gated} is at cuStreamWaitValue32",
    )


@pytest.mark.parametrize(("call", "fix"), [("cuMemFree", "cudaFreeAsync"), ("cuModuleLoadData", "before that launch")])
def test_call_that_waits_for_the_whole_gpu(lab, call, fix):
    job = lab.watched("waits", "device_wait", call)
    job.reported_dump().assert_blames("implicit_sync", "await_host")
    job.assert_says(f"{call} waits for all work on the GPU", fix, place("await_host"))


def test_first_launch_waits_for_the_kernel_that_needs_it(lab):
    job = lab.watched("waits", "first_launch", CUDA_MODULE_LOADING="LAZY")
    dump = job.reported_dump()
    dump.assert_blames("lazy_load", "producer")
    assert dump.find("producer")[1]["progress"] == "waiting"
    job.assert_says("waits for kernel consumer", "EAGER", place("launch(producer"), place("launch(consumer"))


@pytest.mark.parametrize(("loading", "detail"), [("EAGER", ""), ("LAZY", "asked")])
def test_each_fix_for_lazy_loading_works_under_cuhang(lab, loading, detail):
    lab.watched("waits", "first_launch", detail, CUDA_MODULE_LOADING=loading).assert_undisturbed("done\n")


def test_blocking_launches_are_noted(lab):
    job = lab.watched("waits", "first_launch", CUDA_LAUNCH_BLOCKING=1)
    job.reported_dump().assert_blames("kernel_stuck", "consumer")
    job.assert_says("note: CUDA_LAUNCH_BLOCKING is set")


def test_host_waits_for_work_that_was_only_captured(lab):
    job = lab.watched("waits", "open_capture")
    job.reported_dump().assert_blames("capture_open", "raise_flag")
    job.assert_says(
        "2 operations were captured",
        "launched stray on a stream outside it",
        "cudaStreamEndCapture",
        place("cuStreamBeginCapture"),
    )


def test_blocks_launched_stand_beside_blocks_that_fit(lab):
    job = lab.watched("waits", "large_grid", CUHANG_TIMEOUT="1500ms")
    job.reported_dump().assert_blames("kernel_stuck", "grid_barrier")
    job.assert_says("600 blocks were launched, and 264 fit")


def test_hang_during_exit_is_noted(lab):
    job = lab.watched("waits", "exit_handler")
    job.reported_dump().assert_blames("kernel_stuck", "straggler")
    job.assert_says("note: The program is exiting", place("std::atexit"))


def test_work_of_a_thread_without_python_shows_pythons_last_line(lab):
    job = lab.watched(sys.executable, SCRIPT, "backward", lab.programs / "libcublas_stand_in.so")
    dump = job.reported_dump()
    dump.assert_blames("kernel_stuck", "gradient")
    gradient = dump.find("gradient")[1]
    assert {frame["language"] for frame in dump.frames(gradient)} == {"native"}
    assert "python_stack" not in dump.find("loss")[1]
    job.assert_says("That thread runs no Python", place("launch(loss)", SCRIPT.name))


def test_idle_timeout_dumps_a_program_that_gives_the_gpu_nothing(lab):
    job = lab.watched("waits", "go_idle", CUHANG_TIMEOUT=60, CUHANG_IDLE_TIMEOUT="300ms")
    dump = job.reported_dump()
    assert (dump["trigger"], dump["settings"]["idle_timeout"]) == ("stall", 0.3)
    assert dump.frame_of_main()["file"].endswith("waits.cpp")


def test_report_escapes_pytests_capture(lab):
    arguments = ["-m", "pytest", "-p", "no:cacheprovider", "--capture=fd", SCRIPT]
    job = lab.watched(sys.executable, *arguments, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1, PYTHONDONTWRITEBYTECODE=1)
    job.reported_dump().assert_blames("kernel_stuck", "attend")
    job.assert_says(place('b"attend"', SCRIPT.name))
