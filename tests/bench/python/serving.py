"""The Python workers' half of the protocol: a row's name on each line, answered by "= VALUE" in microseconds."""

import statistics
import sys
import time
from collections.abc import Callable

Sampler = Callable[[], float]


def read_request() -> str:
    """Unbuffered, so that a row can tell from the descriptor whether another line has come."""
    return sys.stdin.buffer.raw.readline().decode().strip()


def serve(*rows: Callable[[], Sampler]) -> None:
    by_name = {row.__name__: row for row in rows}
    samplers: dict[str, Sampler] = {}
    print("= 0", flush=True)
    while name := read_request():
        if name not in samplers:
            samplers[name] = by_name[name]()
        print(f"= {samplers[name]()}", flush=True)


def median_time(batch: Callable[[], object], batches: int, between: Callable[[], object] = lambda: None) -> float:
    """The first batch is left out: it pays for the GPU's switch from the process that was measured before."""
    times = []
    for _ in range(batches + 1):
        start = time.perf_counter()
        batch()
        times.append(time.perf_counter() - start)
        between()
    return statistics.median(times[1:]) * 1e6
