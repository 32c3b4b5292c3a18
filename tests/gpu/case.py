"""A case: a program whose header says how to build it and what cuhang must make of it.

    expect: KIND CULPRIT           the verdict; or `none`, for exit status 0 with no dump and no message
    not: NAME...                   names that must not be blamed
    shows: TEXT                    text in the report on stderr
    shows-line: TEXT               FILE:LINE in that report, for the case's line that holds the text
    frame: FUNCTION TEXT           a frame of some thread in the dump, at the case's line that holds the text
    stack-by: METHOD               how the waiting thread's stack was got, which must have a frame in the driver
    operations: N PROGRESS NAME    how many operations of that name the dump has as finished, stuck or queued
    inside: WAY...                 it is also run with each of these as CUHANG_GPU_DUMP, as NAME-WAY. Then only:
    warps: N TEXT                  N warps, or `some`, have a frame at the case's line that holds the text
    says: TEXT                     text in the verdict's summary
    exits: STATUS                  it is reported and then ends by itself, with this status, instead of hanging
    state: STATE                   the verdict's state
    ranks: N                       it is a job, run under torchrun
    processes: N                   it is a job that starts its own
    env: NAME=VALUE...             added to its environment
    build: FLAG...                 for nvcc
    sources: FILE...               further translation units, relative to the case
    needs: MODULE...               Python modules, without which the case is skipped

The expected verdicts are model-labelled.
A case may also skip itself, by printing why and exiting with status 77.
"""

import importlib.util
import re
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

import machine

HEADER_LINE = re.compile(r"^(?://|#) ([a-z-]+): (.*)$", re.M)


@dataclass(frozen=True)
class Case:
    source: Path
    way: str = ""

    @property
    def name(self) -> str:
        return f"{self.source.stem}-{self.way}" if self.way else self.source.stem

    @property
    def is_python(self) -> bool:
        return self.source.suffix == ".py"

    @property
    def is_healthy(self) -> bool:
        return self.words("expect") == ["none"]

    @property
    def header(self) -> list[tuple[str, str]]:
        lines = HEADER_LINE.findall(self.source.read_text())
        if self.way:
            return [*lines, ("env", f"CUHANG_GPU_DUMP={self.way}"), *([("exits", "124")] if self.way == "core" else [])]
        return [(key, value) for key, value in lines if "inside" not in dict(lines) or key not in ("warps", "says")]

    @property
    def exit_status(self) -> int | None:
        """None for a case that has no `exits` line."""
        return next(map(int, self.words("exits")), None)

    @property
    def processes(self) -> int:
        return next(map(int, self.words("ranks") + self.words("processes")), 1)

    @property
    def environment(self) -> dict[str, str]:
        return dict(setting.split("=", 1) for setting in self.words("env"))

    def words(self, key: str) -> list[str]:
        return [word for name, value in self.header if name == key for word in value.split()]

    def line_with(self, text: str) -> int:
        lines = enumerate(self.source.read_text().splitlines(), 1)
        (number,) = (number for number, line in lines if text in line and not line.startswith(("//", "#")))
        return number

    def missing_modules(self) -> list[str]:
        return [module for module in self.words("needs") if importlib.util.find_spec(module) is None]

    def build(self, folder: Path) -> list[str]:
        """Returns the command that runs it."""
        if ranks := self.words("ranks"):
            with socket.create_server(("127.0.0.1", 0)) as free:
                meeting = ["--master-addr", "127.0.0.1", "--master-port", str(free.getsockname()[1])]
            torchrun = [sys.executable, "-m", "torch.distributed.run", *meeting]
            return [*torchrun, "--nproc-per-node", *ranks, str(self.source)]
        if self.is_python:
            return [sys.executable, str(self.source)]
        flags = self.words("build")
        sources = [self.source, *(self.source.parent / name for name in self.words("sources"))]
        machine.nvcc(*sources, "-o", folder / self.name, "-g", *flags, *([] if "-G" in flags else ["-lineinfo"]))
        return [str(folder / self.name)]


def all_cases() -> list[Case]:
    """Python's come first, as they take longest."""
    sources = [*sorted(machine.CASES.glob("*.py")), *sorted(machine.CASES.glob("*.cu"))]
    cases = [Case(source) for source in (*sources, machine.CASES.parent / "demo.cu")]
    return [Case(case.source, way) for case in cases for way in ("", *case.words("inside"))]
