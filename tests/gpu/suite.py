"""Runs the cases of tests/gpu under cuhang on a real GPU. tests/gpu/case.py says what a case's header may hold."""

import argparse
import collections
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import machine
from case import Case, all_cases
from trial import FAILED, PASSED, SKIPPED, Outcome, Trial, interrupted

USAGE = "%(prog)s [BUILD_DIR] [--keep DIR] [--jobs N] [--bare] [CASE...]"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/gpu-test", USAGE, __doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="BUILD_DIR, CASE", help="the folder of libcuhang.so and cuhang (default: build)")
    add("--keep", type=Path, metavar="DIR", help="a new or empty folder for each case's output and dump")
    add("--jobs", type=int, default=4, metavar="N", help="cases that share the GPU at a time (default: 4)")
    add("--bare", action="store_true", help="without cuhang: does each case hang, or end well, by itself?")
    options = parser.parse_intermixed_args()

    known = {case.name: case for case in all_cases()}
    names_build = options.names and options.names[0] not in known and Path(options.names[0]).is_dir()
    build = Path(options.names.pop(0)).resolve() if names_build else machine.ROOT / "build"
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no case or folder is named {', '.join(unknown)}. The cases: {' '.join(known)}")
    if not options.bare and not (machine.can_preload(build / "libcuhang.so") and os.access(build / "cuhang", os.X_OK)):
        parser.error(f"{build} does not hold a usable libcuhang.so and cuhang")
    if options.keep and options.keep.exists() and (not options.keep.is_dir() or any(options.keep.iterdir())):
        parser.error(f"{options.keep} is not an empty folder")
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    options.cases = [case for name, case in known.items() if name in options.names or not options.names]
    options.build = None if options.bare else build
    return options


def reason_to_skip(case: Case) -> str | None:
    if not machine.gpu("name"):
        return "nvidia-smi finds no GPU"
    if missing := case.missing_modules():
        return f"needs {', '.join(missing)}"
    return None


def attempt(trial: Trial, command: Future[list[str]]) -> Outcome:
    try:
        return trial.run(command.result())
    except (RuntimeError, OSError, ValueError, KeyError, subprocess.SubprocessError) as error:
        return FAILED, f"{type(error).__name__}: {error}"


def tell(case: Case, outcome: Outcome, seconds: float, output: str = "") -> str:
    result, detail = outcome
    text = f"{result.upper() if result == FAILED else result:8}{case.name:26}{seconds:4.0f} s  {detail}\n"
    sys.stdout.write(text + textwrap.indent("".join(f"{line}\n" for line in output.splitlines()[-25:]), "    | "))
    sys.stdout.flush()
    return result


def run_and_tell(trial: Trial, command: Future[list[str]]) -> str:
    built = command.exception() is None
    start = time.monotonic()
    outcome = attempt(trial, command)
    (trial.folder / trial.case.name).unlink(missing_ok=True)
    return tell(trial.case, outcome, time.monotonic() - start, trial.output() if built and outcome[0] == FAILED else "")


def run_all(cases: list[Case], root: Path, options: argparse.Namespace) -> list[str]:
    trials = [Trial(case, root / case.name, options.build) for case in cases]
    for trial in trials:
        trial.folder.mkdir(parents=True)
    with ThreadPoolExecutor(os.cpu_count()) as compilers, ThreadPoolExecutor(options.jobs) as runners:
        try:
            builds = [(trial, compilers.submit(trial.case.build, trial.folder)) for trial in trials]
            results: list[str] = []
            # Looking inside a kernel can halt the whole GPU for seconds, which would stall a healthy case for real.
            for looks_inside in (False, True):
                batch = [build for build in builds if bool(build[0].case.way) == looks_inside]
                results += runners.map(lambda build: run_and_tell(*build), batch)
            return results
        finally:
            interrupted.set()
            compilers.shutdown(cancel_futures=True)


def main() -> int:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # Unwinds, so that the cases are ended.
    reasons = {case: reason_to_skip(case) for case in options.cases}
    results = [tell(case, (SKIPPED, reason), 0) for case, reason in reasons.items() if reason]
    with tempfile.TemporaryDirectory(prefix="gpu-test-") as scratch:
        root = (options.keep or Path(scratch)).resolve()
        results += run_all([case for case, reason in reasons.items() if not reason], root, options)
    counts = collections.Counter(results)
    print(", ".join(f"{counts[result]} {result}" for result in (PASSED, FAILED, SKIPPED)))
    return 1 if counts[FAILED] or not counts[PASSED] else 0


if __name__ == "__main__":
    sys.exit(main())
