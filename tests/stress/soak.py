#!/usr/bin/env python3
"""Makes many calls from many threads on the fake driver. Fails on a dump, a message, or memory that grows."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

# From the second round, by which the record and each thread's heap are in use, to the tenth.
MOST_GROWTH_KB = 1024


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000_000)
    parser.add_argument("--threads", type=int, default=64)
    parser.add_argument("--timeout", default="5", help="CUHANG_TIMEOUT")
    parser.add_argument("--build", type=Path, default=Path("build"), help="meson's build folder")
    options = parser.parse_args()
    build = options.build.resolve()
    with tempfile.TemporaryDirectory() as folder:
        environment = {
            "LD_PRELOAD": str(build / "libcuhang.so"),
            "CUHANG_TIMEOUT": options.timeout,
            "CUHANG_DIR": folder,
        }
        command = [str(build / "tests/stress/soak"), str(options.threads), str(options.calls)]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        dumps = list(Path(folder).rglob("*.json"))
    rounds = [tuple(map(int, line.split())) for line in result.stdout.splitlines()]
    for calls, kilobytes in rounds:
        print(f"{calls:>13,} calls {kilobytes:>9,} kB resident")
    if result.returncode != 0 or result.stderr or dumps:
        print(f"status {result.returncode}, {len(dumps)} dumps\n{result.stderr}")
        return 1
    growth = max(kilobytes for _, kilobytes in rounds[1:]) - rounds[1][1]
    print(f"no dump; memory grew by {growth:,} kB")
    return 0 if growth <= MOST_GROWTH_KB and rounds[-1][0] >= options.calls else 1


if __name__ == "__main__":
    sys.exit(main())
