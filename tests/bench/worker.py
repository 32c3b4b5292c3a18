"""A long-lived process in one mode, which measures a row whenever it is asked to."""

import contextlib
import os
import select
import subprocess
import tempfile
import time
from pathlib import Path

import machine
from modes import CUPTI, Mode


class WorkerError(Exception):
    pass


class Worker:
    """Its first answer says that it is ready."""

    def __init__(self, command: list[str], mode: Mode, settings: dict[str, str], work: Path) -> None:
        self.mode = mode
        self.unread = b""
        self.folder = Path(tempfile.mkdtemp(prefix=f"{mode.name}-", dir=work))
        environment = mode.environment() | settings | {"BENCH_CUPTI_PROOF": str(self.folder / "traced")}
        with open(self.folder / "stderr", "w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log, "bufsize": 0}
            self.process = subprocess.Popen(command, env=environment, cwd=self.folder, start_new_session=True, **pipes)

    def send(self, request: str) -> None:
        with contextlib.suppress(BrokenPipeError):  # `receive` tells how it ended.
            self.process.stdin.write(f"{request}\n".encode())

    def receive(self, patience: float) -> float:
        deadline = time.monotonic() + patience
        while True:
            line = self.read_line(deadline)
            if line.startswith("= "):
                return float(line[2:])
            if line.startswith("! "):
                raise WorkerError(line[2:])

    def read_line(self, deadline: float) -> str:
        while b"\n" not in self.unread:
            if not select.select([self.process.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
                raise WorkerError(f"no answer in time: {self.last_words()}")
            if not (chunk := self.process.stdout.read(4096)):
                self.await_exit()
                raise WorkerError(f"ended with status {self.process.returncode}: {self.last_words()}")
            self.unread += chunk
        line, _, self.unread = self.unread.partition(b"\n")
        return line.decode(errors="replace")

    def last_words(self) -> str:
        lines = (self.folder / "stderr").read_text(errors="replace").strip().splitlines()
        return " | ".join(lines[-3:])[-400:] or "nothing on stderr"

    def pin(self, cpus: list[int]) -> None:
        """Binds the main thread alone: a tool's own threads stay free to run elsewhere."""
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(self.process.pid, cpus)

    def await_exit(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(10)

    def kill(self) -> None:
        machine.end(self.process)
        self.process.stdin.close()
        self.process.stdout.close()

    def retire(self) -> str | None:
        """Lets it exit. Says what is amiss if its tool was not really at work, or if it did not end well."""
        recorded = bool(machine.records(self.process.pid))
        self.process.stdin.close()
        self.await_exit()
        self.kill()
        if self.mode.is_cuhang and not recorded:
            return f"cuhang kept no record, so these figures do not show its cost: {self.last_words()}"
        if self.mode.name == CUPTI and not self.traced_kernels():
            return f"CUPTI delivered no kernel record, so these figures may not show its cost: {self.last_words()}"
        if self.process.returncode:
            return f"ended with status {self.process.returncode}: {self.last_words()}"
        return None

    def traced_kernels(self) -> int:
        proof = self.folder / "traced"
        return int(proof.read_text() or 0) if proof.exists() else 0
