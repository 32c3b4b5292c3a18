"""Runs the tests that ship inside an installed package with and without cuhang, and compares each test's outcome.

numba-cuda's need pytest, filecheck and cffi.
"""

import argparse
import collections
import contextlib
import importlib.util
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import machine

FILES_PER_PROCESS = 6
TOO_LARGE = "test_managed_alloc_driver_undersubscribe"  # It takes a tenth of the GPU as managed memory.


@dataclass
class Run:
    outcomes: dict[str, str]
    status: int | None  # None if the time ran out.
    watched: bool


def run(modules: list[str], folder: Path, settings: dict[str, str], deadline: float) -> Run:
    folder.mkdir(parents=True)
    (folder / "outcomes").touch()
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
    environment = machine.clean_environment() | settings | {"PYTHONPATH": path, "OUTCOMES": str(folder / "outcomes")}
    flags = ["-q", "--tb=short", "-p", "outcomes", "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    imports = ["--rootdir=/", "--import-mode=importlib", "-o", "consider_namespace_packages=true"]
    command = [sys.executable, "-m", "pytest", *flags, *imports, "-k", f"not {TOO_LARGE}", "--pyargs", *modules]
    status = None
    if time.monotonic() < deadline:
        with open(folder / "output", "w") as log:
            child = subprocess.Popen(
                command, env=environment, cwd=folder, stdout=log, stderr=log, start_new_session=True
            )
        with contextlib.suppress(subprocess.TimeoutExpired):
            status = child.wait(deadline - time.monotonic())
        machine.end(child)
    rows = [json.loads(line) for line in (folder / "outcomes").read_text().splitlines()]
    return Run({test: outcome for test, outcome, _ in rows}, status, any(watched for *_, watched in rows))


def modules_of(package: str) -> list[str]:
    spec = importlib.util.find_spec(package)
    if spec is None or not spec.submodule_search_locations:
        raise SystemExit(f"{package} is not an installed package")
    root = Path(spec.submodule_search_locations[0])
    return sorted(
        ".".join([package, *file.relative_to(root).with_suffix("").parts]) for file in root.rglob("test_*.py")
    )


def differences(bare: Run, watched: Run) -> list[str]:
    """Runs that were cut short are compared as far as both came."""
    whole = bare.status is not None and watched.status is not None
    tests = bare.outcomes.keys() | watched.outcomes if whole else bare.outcomes.keys() & watched.outcomes
    pairs = {test: (bare.outcomes.get(test), watched.outcomes.get(test)) for test in sorted(tests)}
    if whole:
        pairs["exit status"] = (str(bare.status), str(watched.status))
    return [f"{test}: {one} bare, {other} with cuhang" for test, (one, other) in pairs.items() if one != other]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of libcuhang.so")
    parser.add_argument("folder", type=Path, help="a new folder for the output")
    parser.add_argument("packages", nargs="*", default=["numba.cuda.tests"])
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--seconds", type=float, default=3600, help="when to stop, and compare what has run")
    options = parser.parse_intermixed_args()
    modules = [module for package in options.packages for module in modules_of(package)]
    count = -(-len(modules) // FILES_PER_PROCESS)
    ways = {"bare": {}, "watched": {"LD_PRELOAD": str(options.build.resolve() / "libcuhang.so")}}
    deadline = time.monotonic() + options.seconds
    with ThreadPoolExecutor(options.jobs) as pool:
        started = [
            pool.submit(run, modules[shard::count], options.folder.resolve() / f"{shard}-{way}", settings, deadline)
            for shard in range(count)
            for way, settings in ways.items()
        ]
    runs = [future.result() for future in started]
    pairs = list(zip(runs[::2], runs[1::2], strict=True))
    found = [line for pair in pairs for line in differences(*pair)]
    same = collections.Counter(outcome for a, b in pairs for _, outcome in a.outcomes.items() & b.outcomes.items())
    cut = [shard for shard, pair in enumerate(pairs) if any(each.status is None for each in pair)]
    watched = sum(each.watched for _, each in pairs)
    print(*found, f"{len(found)} differ; {same.total()} the same: {dict(same)}", sep="\n")
    print(f"{len(modules)} files in {count} shards, of which cuhang watched {watched}; out of time: {cut or 'none'}")
    return 1 if found or not same["passed"] or not watched else 0


if __name__ == "__main__":
    sys.exit(main())
