"""Measures a group's rows by asking one worker for each mode in turn, over several generations of workers."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from modes import Mode
from results import Results
from rows import Group, Row
from worker import Worker, WorkerError

CPUS = sorted(os.sched_getaffinity(0))


def rotated(modes: list[Mode], turn: int) -> list[Mode]:
    """So that no mode always runs first."""
    start = turn % len(modes) if modes else 0
    return modes[start:] + modes[:start]


@dataclass
class Alternation:
    group: Group
    modes: list[Mode]
    results: Results
    work: Path
    workers: dict[str, Worker] = field(default_factory=dict)
    given_up: set[tuple[str, str]] = field(default_factory=set)  # Rows and modes that failed are not tried again.

    def run(self, rounds: int) -> None:
        try:
            for generation in range(self.group.generations):
                for row in self.group.rows:
                    self.measure(row, generation, rounds)
                self.retire_all()
        finally:
            for worker in self.workers.values():
                worker.kill()

    def modes_for(self, row: Row) -> list[Mode]:
        return [mode for mode in self.modes if mode.runs_with(row.peers) and (row.name, mode.name) not in self.given_up]

    def measure(self, row: Row, generation: int, rounds: int) -> None:
        self.start([mode for mode in rotated(self.modes_for(row), generation) if mode.name not in self.workers])
        # The first answer sets the row up. It is not pinned, as threads that a tool starts now would inherit that.
        samples = self.ask(row, self.modes_for(row), CPUS)
        if row.timed:
            samples = []
            for turn in range(rounds):
                for mode in rotated(self.modes_for(row), turn):
                    samples += self.ask(row, [mode], CPUS[-row.cpus :])
        for mode, sample in samples:
            self.results.add(row.name, mode.name, generation, sample)

    def start(self, modes: list[Mode]) -> None:
        for mode in modes:
            self.workers[mode.name] = Worker(self.group.command, mode, self.group.settings, self.work)
        for mode in modes:
            self.receive(mode, f"starting {self.program}", self.group.rows)

    def ask(self, row: Row, modes: list[Mode], cpus: list[int]) -> list[tuple[Mode, float]]:
        for mode in modes:
            self.workers[mode.name].pin(cpus)
            self.workers[mode.name].send(row.request)
        answers = [(mode, self.receive(mode, row.name, [row])) for mode in modes]
        return [(mode, answer) for mode, answer in answers if answer is not None]

    def receive(self, mode: Mode, doing: str, at_stake: list[Row]) -> float | None:
        try:
            return self.workers[mode.name].receive(self.group.patience)
        except WorkerError as error:
            self.results.complain(f"{doing}, {mode.name}: {error}")
            self.given_up |= {(row.name, mode.name) for row in at_stake}
            self.workers.pop(mode.name).kill()
            return None

    def retire_all(self) -> None:
        workers = list(self.workers.values())
        for worker in workers:
            worker.pin(CPUS)
        with ThreadPoolExecutor() as pool:
            for worker, problem in zip(workers, pool.map(Worker.retire, workers), strict=True):
                self.results.traced_kernels += worker.traced_kernels()
                if problem:
                    self.results.complain(f"{self.program}, {worker.mode.name}: {problem}")
        self.workers.clear()

    @property
    def program(self) -> str:
        return Path(self.group.command[-1]).name
