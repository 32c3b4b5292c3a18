"""The rows that time a whole new process."""

import os
import shutil
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from alternate import rotated
from modes import Mode
from programs import Programs
from results import Results
from rows import Row
from targets import at_most, percent
from worker import Worker, WorkerError

IMPORT_TORCH = "import os, torch; print('= 0', flush=True); os._exit(0)"


@dataclass(frozen=True)
class Startup:
    row: Row
    seconds: Callable[[Mode], float]
    generations: int
    rounds: int = 1

    def run(self, modes: list[Mode], results: Results) -> None:
        modes = [mode for mode in modes if mode.runs_with(self.row.peers)]
        for turn in range(self.generations * self.rounds):
            for mode in rotated(modes, turn):
                try:
                    results.add(self.row.name, mode.name, turn // self.rounds, self.seconds(mode) * 1000)
                except WorkerError as error:
                    results.complain(f"{self.row.name}, {mode.name}: {error}")
                    modes.remove(mode)


def time_true(mode: Mode) -> float:
    program, environment = shutil.which("true"), mode.environment()
    start = time.perf_counter()
    _, status = os.waitpid(os.posix_spawn(program, [program], environment), 0)
    if status:
        raise WorkerError(f"{program} ended with status {os.waitstatus_to_exitcode(status)}")
    return time.perf_counter() - start


def time_until_ready(command: list[str], mode: Mode, work: Path) -> float:
    start = time.perf_counter()
    worker = Worker(command, mode, {}, work)
    try:
        worker.receive(60)
        return time.perf_counter() - start
    finally:
        worker.kill()


def make_startups(programs: Programs, work: Path) -> list[Startup]:
    def first_kernel(mode: Mode) -> float:
        return time_until_ready([str(programs.worker("static"))], mode, work)

    def import_torch(mode: Mode) -> float:
        return time_until_ready([sys.executable, "-c", IMPORT_TORCH], mode, work)

    return [
        Startup(Row("startup.no_cuda", target=at_most(0.3), peers=(), unit="ms"), time_true, 5, rounds=40),
        Startup(Row("startup.first_kernel", target=at_most(5), unit="ms"), first_kernel, 6),
        Startup(Row("startup.import_torch", target=percent(1), peers=(), unit="ms"), import_torch, 4),
    ]
