"""A pytest plug-in that picks the tests for an emulator, by skipped.txt.

Under qemu-user it also makes them start Arm's Python and shell, since pytest itself runs natively.
"""

import os
import platform
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

HAS_ARM_KERNEL = platform.machine() == "aarch64" and "ARM_FOLDER" not in os.environ


def exceptions() -> list[tuple[str, str, str]]:
    """Each pattern, with what its tests need and the reason."""
    rows, need, reason = [], "", ""
    for line in Path(__file__).with_name("skipped.txt").read_text().splitlines():
        if line.startswith("["):
            need, reason = line[1:].split("] ")
        elif line and not line.startswith("#"):
            rows.append((line.replace("[", "[[]") + "*", need, reason))
    return rows


def pytest_collection(session: pytest.Session) -> None:
    starts_workers = session.config.pluginmanager.has_plugin("dsession")
    if not HAS_ARM_KERNEL and not starts_workers:
        programs = Path(os.environ["ARM_FOLDER"]) / "root/usr/bin"
        sys.executable = str(programs / "python3")
        os.environ["PATH"] = f"{programs}:{os.environ['PATH']}"


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    rows = exceptions()
    need_a_kernel = []
    for item in items:
        name = f"{item.path.name}::{item.name}"
        need, reason = next((row[1:] for row in rows if fnmatchcase(name, row[0])), ("", ""))
        if need == "kernel":
            need_a_kernel.append(item)
        if need and not HAS_ARM_KERNEL:
            item.add_marker(pytest.mark.skip(reason=reason))
    if HAS_ARM_KERNEL:
        items[:] = need_a_kernel
