#!/usr/bin/env python3
"""Kills a program under cuhang at random moments, and checks that every record reads and that no dump is torn.

The program queues work from several threads, and stalls and recovers over and over, so that a kill finds it making its
record, writing to it, or being dumped. Half of the kills take the collector too.
Another program under cuhang may clear a record away, so run it alone or with a /dev/shm of its own.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from dumps import ROOT, Dump
from jobs import wait_until

SHARED_MEMORY = Path("/dev/shm")


def has_members(group: int) -> bool:
    """Other than zombies, which nothing may reap in a container."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, their_group = path.read_text().rpartition(")")[2].split()[:3]
        except (OSError, ValueError):
            continue
        if int(their_group) == group and state != "Z":
            return True
    return False


def run_and_kill(build: Path, folder: Path, chance: random.Random) -> int:
    variables = {
        "LD_PRELOAD": str(build / "libcuhang.so"),
        "LD_LIBRARY_PATH": str(build / "tests/fake_driver"),
        "CUHANG_TIMEOUT": "50ms",
        "CUHANG_DIR": str(folder / "dumps"),
        "CUHANG_LOG": "off",
    }
    program = subprocess.Popen([build / "tests/programs/hardship", "fitful"], env=variables, start_new_session=True)
    moment = chance.choice(["starting", "running", "running", "saving"])
    if moment == "saving":
        wait_until(lambda: any(folder.glob("dumps/*")), "dump folder", 0.0005)
    time.sleep(chance.uniform(0, {"starting": 0.02, "running": 0.6, "saving": 0.004}[moment]))
    chance.choice([os.kill, os.killpg])(program.pid, signal.SIGKILL)
    program.wait()
    wait_until(lambda: not has_members(program.pid), "end of the collector")
    return program.pid


def outcomes(build: Path, folder: Path, pid: int, older: set[Path]) -> Iterator[str]:
    def reads(*command: object) -> bool:
        result = subprocess.run([build / "cuhang", *map(str, command)], capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stderr, end="", file=sys.stderr)
        return result.returncode == 0 and "verdict" in json.loads(result.stdout)

    for path in filter(Path.is_file, folder.glob("dumps/**/*")):
        if path.name.startswith("."):
            yield "hidden drafts"
        else:
            yield "whole dumps" if Dump(path) and reads("show", "--json", path) else "BAD dumps"
    for record in set(SHARED_MEMORY.glob(f"cuhang-{pid}-*")) - older:
        with record.open("rb") as file:
            was_begun = file.read(7) == b"cuhang1"
        if not was_begun:
            yield "records that had not been begun"
        elif reads("dump", "--json", "-o", folder / "left.json", pid) and Dump(folder / "left.json"):
            yield "records that read"
        else:
            yield "BAD records"
        record.unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    counts: Counter[str] = Counter()
    for _ in range(options.runs):
        with tempfile.TemporaryDirectory() as name:
            build, folder = options.build.resolve(), Path(name)
            older = set(SHARED_MEMORY.iterdir())  # A pid comes round again.
            counts.update(outcomes(build, folder, run_and_kill(build, folder, chance), older))
    print(f"{options.runs} runs left", ", ".join(f"{count} {what}" for what, count in counts.most_common()))
    sys.exit(any(what.startswith("BAD") for what in counts) or not counts["records that read"])


if __name__ == "__main__":
    main()
