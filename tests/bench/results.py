"""Samples, and the figures drawn from them."""

import statistics
from dataclasses import dataclass, field

from modes import BARE


@dataclass
class Series:
    """One row in one mode: the samples of each generation of processes.

    Processes differ by more than the costs in question, through chances of placement that can only slow them, so the
    figure is the median of the fastest process.
    """

    generations: dict[int, list[float]] = field(default_factory=dict)

    @property
    def medians(self) -> list[float]:
        return sorted(statistics.median(samples) for samples in self.generations.values())

    @property
    def value(self) -> float:
        return self.medians[0]

    @property
    def spread(self) -> float:
        """From the fastest process's median to the slowest's."""
        return self.medians[-1] - self.value

    @property
    def noise(self) -> float:
        """How far the figure would move had the fastest process not been run."""
        return self.medians[:2][-1] - self.value


@dataclass
class Results:
    rows: dict[str, dict[str, Series]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    traced_kernels: int = 0

    def add(self, row: str, mode: str, generation: int, sample: float) -> None:
        series = self.rows.setdefault(row, {}).setdefault(mode, Series())
        series.generations.setdefault(generation, []).append(sample)

    def complain(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)
            print(f"problem: {problem}", flush=True)

    def value(self, row: str, mode: str) -> float:
        """This and the next two raise KeyError for what was not measured."""
        return self.rows[row][mode].value

    def added(self, row: str, mode: str) -> float:
        return self.value(row, mode) - self.value(row, BARE)

    def noise(self, row: str, mode: str) -> float:
        return max(self.rows[row][mode].noise, self.rows[row][BARE].noise)
