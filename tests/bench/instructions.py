#!/usr/bin/env python3
"""Counts the instructions that libcuhang.so runs for each call, on the fake driver. It needs valgrind and no GPU.

usage: instructions.py [BUILD_DIR]
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

CALLS = 10_000


def instructions(build: Path, kind: str, calls: int) -> int:
    """Those of the program's own thread that lie in the library itself."""
    environment = os.environ | {"LD_PRELOAD": str(build / "libcuhang.so"), "CUHANG_TIMEOUT": "0"}
    with tempfile.TemporaryDirectory() as folder:
        options = ["--separate-threads=yes", "--compress-strings=no", f"--callgrind-out-file={folder}/counts"]
        command = ["valgrind", "-q", "--tool=callgrind", *options, str(build / "tests/bench/wrapper_calls")]
        subprocess.run([*command, kind, str(calls)], env=environment, check=True)
        lines = iter(Path(folder, "counts-01").read_text().splitlines())
    total, ours = 0, False
    for line in lines:
        if line.startswith("ob="):
            ours = line.endswith("/libcuhang.so")
        elif line.startswith("calls="):
            next(lines)  # The callee's cost.
        elif ours and (cost := re.fullmatch(r"[-+*\dx]+ (\d+)", line)):
            total += int(cost[1])
    return total


def main() -> None:
    build = Path(sys.argv[1] if len(sys.argv) > 1 else "build").resolve()
    for kind in subprocess.check_output([build / "tests/bench/wrapper_calls"], text=True).split():
        added = instructions(build, kind, 2 * CALLS) - instructions(build, kind, CALLS)
        print(f"{kind:22} {added / CALLS:6.0f} instructions a call", flush=True)


if __name__ == "__main__":
    main()
