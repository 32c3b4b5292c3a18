"""Dumps that other tools have saved again, and dumps at and past the limits."""

import json
import resource
import shutil
import subprocess

import pytest
from dumps import ROOT

STORED = ROOT / "tests/e2e/stored"
LIMIT = 64 << 20


def through_jq(text: str) -> bytes:
    if not shutil.which("jq"):
        pytest.skip("no jq")
    return subprocess.check_output(["jq", "--sort-keys", "."], input=text.encode())


def as_doubles(text: str) -> bytes:
    return json.dumps(json.loads(text, parse_int=float)).encode()


SAVERS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: json.dumps(json.loads(text), indent=2).replace("\n", "\r\n").encode(),
    "reversed keys": lambda text: json.dumps(json.loads(text, object_pairs_hook=lambda all: dict(all[::-1]))).encode(),
    "doubles": as_doubles,
    "jq": through_jq,
}


@pytest.mark.parametrize("saver", SAVERS)
def test_resaved_dumps_show_the_same(lab, saver):
    folder = shutil.copytree(STORED, lab.folder / "stored")
    commands = [("show", form, path) for form in ("--verbose", "--json") for path in sorted(folder.iterdir())]
    before = [lab.cuhang(*command).stdout for command in commands]
    for path in folder.glob("*/*.json"):
        path.write_bytes(SAVERS[saver](path.read_text()))
    assert all(before)
    assert [lab.cuhang(*command).stdout for command in commands] == before


def show_on_a_budget(lab, content: bytes | int, megabytes: int, seconds: int = 1) -> subprocess.CompletedProcess:
    """It has so much address space and processor time."""
    path = lab.folder / "input"
    with open(path, "wb") as file:
        file.truncate(content) if isinstance(content, int) else file.write(content)

    def restrict() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))

    return subprocess.run([lab.tool, "show", path], capture_output=True, text=True, preexec_fn=restrict)


def edited(**members) -> bytes:
    return json.dumps(json.loads(next(STORED.glob("graph/*.json")).read_text()) | members).encode()


def with_one_deep_stack(threads: int) -> bytes:
    code = {"modules": [], "frames": [{"symbol": "x" * 10_000}], "stacks": [[0] * 1000]}
    sleepers = [{"id": i, "stack": 0} for i in range(threads)]
    return edited(code=code, threads=sleepers, streams=[], graphs=[], inside=None)


REFUSED = {
    "larger than 64 MB": lambda: LIMIT + 1,
    "nests deeper than 32 levels": lambda: b"[" * (1 << 20),
    "all but empty": lambda: edited(threads=[{}] * 4_000_000),
    "1401 streams": lambda: edited(streams=[{"id": i} for i in range(1401)]),
    "321 threads in calls": lambda: edited(threads=[{"id": i, "call": {}} for i in range(321)]),
    "bytes of text in its threads' stacks": lambda: with_one_deep_stack(100),
    "in UTF-16": lambda: edited().decode().encode("utf-16"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_dump_past_a_limit_is_refused_cheaply(lab, cause):
    shown = show_on_a_budget(lab, REFUSED[cause](), megabytes=100)
    assert (shown.returncode, shown.stdout) == (1, "")
    assert cause in shown.stderr


def test_dump_of_the_largest_size_is_shown(lab):
    shown = show_on_a_budget(lab, edited(padding=[" " * 1000] * (LIMIT // 1005 - 50)), megabytes=200, seconds=20)
    assert (shown.returncode, shown.stderr) == (0, "")
