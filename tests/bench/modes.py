"""The columns of the table: the ways in which a program is run."""

from dataclasses import dataclass, field
from pathlib import Path

import machine

BARE, CUPTI, EVENTS = "bare", "cupti", "events"


@dataclass(frozen=True)
class Mode:
    name: str
    settings: dict[str, str] = field(default_factory=dict)

    @property
    def is_cuhang(self) -> bool:
        return "LD_PRELOAD" in self.settings

    def runs_with(self, peers: tuple[str, ...]) -> bool:
        return self.is_cuhang or self.name in (BARE, *peers)

    def environment(self) -> dict[str, str]:
        return machine.clean_environment() | self.settings


def make_modes(libraries: list[Path], variants: list[str], tracer: Path) -> list[Mode]:
    """Each variant, NAME=VALUE[,NAME=VALUE...], is the first library with those settings."""
    watched = [{"LD_PRELOAD": str(library)} for library in libraries]
    watched += [watched[0] | dict(pair.split("=", 1) for pair in variant.split(",")) for variant in variants]
    modes = [Mode(BARE)]
    modes += [Mode(f"cuhang{number if number > 1 else ''}", each) for number, each in enumerate(watched, 1)]
    if tracer.exists():
        modes.append(Mode(CUPTI, {"CUDA_INJECTION64_PATH": str(tracer)}))
    return [*modes, Mode(EVENTS, {"BENCH_EVENT_PAIRS": "1"})]
