"""A pytest plugin that leaves the fuzzers their first inputs: the records and dumps of the end-to-end tests, and the
memory of each interpreter. FUZZ_FOLDER is the fuzzers' build folder."""

import contextlib
import hashlib
import os
import re
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(os.environ["FUZZ_FOLDER"])
LINE = 64
LARGEST = 128 << 10


def keep(target: str, seed: bytes) -> None:
    if 0 < len(seed) <= LARGEST:
        (FOLDER / "corpus" / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def lines_of(record: bytes) -> bytes:
    lines = ((at, record[at : at + LINE]) for at in range(0, len(record), LINE))
    return b"".join(at.to_bytes(8, "little") + line for at, line in lines if line != bytes(LINE))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_teardown(item) -> None:
    if not (lab := (item.funcargs or {}).get("lab")):
        return
    for record in {record for job in lab.jobs if job.process.poll() is None for record in job.records()}:
        with contextlib.suppress(FileNotFoundError):
            keep("record", lines_of(record.read_bytes()))
    for folder in {path.parent for path in lab.folder.rglob("*.json")}:
        with contextlib.suppress(OSError):
            keep("dump", b"".join(path.read_bytes() for path in sorted(folder.glob("*.json"))))


def memory_of(pid: int) -> bytes:
    maps = Path(f"/proc/{pid}/maps").read_text()
    module = "/libpython" if "/libpython" in maps else os.readlink(f"/proc/{pid}/exe")
    begin = int(re.search(rf"^(\w+)-.*{re.escape(module)}", maps, re.M)[1], 16)
    bias = begin if begin >> 32 else 0  # An executable that is linked for a fixed address lies low.
    numbers = map(str, [pid, begin, bias, *os.listdir(f"/proc/{pid}/task")])
    return subprocess.check_output([FOLDER / "tests/fuzz/python_seed", *numbers], timeout=120)


def seed_from(python: Path, way: str) -> None:
    command = [python, "-BS", Path(__file__).parents[1] / "python/programs/raised.py", way]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as program:
        try:
            program.stdout.readline()
            keep("python", memory_of(program.pid))
        finally:
            program.kill()


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem) -> bool | None:
    """Takes the place of the test of exceptions, for its interpreters and ways."""
    if pyfuncitem.path.name != "test_exceptions.py":
        return None
    seed_from(pyfuncitem.funcargs["python"], pyfuncitem.funcargs["way"])
    return True
