"""How much cuhang may add to a row."""

from collections.abc import Callable
from dataclasses import dataclass

from modes import BARE, CUPTI
from results import Results


@dataclass(frozen=True)
class Target:
    text: str
    allowance: Callable[[Results, str, str], float]  # From the results, the row and the mode; in the row's unit.

    def judge(self, results: Results, row: str, mode: str) -> str:
        """`ok` or `MISS`, with a question mark where the noise is larger than the margin."""
        try:
            margin = self.allowance(results, row, mode) - results.added(row, mode)
        except KeyError:
            return "not judged"
        return ("ok" if margin >= 0 else "MISS") + ("?" if abs(margin) < results.noise(row, mode) else "")


def part_of_cupti(divisor: int) -> Target:
    return Target(f"1/{divisor} of CUPTI's", lambda results, row, _: results.added(row, CUPTI) / divisor)


def percent(limit: float) -> Target:
    return Target(f"{limit:g}%", lambda results, row, _: results.value(row, BARE) * limit / 100)


def at_most(limit: float) -> Target:
    return Target(f"+{limit:g}", lambda *_: limit)


def as_in(plain_row: str) -> Target:
    """No growth over a plain launch, within the 0.15 µs by which two processes differ."""
    return Target(f"as {plain_row}", lambda results, _, mode: results.added(plain_row, mode) + 0.15)


UNCHANGED = Target("no change (1%)", percent(1).allowance)
