"""Looking inside the GPU, on recordings of a real one. tests/inside/recordings/places.cu has the lines."""

import json
import os
import shutil
import signal
import struct

import pytest
from dumps import Dump, validator
from inside import PIPELINE, armed, assert_ends_well, says, stand_in, stuck_subject, subject, unpack

GRID_TABLE, BLOCK_TABLE = 0x8000000C, 0x8000000D
NESTED = ("_Z6nestedILi4EEvPi", 2, 64)
SCATTER = ("fault", "_Z7scatterPix", 1, 1)

# Warps, threads, activity and lines, innermost first. cuda-gdb gives the same lines, but for those of barriers.
BARRIER = {(12, 384, "barrier", (13,)), (4, 128, "barrier", (11,))}
AT_SYNCTHREADS = {(2, 64, "barrier", (33,)), (2, 56, "unknown", (33,))}


def groups(dump):
    (kernel,) = dump["inside"]["kernels"]
    frames, stacks = dump["code"]["frames"], dump["code"]["stacks"]
    return {
        (each["warps"], each["threads"], each["activity"], tuple(frames[i]["line"] for i in stacks[each["stack"]]))
        for each in kernel["groups"]
    }


def shown(lab, name):
    dump = json.loads(lab.cuhang("show", "--json", unpack(lab, name)).stdout)
    validator().validate(dump)
    return dump


def commands(lab):
    log = lab.folder / "commands"
    return log.read_text().splitlines() if log.exists() else []


def test_a_core_shows_the_barrier_that_holds_each_warp(lab):
    dump = shown(lab, "barrier")
    assert groups(dump) == BARRIER
    assert [each["next_line"] for each in dump["inside"]["kernels"][0]["groups"]] == [11, 15]
    assert "Every warp waits at a barrier: 12 at places.cu:13, 4 at places.cu:11." in dump["verdict"]["summary"]


@pytest.mark.parametrize("recording", ["nested", "nested_debug"])
def test_a_core_shows_inlined_and_called_functions(lab, recording):
    dump = shown(lab, recording)
    assert {(2, 8, "poll", (18, 21, 26, 32)), (2, 64, "barrier", (33,))} <= groups(dump)
    assert says(lab.cuhang("show", unpack(lab, recording)), "in peek", "inlined at places.cu:21 in await", "nested<4>")


def test_a_core_without_lines_shows_offsets(lab):
    assert says(lab.cuhang("show", unpack(lab, "nested_bare")), "enter+0x", "from nested<4>+0x60", "-lineinfo")


def test_a_core_shows_blocks_that_cannot_start(lab):
    assert says(lab.cuhang("show", unpack(lab, "grid")), "132 of 200 blocks resident", "the other 68 cannot start")


@pytest.mark.parametrize(
    ("recording", "summary"),
    [
        ("fault", "Kernel scatter has faulted at places.cu:46: illegal memory access."),
        ("assert", "Kernel checked has faulted at places.cu:48: device-side assert."),
    ],
)
def test_a_core_shows_its_fault(lab, recording, summary):
    verdict = shown(lab, recording)["verdict"]
    assert (verdict["kind"], verdict["summary"]) == ("gpu_fault", summary)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda core: core[:20], "cut short"),
        (lambda core: core[: len(core) // 2], "cut short"),
        (lambda core: core[:-1], "cut short"),
        (lambda core: core[:-6400] + b"\x0f\0\0\x80" * 1600, "the core is damaged"),
        (lambda core: core[:18] + b"\x3e" + core[19:], "not a GPU's"),
    ],
)
def test_a_damaged_core_gets_a_clear_error(lab, damage, complaint):
    core = unpack(lab, "barrier")
    core.write_bytes(damage(core.read_bytes()))
    job = lab.cuhang("show", core)
    assert (job.status(), job.stdout) == (1, "")
    job.assert_says(str(core), complaint)


def test_a_stuck_kernel_gets_a_core_and_ends(lab):
    job = armed(lab, "barrier", "spin", *PIPELINE)
    assert job.status() == 124
    dump = job.reported_dump()
    dump.assert_blames("kernel_stuck", "pipeline")
    assert groups(dump) == BARRIER
    assert dump["inside"]["core"] == str(dump.path.with_suffix(".nvcudmp"))
    job.assert_says("skip_global_memory", "12 warps at places.cu:13", "on stream")


def test_the_core_waits_for_kill_after(lab):
    job = armed(lab, "barrier", "spin", *PIPELINE, CUHANG_KILL_AFTER="1h")
    job.reported_dump()
    assert_ends_well(job)
    assert "core with flags" not in job.stderr
    assert list(lab.folder.glob("*.trigger")) == []


@pytest.mark.parametrize("manner", ["exit", "_exit", "quick_exit", "reset"])
def test_a_fault_is_not_lost_though_the_sync_succeeds(lab, manner):
    job = armed(lab, "fault", *SCATTER, manner)
    assert job.status() == -signal.SIGABRT
    dump = job.reported_dump()
    dump.assert_blames("gpu_fault", "scatter", "failed")
    assert dump["verdict"]["operations"] != []
    assert "reset" not in job.stdout


def test_a_fault_is_placed_though_its_warp_has_ended(lab):
    """The driver then lists neither blocks nor kernels."""
    core = unpack(lab, "fault")
    contents = bytearray(core.read_bytes())
    for header in range(struct.unpack_from("<Q", contents, 40)[0], len(contents), 64):
        if struct.unpack_from("<I", contents, header + 4)[0] in (GRID_TABLE, BLOCK_TABLE):
            struct.pack_into("<Q", contents, header + 32, 0)
    core.write_bytes(contents)
    job = subject(lab, *SCATTER, CUHANG_GPU_DUMP="core", FAKE_CUDA_CORE=core)
    assert job.status() == -signal.SIGABRT
    job.assert_says("Kernel scatter has faulted at places.cu:46", "in launch_shaped")


def test_the_users_core_settings_hold(lab):
    settings = {"CUDA_COREDUMP_FILE": "mine.%p", "CUDA_COREDUMP_GENERATION_FLAGS": "skip_abort"}
    job = armed(lab, "fault", *SCATTER, **settings)
    assert job.status() == -signal.SIGABRT
    assert job.reported_dump()["inside"]["core"] == str(job.folder / f"mine.{job.pid}")
    assert "core with flags skip_abort\n" in job.stderr


@pytest.mark.parametrize("file", ["/dev/null", "missing/core", "|cat >piped"])
def test_a_fault_ends_the_program_though_its_core_cannot_be_read(lab, file):
    job = armed(lab, "fault", *SCATTER, CUDA_COREDUMP_FILE=file, CUDA_COREDUMP_GENERATION_FLAGS="skip_abort")
    assert job.status() == -signal.SIGABRT
    job.assert_says("as it does at a fault", "were not read")
    if file.startswith("|"):
        assert (job.folder / "piped").read_bytes() == (lab.folder / "fault.nvcudmp").read_bytes()


@pytest.mark.parametrize("manner", ["handler_returns", "handler_exits"])
def test_the_programs_handler_runs_but_does_not_outlive_a_fault(lab, manner):
    job = armed(lab, "fault", *SCATTER, manner, CUDA_COREDUMP_GENERATION_FLAGS="skip_abort")
    assert job.status() == -signal.SIGABRT
    assert job.stdout.count("handled") == 1


def test_a_fault_runs_the_users_command(lab):
    job = armed(lab, "fault", *SCATTER, CUHANG_ON_DUMP="printf '<%s>'")
    assert job.status() == -signal.SIGABRT
    assert job.stderr.count(f"<{job.reported_dump().path}>") == 1


def test_no_rank_ends_while_another_takes_its_core(lab):
    quick, slow = unpack(lab, "barrier"), lab.folder / "slow"
    os.mkfifo(slow)
    shared = {"WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": lab.folder}
    shared |= {"CUHANG_GPU_DUMP": "core", "CUHANG_DIR": lab.folder / "dumps", "CUHANG_LOG": "info"}
    late, early = (
        subject(lab, "spin", *PIPELINE, RANK=rank, FAKE_CUDA_CORE=core, TORCHELASTIC_RUN_ID="none", **shared)
        for rank, core in enumerate([slow, quick])
    )
    early.until(lambda: says(early, "waiting for the GPU cores"), "wait")
    late.until(lambda: says(late, "core with flags"), "core")
    assert early.process.poll() is None
    slow.write_bytes(quick.read_bytes())
    assert early.status() == 124
    assert len(list(lab.folder.glob("dumps/*/stall1/*.nvcudmp"))) == 2
    assert late.status() == 124
    assert list(lab.folder.glob("dumps/*/stall1/.core*")) == []


def triggers(lab):
    return list(lab.folder.glob("*.trigger"))


@pytest.mark.parametrize(("manner", "status"), [("quick_exit", 0), ("abort", -signal.SIGABRT)])
def test_a_sudden_end_leaves_no_trigger(lab, manner, status):
    job = armed(lab, "barrier", "spin", *PIPELINE, manner, CUHANG_TIMEOUT="1h")
    job.await_line("launched")
    assert len(triggers(lab)) == 1
    job.records()
    job.go_on()
    assert (job.status(), triggers(lab)) == (status, [])


def test_status_124_without_a_core_leaves_no_trigger(lab):
    job = armed(lab, "barrier", "add", *PIPELINE, FAKE_CUDA_BLOCK="cuStreamCreate", CUHANG_KILL_AFTER="1s")
    job.until(lambda: triggers(lab), "trigger")
    assert (job.status(), triggers(lab)) == (124, [])


def test_the_next_program_removes_the_trigger_of_one_that_was_killed(lab):
    job = armed(lab, "barrier", "spin", *PIPELINE, CUHANG_TIMEOUT="1h")
    job.await_line("launched")
    assert len(triggers(lab)) == 1
    job.records()
    job.process.terminate()
    job.status()
    assert subject(lab, "add", *PIPELINE).status() == 0
    assert triggers(lab) == []


def test_run_removes_the_trigger_of_a_program_that_was_killed(lab):
    program = (lab.programs / "../inside/subject", "spin", *PIPELINE)
    job = lab.command(lab.tool, "run", "--gpu-dump", "core", "--", *program, CUHANG_TIMEOUT="1h")
    job.await_line("launched")
    assert len(triggers(lab)) == 1
    job.process.terminate()
    job.status()
    assert triggers(lab) == []


def test_a_core_that_cannot_be_asked_for_leaves_the_program_running(lab):
    job = armed(lab, "barrier", "spin", *PIPELINE, CUDA_ENABLE_USER_TRIGGERED_COREDUMP="0")
    job.until(lambda: says(job, "the driver has made no pipe"), "note")
    assert_ends_well(job)


def test_a_core_names_the_node_of_a_graph(lab):
    job = armed(lab, "barrier", "spin", *PIPELINE, "graph")
    assert job.status() == 124
    job.reported_dump().assert_blames("kernel_stuck", "pipeline")
    job.assert_says("node 2 of 3")


def test_a_stall_is_looked_at_and_goes_on(lab):
    job = subject(lab, "spin", *PIPELINE, CUHANG_GPU_DUMP="attach", PATH=stand_in(lab, "barrier"))
    job.until(lambda: says(job, "inside the GPU", "no warp moved between 3 looks"), "second report")
    assert groups(job.reported_dump()) == BARRIER
    assert "-target-detach" in commands(lab)
    assert_ends_well(job)


def test_a_dump_reads_the_warps(lab):
    job = stuck_subject(lab, *NESTED)
    request = lab.cuhang("dump", "--gpu", "-o", lab.folder / "asked.json", job.pid, PATH=stand_in(lab, "nested"))
    found = groups(Dump(lab.folder / "asked.json"))
    assert {(activity, lines[-3:]) for _, _, activity, lines in found - AT_SYNCTHREADS} == {("poll", (21, 26, 32))}
    assert found > AT_SYNCTHREADS
    assert says(request, "nested<4>, on stream", "2 of 2 blocks resident", f"gdb {job.pid}")
    assert_ends_well(job)


def test_without_the_module_the_debuggers_own_frames_stand(lab):
    job = stuck_subject(lab, *NESTED)
    (lab.folder / "commands.lose").touch()
    lab.cuhang("dump", "--gpu", "-o", lab.folder / "asked.json", job.pid, PATH=stand_in(lab, "nested"))
    assert {lines for *_, lines in groups(Dump(lab.folder / "asked.json"))} == {(21, 32), (33,), (34,)}


def test_an_attach_needs_no_record(lab):
    job = lab.bare("../inside/subject", "spin", "_Z4meetPi", 200, 2)
    job.await_line("launched")
    request = lab.cuhang("dump", "--gpu", job.pid, PATH=stand_in(lab, "grid"))
    assert says(request, "132 of 200 blocks resident", "the other 68 cannot start"), request.stdout


def test_a_refused_attach_gets_a_note(lab):
    job = stuck_subject(lab, *PIPELINE)
    (lab.folder / "commands.refuse").touch()
    request = lab.cuhang("dump", "--gpu", job.pid, PATH=stand_in(lab, "barrier"))
    assert request.status() == 0
    assert says(request, "Kernel pipeline is not finishing", "not permitted", "as root", "CUHANG_GPU_DUMP=core")
    assert_ends_well(job)


@pytest.mark.skipif(shutil.which("/usr/local/cuda/bin/cuda-gdb") is not None, reason="cuda-gdb is installed")
def test_a_missing_debugger_gets_a_note(lab):
    job = stuck_subject(lab, *PIPELINE)
    request = lab.cuhang("dump", "--gpu", job.pid, PATH="/nowhere", CUDA_HOME=None)
    assert says(request, "cuda-gdb is not on PATH", "CUHANG_GPU_DUMP=core")


def test_nothing_attaches_to_a_full_queue(lab):
    job = lab.watched("queue_full", CUHANG_GPU_DUMP="attach", PATH=stand_in(lab, "barrier"))
    job.until(lambda: says(job, "attach would wait", "CUHANG_GPU_DUMP=core"), "note")
    assert commands(lab) == []


def test_an_interrupted_attach_has_saved_its_dump_and_still_detaches(lab):
    job = stuck_subject(lab, *PIPELINE)
    (lab.folder / "commands.hold").touch()
    output = lab.folder / "asked.json"
    request = lab.command(lab.tool, "dump", "--gpu", "-o", output, job.pid, PATH=stand_in(lab, "barrier"))
    request.until(lambda: f"attach {job.pid}" in commands(lab), "attach")
    Dump(output).assert_blames("kernel_stuck", "pipeline")
    request.end()
    (lab.folder / "commands.hold").unlink()
    job.until(lambda: "-target-detach" in commands(lab), "detach")
    assert "-exec-continue" not in commands(lab)
    assert_ends_well(job)


def test_a_visitor_that_is_killed_is_no_longer_the_tracer(lab):
    job = lab.watched("corners", "own_tracer", SHOW_TRACER=1)
    job.until(lambda: len(job.stdout.split()) == 2, "end of the stall")
    (lab.folder / "commands.hold").touch()
    request = lab.command(lab.tool, "dump", "--gpu", job.pid, PATH=stand_in(lab, "barrier"))
    request.until(lambda: f"attach {job.pid}" in commands(lab), "attach")
    request.end()
    (lab.folder / "commands.hold").unlink()
    job.until(lambda: job.stdout.split()[-2:] == [str(request.pid), "1"], "return of the program's own tracer")


def test_the_report_leads_on_to_the_warps(lab):
    job = subject(lab, "spin", *PIPELINE, PATH=stand_in(lab, "barrier"))
    job.reported_dump()
    job.assert_says(f"cuhang dump --gpu {job.pid}")


def test_run_tells_of_a_fault_once(lab):
    program = (lab.programs / "../inside/subject", *SCATTER)
    job = lab.cuhang("run", "--gpu-dump", "core", "--", *program, FAKE_CUDA_CORE=unpack(lab, "fault"))
    assert job.status() == -signal.SIGABRT
    job.reported_dump().assert_blames("gpu_fault", "scatter", "failed")
    assert job.stderr.count("cuhang: ") == 1, job.stderr
