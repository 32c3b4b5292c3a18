"""A pytest plug-in for qemu-user: the tests start Arm's Python and shell, and skip what it cannot emulate."""

import os
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(os.environ["ARM_FOLDER"]) / "root/usr/bin"


def pytest_collection(session: pytest.Session) -> None:
    if session.config.pluginmanager.has_plugin("dsession"):
        return  # It starts the workers, which are not Arm programs.
    sys.executable = str(PROGRAMS / "python3")
    os.environ["PATH"] = f"{PROGRAMS}:{os.environ['PATH']}"
