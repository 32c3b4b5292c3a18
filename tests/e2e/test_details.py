"""What a dump tells of a kernel beside its name: arguments, history and NVTX ranges."""

import json
import os
import unicodedata

import pytest


def test_scalar_arguments_have_their_types_and_their_values_at_the_launch(lab):
    job = lab.watched("details", "scalars")
    (stream,) = job.reported_dump()["streams"]
    first, second = ({each["name"]: each["value"] for each in launch["arguments"]} for launch in stream["operations"])
    common = {"arg1": "0x0", "arg5": "-1e-09", "arg6": "18000000000000000000", "arg7": "-3"}
    assert first == common | {"arg2": "-7", "arg3": "0.25"}
    assert second == common | {"arg2": "-6", "arg3": "0.5"}
    assert "arg2=-7" in job.stderr


def test_history_counts_earlier_launches_and_bounds_the_longest(lab):
    job = lab.watched("details", "history", CUHANG_TIMEOUT="1500ms")
    dump = job.reported_dump()
    dump.assert_blames("kernel_stuck", "veteran")
    veteran, newcomer = dump["streams"][0]["operations"][-2:]
    assert (veteran["history"]["finished"], newcomer["history"]["finished"]) == (300, 0)
    assert 0.4 <= veteran["history"]["longest"] < dump["taken_at"]
    assert "300 earlier launches" in job.stderr


def nvtx_job(lab, **variables):
    job = lab.watched("details", "nvtx", **variables)
    job.until(lambda: job.dump_files() or job.process.poll() == 77, "dump")
    if job.process.poll() == 77:
        pytest.skip("the toolkit has no nvtx3 headers")
    return job


def test_nvtx_ranges_and_stream_name(lab):
    job = nvtx_job(lab)
    dump = job.reported_dump()
    ranges = [dump.find(kernel)[1]["ranges"] for kernel in ("inner", "middle", "outside")]
    assert ranges == [["epoch 3", "layer 7", "attention"], ["epoch 3", "layer 7"], []]
    assert dump.main_thread["ranges"] == ["waiting"]
    assert dump.find("inner")[0]["name"] == "prefetch lane"
    assert "epoch 3 > layer 7 > attention" in job.stderr
    assert "prefetch lane" in job.stderr


def test_users_own_nvtx_tool_is_left_alone(lab):
    job = nvtx_job(lab, NVTX_INJECTION64_PATH=lab.programs / "libprofiler.so")
    dump = job.reported_dump()
    dump.assert_blames("kernel_stuck", "inner")
    assert (job.stdout, dump.find("inner")[1]["ranges"]) == ("profiler attached\n", [])


def test_environment_is_unchanged(lab):
    bare, watched = lab.command("env", "-0"), lab.command("env", "-0", LD_PRELOAD=lab.library)
    assert (bare.status(), watched.status()) == (0, 0)
    assert set(watched.stdout.split("\0")) ^ set(bare.stdout.split("\0")) == {f"LD_PRELOAD={lab.library}"}


HOSTILE = {
    "escapes": b"\x1b[2J\x1b]0;title\x07\x08\x7f",
    "eight_bit_controls": "\u009b2J\u009d".encode(),
    "invalid_utf8": b"\xff\xfe\xc3(\xed\xa0\x80\x9b",
    "formats": b'{}{0:>99999}%s%n"\\',
}


@pytest.mark.parametrize("kind", HOSTILE)
def test_hostile_kernel_name_stays_text(lab, kind):
    job = lab.watched("details", "named", KERNEL_NAME=os.fsdecode(b"front_" + HOSTILE[kind] + b"_back"))
    dump = job.last_dump()
    shown = lab.cuhang("show", "--verbose", dump.path)
    for text in (job.stderr, shown.stdout):
        assert "front_" in text
        assert "_back" in text
        assert {character for character in text if unicodedata.category(character) == "Cc"} == {"\n"}
    assert dump["verdict"]["kind"] == "kernel_stuck"
    assert json.loads(lab.cuhang("show", "--json", dump.path).stdout)["verdict"] == dump["verdict"]
