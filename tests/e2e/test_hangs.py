"""Each kind of hang is noticed, and the right thing is blamed."""

import stat

import pytest
from dumps import line_of, names


def shape_of(kernel: dict) -> dict:
    """How many blocks fit is asked in the background, and the answer may come after the dump."""
    return {key: value for key, value in kernel["launch"].items() if key != "blocks_that_fit"}


def test_stuck_kernel_stands_between_finished_and_queued_ones(lab):
    dump = lab.watched("stuck_kernel").reported_dump()
    dump.assert_blames("kernel_stuck", "count_down")
    expected = [("prepare", "finished")] * 3 + [("count_down", "head")] + [("finish", "queued")] * 5
    assert dump.kernels_beside("count_down") == expected
    stream, kernel = dump.find("count_down")
    assert stream["kind"] == "legacy"
    assert shape_of(kernel) == {"grid": [4, 2, 1], "block": [128, 1, 1], "shared_bytes": 64}
    assert kernel["thread"] == dump["process"]["pid"]
    assert dump["counts"]["kernel_launches"] == 9


def test_waiting_thread_is_shown_with_its_file_and_line(lab):
    job = lab.watched("stuck_kernel")
    dump = job.reported_dump()
    line = line_of("stuck_kernel.cpp", "cuCtxSynchronize")
    frame = dump.frame_of_main()
    assert dump.main_thread["call"]["name"] == "cuCtxSynchronize"
    assert frame["file"].endswith("stuck_kernel.cpp")
    assert frame["line"] == line
    assert dump["code"]["modules"][frame["module"]]["path"].endswith("/stuck_kernel")
    for words in ("count_down", "cuCtxSynchronize", f"stuck_kernel.cpp:{line}", str(job.pid)):
        assert names(job.stderr, words)
    assert job.stdout == ""


def test_dump_is_private_and_describes_the_process(lab):
    job = lab.watched("stuck_kernel")
    dump = job.reported_dump()
    assert stat.S_IMODE(dump.path.stat().st_mode) == 0o600
    assert dump["trigger"] == "stall"
    assert (dump["process"]["pid"], dump["process"]["name"]) == (job.pid, "stuck_kernel")
    assert dump["settings"]["timeout"] == 0.5
    assert dump["taken_at"] - dump.find("count_down")[1]["queued_at"] >= 0.5
    assert dump["driver"]["cuda_version"].startswith("13.")
    (gpu,) = (gpu for gpu in dump["gpus"] if gpu["index"] == 0)
    assert (gpu["name"], gpu["compute_capability"], gpu["multiprocessors"]) == ("Fake GPU 0", "9.0", 132)
    assert (gpu["pci_bus"], gpu["total_bytes"]) == ("0000:01:00.0", 16 << 30)


def test_full_queue_blames_the_kernel_at_its_head(lab):
    dump = lab.watched("queue_full").reported_dump()
    dump.assert_blames("kernel_stuck", "wait_for_host")
    assert dump.main_thread["call"]["name"] == "cuLaunchKernel"


@pytest.mark.parametrize(("arguments", "call"), [([], "cuEventQuery"), (["stream"], "cuStreamQuery")])
def test_polling_is_waiting(lab, arguments, call):
    dump = lab.watched("polling_host", *arguments).reported_dump()
    dump.assert_blames("kernel_stuck", "take_lock")
    assert dump.find("take_lock")[0]["poll"]["call"] == call


def test_event_wait_is_followed_and_other_progress_is_no_excuse(lab):
    dump = lab.watched("cross_stream").reported_dump()
    dump.assert_blames("kernel_stuck", "produce")
    assert dump.main_thread["call"]["waits_for"]["stream"] == dump.find("consume")[0]["id"]


def test_legacy_stream_waits_for_blocking_streams_only(lab):
    dump = lab.watched("legacy_order").reported_dump()
    dump.assert_blames("kernel_stuck", "pipeline")
    assert dump.main_thread["call"]["name"].startswith("cuMemcpyDtoH")


def test_blocked_load_is_blamed_when_no_work_explains_it(lab):
    dump = lab.watched("first_launch_blocks").reported_dump()
    dump.assert_blames("driver_call_stuck", "cuLibraryLoadData")
    assert dump.frame_of_main()["line"] == line_of("first_launch_blocks.cpp", "cuLibraryLoadData")


def test_blocked_first_call_is_noticed(lab):
    lab.watched("stuck_kernel", FAKE_CUDA_BLOCK="cuInit").reported_dump().assert_blames("driver_call_stuck", "cuInit")


def test_blocking_launch_blames_its_own_kernel(lab):
    dump = lab.watched("stuck_kernel", CUDA_LAUNCH_BLOCKING=1).reported_dump()
    dump.assert_blames("kernel_stuck", "count_down")
    assert dump.main_thread["call"]["name"] == "cuLaunchKernel"
    assert dump["settings"]["environment"]["CUDA_LAUNCH_BLOCKING"] == "1"


def test_kernel_that_nobody_waits_for_comes_with_the_way_to_ignore_it(lab):
    job = lab.watched("unawaited_kernel")
    dump = job.reported_dump()
    dump.assert_blames("kernel_stuck", "serve_requests")
    assert "call" not in dump.main_thread
    assert "CUHANG_IGNORE_KERNELS" in job.stderr


def test_library_kernel_is_demangled_and_placed_on_its_device(lab):
    dump = lab.watched("library_kernel").reported_dump()
    dump.assert_blames("kernel_stuck", "attn_bwd<128>")
    stream, kernel = dump.find("attn_bwd<128>")
    assert (stream["device"], stream["kind"]) == (1, "non_blocking")
    assert shape_of(kernel) == {"grid": [600, 1, 1], "block": [1024, 1, 1], "shared_bytes": 4096}
    assert dump.main_thread["call"]["name"] == "cuEventSynchronize"


def test_reused_handles_do_not_bring_back_what_they_were(lab):
    dump = lab.watched("reused_handles").reported_dump()
    dump.assert_blames("kernel_stuck", "latter")
    assert dump.find("latter")[0]["kind"] == "non_blocking"
    assert dump.kernels_beside("latter") == [("latter", "head")]


def test_work_outlives_its_stream(lab):
    dump = lab.watched("destroyed_stream").reported_dump()
    dump.assert_blames("kernel_stuck", "orphan")
    assert dump.find("orphan")[0]["destroyed"]


def test_stuck_graph_is_blamed_and_not_the_kernel_behind_it(lab):
    dump = lab.watched("stuck_graph").reported_dump()
    assert dump["verdict"]["kind"] == "kernel_stuck"
    assert not names(dump["verdict"]["culprit"], "afterwards")
    stream, _ = dump.find("afterwards")
    assert [operation["action"] for operation in stream["operations"]] == ["graph", "kernel"]


def test_last_of_a_thousand_streams_is_watched(lab):
    lab.watched("many_streams").reported_dump().assert_blames("kernel_stuck", "straggler")


def test_exit_of_a_forked_child_leaves_the_parent_watched(lab):
    job = lab.watched("forks")
    dump = job.reported_dump()
    dump.assert_blames("kernel_stuck", "after_fork")
    assert dump["counts"]["kernel_launches"] == 2
    (record,) = job.records()
    assert record.exists()


def test_markers_that_do_not_answer_convict_no_kernel(lab):
    """The three `prepare` kernels have finished, but cuhang cannot learn it."""
    dump = lab.watched("stuck_kernel", FAKE_CUDA_BLOCK="cuEventQuery").reported_dump()
    assert dump.main_thread["call"]["name"] == "cuCtxSynchronize"
    assert dump["verdict"]["kind"] == "unknown", dump["verdict"]
