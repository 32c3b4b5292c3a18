"""Finds the real interpreters that the tests run on.

They are python3.X on PATH, pyenv's versions, .deps/python*/bin/python3, and those that PYTHONS lists with colons.
"""

import functools
import os
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

SUPPORTED = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]
UNSUPPORTED = ["3.8", "debug"]
IDENTIFY = """
import sys
print("debug" if "d" in sys.abiflags else "%d.%d" % sys.version_info[:2] + "t" * ("t" in sys.abiflags))
"""


def candidates():
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    yield from (Path(path) for path in os.environ.get("PYTHONS", "").split(":") if path)
    yield from Path(__file__).parents[2].glob(".deps/python*/bin/python3")
    yield from pyenv.glob("versions/3.*/bin/python3")
    for folder in map(Path, os.get_exec_path()):
        if folder != pyenv / "shims":
            yield from (path for path in folder.glob("python3.*") if path.suffix[1:].rstrip("td").isdigit())


@functools.cache
def interpreters():
    found = defaultdict(list)
    for path in sorted({path.resolve() for path in candidates()}):
        answer = subprocess.run([path, "-ISc", IDENTIFY], capture_output=True, text=True, check=False)
        found[answer.stdout.strip()].append(path)
    return found


def cases(kinds):
    for kind in kinds:
        if not interpreters()[kind]:
            yield pytest.param(None, id=kind, marks=pytest.mark.skip(reason=f"no Python {kind}"))
        for path in interpreters()[kind]:
            yield pytest.param(path, id=f"{kind}-{path.parents[1].name}")


def pytest_generate_tests(metafunc):
    for name, kinds in (("python", SUPPORTED), ("unsupported_python", UNSUPPORTED)):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, list(cases(kinds)), scope="module")
