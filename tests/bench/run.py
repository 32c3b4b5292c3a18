#!/usr/bin/env python3
"""Measures what cuhang costs on a real GPU, beside CUPTI activity tracing and a timed event pair for each launch.

Rows are named launch.*, gpu_time.*, overlap.*, call.*, query.*, footprint.*, shape.*, torch.*, jax.*, startup.* and
dump. The exit status is 1 if something could not be measured; a missed target is only shown.
"""

import argparse
import contextlib
import dataclasses
import fnmatch
import functools
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "gpu"))

import dump_time
import machine
import report
from alternate import Alternation
from modes import BARE, Mode, make_modes
from programs import Programs, build
from results import Results
from rows import Row, make_groups
from startup import make_startups
from worker import Worker, WorkerError

Stage = tuple[list[Row], Callable[[], None]]


def absolute(path: str) -> Path:
    return Path(path).resolve()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--library", type=absolute, nargs="+", action="extend", required=True, help="libcuhang.so; a column for each")
    add("--env", action="append", default=[], metavar="NAME=VALUE,...", help="a further column, with these settings")
    add("--tool", type=absolute, help="the cuhang command (default: beside the first library)")
    add("--only", default="*", metavar="NAME,...", help="rows, by prefix or pattern: launch.static,torch,'*.legacy'")
    add("--rounds", type=int, default=5, help="samples of a row from each process (default: 5)")
    add("--generations", type=int, help="processes for each mode (default: 1 to 6, by row)")
    add("--json", type=absolute, metavar="FILE", help="also write every sample here")
    add("--work", type=absolute, default=machine.ROOT / "build-bench", help="where compiled programs are kept")
    options = parser.parse_args()
    if options.rounds < 1 or (options.generations is not None and options.generations < 1):
        parser.error("--rounds and --generations must be at least 1")
    if not all("=" in pair for variant in options.env for pair in variant.split(",")):
        parser.error("--env takes NAME=VALUE[,NAME=VALUE...]")
    for library in options.library:
        if not machine.can_preload(library):
            parser.error(f"{library} cannot be preloaded")
    return options


def plan(
    options: argparse.Namespace, programs: Programs, modes: list[Mode], results: Results, scratch: Path
) -> Iterator[Stage]:
    def wanted(name: str) -> bool:
        patterns = options.only.split(",")
        return any(fnmatch.fnmatch(name, each) or fnmatch.fnmatch(name, f"{each}.*") for each in patterns)

    for group in make_groups(programs):
        if rows := [row for row in group.rows if wanted(row.name)]:
            chosen = dataclasses.replace(group, rows=rows, generations=options.generations or group.generations)
            yield rows, functools.partial(Alternation(chosen, modes, results, scratch).run, options.rounds)
    for startup in make_startups(programs, scratch):
        if wanted(startup.row.name):
            repeated = dataclasses.replace(startup, generations=options.generations or startup.generations)
            yield [startup.row], functools.partial(repeated.run, modes, results)
    if wanted(dump_time.SECONDS):
        tool = options.tool or options.library[0].with_name("cuhang")
        watched = next(mode for mode in modes if mode.is_cuhang)
        yield [], functools.partial(dump_time.measure, watched, tool, results, scratch)


def run_stages(stages: list[Stage], modes: list[Mode], results: Results, json_path: Path | None) -> None:
    """Shows and saves each stage as it ends, so that a run that is cut short keeps what it had."""
    hardware = f"{machine.gpu('name,driver_version') or 'no GPU found'}; {len(os.sched_getaffinity(0))} CPUs"
    print(hardware, *(f"{mode.name}: {mode.settings}" for mode in modes if mode.is_cuhang), report.LEGEND, sep="\n")
    for rows, measure in stages:
        start = time.monotonic()
        try:
            measure()
        except OSError as error:
            results.complain(str(error))
        if rows:
            report.show(rows, modes, results)
        else:
            dump_time.show(results)
        print(f"({time.monotonic() - start:.0f} s)")
        if json_path:
            report.save(json_path, hardware, [row for stage in stages for row in stage[0]], modes, results)


@contextlib.contextmanager
def gpu_kept_open(programs: Programs, scratch: Path) -> Iterator[None]:
    """Unless some process has the GPU open, the kernel driver may set it up anew for each, which takes seconds."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError, WorkerError):  # The rows meet the same failure, and report it.
            holder = Worker([str(programs.worker("static"))], Mode(BARE), {}, scratch)
            stack.callback(holder.kill)
            holder.receive(60)
        yield


def main() -> int:
    options = parse_options()
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # Unwinds, so that the workers are ended.
    results = Results()
    programs, failures = build(options.work)
    for failure in failures:
        results.complain(failure)
    modes = make_modes(options.library, options.env, programs.tracer)
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        if not (stages := list(plan(options, programs, modes, results, Path(scratch)))):
            sys.exit(f"no row matches {options.only}")
        with gpu_kept_open(programs, Path(scratch)):
            run_stages(stages, modes, results, options.json)
    print(f"\nCUPTI delivered {results.traced_kernels:,} kernel records. {len(results.problems)} problems.")
    return 1 if results.problems else 0


if __name__ == "__main__":
    sys.exit(main())
