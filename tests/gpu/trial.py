"""One run of one case, in a folder of its own."""

import json
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import machine
from case import Case
from checks import Evidence, complaints

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
SKIP_STATUS = 77
GRACE = 5  # Seconds from a dump's first appearance until it must be complete, and the report printed.
LOOK_INSIDE = 30  # Seconds more for CUHANG_GPU_DUMP, on a GPU that other cases share.

Outcome = tuple[str, str]
interrupted = threading.Event()


@dataclass
class Trial:
    case: Case
    folder: Path
    build: Path | None  # None runs the case bare, to tell a fault of the case from one of cuhang.

    def run(self, command: list[str]) -> Outcome:
        with open(self.folder / "output", "w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            child = subprocess.Popen(
                command, env=self.environment(), cwd=self.folder, start_new_session=True, **streams
            )
        try:
            if self.case.is_healthy:
                return self.follow_healthy(child)
            hangs = self.case.exit_status is None or (self.case.way and not self.build)
            return self.follow_hang(child) if hangs else self.follow_failure(child)
        finally:
            machine.end(child)

    @property
    def timeout(self) -> int:
        return 10 if self.case.is_python else 3

    @property
    def extra_time(self) -> int:
        return LOOK_INSIDE if self.build and "CUHANG_GPU_DUMP" in self.case.environment else 0

    def environment(self) -> dict[str, str]:
        return machine.clean_environment() | self.cuhang_settings() | self.case.environment

    def cuhang_settings(self) -> dict[str, str]:
        if not self.build:
            return {}
        return {
            "LD_PRELOAD": str(self.build / "libcuhang.so"),
            "CUHANG_DIR": str(self.folder / "dumps"),
            "CUHANG_TIMEOUT": str(self.timeout),
            "GPU_TEST_TOOL": str(self.build / "cuhang"),
        }

    def output(self) -> str:
        return (self.folder / "output").read_text(errors="replace")

    def last_line(self) -> str:
        return self.output().strip().rpartition("\n")[2]

    def dumps(self) -> list[Path]:
        return sorted(self.folder.glob("dumps/**/[!.]*.json"))

    def goes_on(self, child: subprocess.Popen[bytes], deadline: float, pause: float) -> bool:
        return not interrupted.wait(pause) and child.poll() is None and time.monotonic() < deadline

    def ending(self, child: subprocess.Popen[bytes]) -> Outcome:
        if child.returncode == SKIP_STATUS:
            return SKIPPED, self.last_line()
        return FAILED, "did not end" if child.returncode is None else f"ended with status {child.returncode}"

    def follow_healthy(self, child: subprocess.Popen[bytes]) -> Outcome:
        deadline, watched = time.monotonic() + 150, False
        while not self.dumps() and self.goes_on(child, deadline, 0.02):
            watched = watched or any(map(machine.records, machine.descendants(child.pid)))
        if self.dumps():
            time.sleep(1)  # The report follows the dump.
            return FAILED, "a healthy program was dumped"
        if child.returncode != 0:
            return self.ending(child)
        if self.build and not watched:
            return FAILED, "cuhang kept no record of it"
        if any(line.startswith("cuhang:") for line in self.output().splitlines()):
            return FAILED, "cuhang was not silent"
        return PASSED, self.last_line() or "undisturbed"

    def follow_hang(self, child: subprocess.Popen[bytes]) -> Outcome:
        deadline = time.monotonic() + self.timeout * (6 if self.build else 2) + self.extra_time
        problems = ["no dump"]
        while problems and self.goes_on(child, deadline, 0.25):
            if self.dumps():
                deadline = min(deadline, time.monotonic() + GRACE + self.extra_time)
                problems = self.examine()
        if child.poll() is not None:
            return self.ending(child)
        if not self.build:
            return PASSED, "hangs"
        return self.judge(problems)

    def follow_failure(self, child: subprocess.Popen[bytes]) -> Outcome:
        """An exiting process waits for its dump, so all must be there by the time it has ended."""
        deadline = time.monotonic() + self.timeout * 6 + self.extra_time
        while self.goes_on(child, deadline, 0.1):
            pass
        if child.poll() != self.case.exit_status:
            return self.ending(child)
        if not self.build:
            return PASSED, "exits"
        return self.judge(self.examine() if self.dumps() else ["no dump"])

    def judge(self, problems: list[str]) -> Outcome:
        return (FAILED, "; ".join(problems)) if problems else (PASSED, " ".join(self.case.words("expect")))

    def examine(self) -> list[str]:
        dumps = self.dumps()
        if len(dumps) != self.case.processes:
            return [f"{len(dumps)} dumps of one stall"]
        show = [self.build / "cuhang", "show", "--json", self.folder / "dumps"]
        shown = subprocess.run(show, capture_output=True, text=True, errors="replace", timeout=30)
        try:
            verdict = json.loads(shown.stdout)["verdict"]
        except (ValueError, KeyError):
            return [f"cuhang show gave no verdict: {shown.stderr.strip()}"]
        return complaints(self.case, Evidence(self.output(), json.loads(dumps[0].read_text()), verdict))
