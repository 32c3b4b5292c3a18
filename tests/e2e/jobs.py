"""Starts programs under cuhang and waits for what they do. Deadlines are generous: only a failure meets one."""

import contextlib
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import pytest
from dumps import Dump

PATIENCE = 30
T = TypeVar("T")


class Job:
    """A process in a process group of its own, with its output in files."""

    def __init__(self, argv: list, environment: dict[str, str], folder: Path):
        folder.mkdir()
        self.folder = folder
        self.dump_folder = folder / environment.get("CUHANG_DIR", "cuhang-dumps")
        self.records_seen: set[Path] = set()
        with open(folder / "stdout", "wb") as stdout, open(folder / "stderr", "wb") as stderr:
            self.process = subprocess.Popen(
                argv,
                env=environment,
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                bufsize=0,
                start_new_session=True,
            )
        self.pid = self.process.pid

    @property
    def stdout(self) -> str:
        return (self.folder / "stdout").read_text()

    @property
    def stderr(self) -> str:
        return (self.folder / "stderr").read_text()

    def until(self, condition: Callable[[], T], what: str) -> T:
        deadline = time.monotonic() + PATIENCE
        while True:
            last_chance = self.process.poll() is not None or time.monotonic() > deadline
            if result := condition():
                return result
            if last_chance:
                pytest.fail(f"no {what}; status {self.process.poll()}\nstdout: {self.stdout}\nstderr: {self.stderr}")
            time.sleep(0.02)

    def await_line(self, line: str) -> None:
        self.until(lambda: line in self.stdout.splitlines(), f"line {line!r}")

    def go_on(self) -> None:
        self.process.stdin.write(b"\n")

    def status(self) -> int:
        self.until(lambda: self.process.poll() is not None, "exit")
        return self.process.returncode

    def assert_undisturbed(self, stdout: str, status: int = 0) -> None:
        assert (self.status(), self.stdout, self.stderr) == (status, stdout, ""), self.process.args
        assert not self.dump_folder.exists()

    def assert_says(self, *phrases: str) -> None:
        """Wherever the report's lines happen to break."""
        text = " ".join(self.stderr.split())
        assert [phrase for phrase in phrases if phrase not in text] == [], self.stderr

    def dump_files(self) -> list[Path]:
        return sorted(self.dump_folder.glob("*/[!.]*.json"))

    def reported_dump(self) -> Dump:
        """A dump is saved in stages. The report, which names it, follows the last."""
        reported = self.until(lambda: [path for path in self.dump_files() if path.name in self.stderr], "report")
        assert len(reported) == 1, self.stderr
        return Dump(reported[0])

    def last_dump(self) -> Dump:
        """Ends the job once it has reported. The collector refreshes the dump for as long as it lives."""
        self.reported_dump()
        members = family(self.pid)
        self.end()
        await_end(*members)
        return self.reported_dump()

    def dump_where(self, condition: Callable[[Dump], bool], what: str) -> Dump:
        return self.until(lambda: next(filter(condition, map(Dump, self.dump_files())), None), what)

    def records(self) -> set[Path]:
        """The records that this process and its descendants have mapped."""
        found = {path for pid in family(self.pid) for path in records_of(pid)}
        self.records_seen |= found
        return found

    def end(self) -> None:
        if self.process.poll() is None:
            self.records()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()
        self.process.stdin.close()
        for record in self.records_seen:
            record.unlink(missing_ok=True)


def whole_dump_in(job: Job, folder: Path) -> Dump:
    job.until(lambda: re.search(r"^  dumps?: ", job.stderr, re.M), "report")
    (path,) = folder.rglob("[!.]*.json")
    return Dump(path)


def state_of(pid: int) -> str:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except OSError:
        return "Z"


def wait_until(condition: Callable[[], bool], what: str, step: float = 0.02) -> None:
    """Unlike Job.until, it goes on after the job has ended."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"no {what}"
        time.sleep(step)


def await_end(*pids: int) -> None:
    """A zombie has ended: in a container, nothing may reap it."""
    wait_until(lambda: all(state_of(pid) == "Z" for pid in pids), f"end of {pids}")


def family(pid: int) -> list[int]:
    members = [pid]
    with contextlib.suppress(OSError):
        for listing in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in listing.read_text().split():
                members += family(int(child))
    return members


def records_of(pid: int) -> set[Path]:
    try:
        return set(map(Path, re.findall(r"/dev/shm/cuhang-\S+", Path(f"/proc/{pid}/maps").read_text())))
    except OSError:
        return set()


class Lab:
    """One test's view of a build. Keyword arguments are environment variables; None removes one."""

    def __init__(self, build: Path, folder: Path):
        self.library = build / "libcuhang.so"
        self.tool = build / "cuhang"
        self.programs = build / "tests/programs"
        self.driver_folder = build / "tests/fake_driver"
        self.folder = folder
        self.jobs: list[Job] = []

    def command(self, *argv: object, **variables: object) -> Job:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("CUHANG_", "CUDA_", "LD_PRELOAD"))}
        chosen = inherited | {"LD_LIBRARY_PATH": self.driver_folder, "TMPDIR": self.folder} | variables
        environment = {name: str(value) for name, value in chosen.items() if value is not None}
        self.jobs.append(Job(list(map(str, argv)), environment, self.folder / f"job{len(self.jobs)}"))
        return self.jobs[-1]

    def bare(self, program: str | Path, *arguments: object, **variables: object) -> Job:
        return self.command(self.programs / program, *arguments, **variables)

    def watched(self, program: str | Path, *arguments: object, **variables: object) -> Job:
        defaults = {"LD_PRELOAD": self.library, "CUHANG_TIMEOUT": "500ms", "CUHANG_DIR": "dumps"}
        return self.bare(program, *arguments, **(defaults | variables))

    def cuhang(self, *arguments: object, **variables: object) -> Job:
        """Runs the command to its end."""
        job = self.command(self.tool, *arguments, **variables)
        job.status()
        return job

    def requested_dump(self, job: Job) -> Dump:
        path = self.folder / f"requested{len(self.jobs)}.json"
        request = self.cuhang("dump", "-o", path, job.pid)
        assert request.status() == 0, request.stderr
        return Dump(path)
