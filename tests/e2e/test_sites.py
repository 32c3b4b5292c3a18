"""Every unfinished operation carries the stack that queued it, and no other."""

import sys

import pytest
from dumps import ROOT, line_of, names

LAUNCHES = {"two_callers": 6, "stale_addresses": 64, "recursion": 41, "many_sites": 512, "deep": 6}


def digest(frames: list[dict]) -> int:
    """What sites.cpp works out on its way down from the scenario's function."""
    lines = []
    for frame in frames:
        if frame["symbol"] == "main" or names(frame["symbol"], "bury"):
            break
        if frame["file"].endswith("/sites.cpp"):
            lines.append(frame["line"])
    trail = 0
    for line in reversed(lines):
        trail = (trail * 131 + line) % 1000003
    return trail


@pytest.mark.parametrize("program", ["sites", "sites_optimised"])
@pytest.mark.parametrize("scenario", LAUNCHES)
def test_each_launch_has_its_own_stack(lab, program, scenario):
    dump = lab.watched(program, scenario).reported_dump()
    dump.assert_blames("kernel_stuck", "gatekeeper")
    (stream,) = dump["streams"]
    probes = [operation for operation in stream["operations"] if operation["progress"] == "queued"]
    assert len(probes) == LAUNCHES[scenario]
    assert [digest(dump.frames(probe)) for probe in probes] == [int(probe["arguments"][1]["value"]) for probe in probes]
    if scenario == "deep":
        outer = {frame["line"] for frame in dump.frames(probes[0])[10:50]}
        assert outer == {line_of("sites.cpp", "bury(depth - 1)")}


@pytest.mark.parametrize(("loader", "holds_gil"), [("CDLL", False), ("PyDLL", True)])
def test_python_lines_of_the_launch_and_of_the_wait(lab, loader, holds_gil):
    script = "ctypes_launch.py"
    job = lab.watched(sys.executable, ROOT / "tests/programs" / script, loader)
    dump = job.reported_dump()
    dump.assert_blames("kernel_stuck", "attend")

    def python_lines(owner):
        return [(frame["symbol"], frame["line"]) for frame in dump.frames(owner) if frame["language"] == "python"]

    helper, wait = line_of(script, "cuLaunchKernel"), line_of(script, "cuCtxSynchronize")
    for kernel, call in (("attend", "launch(forward)"), ("update", "launch(backward)")):
        expected = [("launch", helper), ("train", line_of(script, call)), ("<module>", line_of(script, "*kernels"))]
        assert python_lines(dump.find(kernel)[1]) == expected
    assert python_lines(dump.main_thread) == [("<module>", wait)]
    assert dump.main_thread["holds_gil"] == holds_gil
    assert names(job.stderr, f"{script}:{helper}")
    assert names(job.stderr, f"{script}:{wait}")
