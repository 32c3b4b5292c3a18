"""Runs soak_work.py with and without cuhang, side by side. cuhang must stay silent, and its memory flat."""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path

import machine

MOST_GROWTH = 2048  # Kilobytes beyond the bare program's, from the second fifth of the run to the last.


def start(folder: Path, seconds: float, settings: dict[str, str]) -> subprocess.Popen[bytes]:
    folder.mkdir(parents=True)
    command = [sys.executable, str(Path(__file__).with_name("soak_work.py")), str(seconds)]
    environment = machine.clean_environment() | {"CUDA_CACHE_DISABLE": "1", "OMP_NUM_THREADS": "1"} | settings
    with open(folder / "stdout", "w") as stdout, open(folder / "stderr", "w") as stderr:
        return subprocess.Popen(command, env=environment, cwd=folder, stdout=stdout, stderr=stderr)


def fifths(folder: Path) -> dict[str, list[int]]:
    """The median of each figure in each fifth of the rounds."""
    rows = [json.loads(line) for line in (folder / "stdout").read_text().splitlines()]
    parts = [rows[len(rows) * part // 5 : len(rows) * (part + 1) // 5] for part in range(5)]
    names = ("kilobytes", "threads", "descriptors", "records")
    figures = {name: [statistics.median_low(row[name] for row in part) for part in parts] for name in names}
    print(f"{folder.name}: {len(rows)} rounds in {rows[-1]['seconds']:.0f} s; by fifths {figures}")
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder of libcuhang.so")
    parser.add_argument("folder", type=Path, help="a new folder for the output")
    parser.add_argument("--seconds", type=float, default=300)
    options = parser.parse_args()
    folders = options.folder / "bare", options.folder / "watched"
    settings = {"LD_PRELOAD": str(options.build.resolve() / "libcuhang.so"), "CUHANG_TIMEOUT": "2"}
    children = start(folders[0], options.seconds, {}), start(folders[1], options.seconds, settings)
    statuses = [child.wait() for child in children]
    errors = [(folder / "stderr").read_text() for folder in folders]
    if any(statuses):
        print(f"statuses {statuses}", *errors, sep="\n")
        return 1
    bare, watched = map(fifths, folders)
    growth = {name: (watched[name][4] - watched[name][1]) - (bare[name][4] - bare[name][1]) for name in bare}
    checks = {
        "cuhang kept no record": watched["records"] == [1] * 5,
        f"stderr differs: {errors[1]}": errors[0] == errors[1],
        "there is a dump": not (folders[1] / "cuhang-dumps").exists(),
        "memory grows": growth["kilobytes"] <= MOST_GROWTH,
        "threads or descriptors pile up": growth["threads"] <= 0 and growth["descriptors"] <= 0,
    }
    problems = [problem for problem, holds in checks.items() if not holds]
    print(f"growth beyond the bare program's: {growth}", *problems or ["flat, silent, and no dump"], sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
