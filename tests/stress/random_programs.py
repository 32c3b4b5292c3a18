#!/usr/bin/env python3
"""Runs seeded random programs on the fake driver. Odd seeds have one planted hang, and even ones none.

It prints each seed whose outcome is not just what was planted, keeps its dump, and ends with the totals. A miss, a
false alarm, a wrong culprit or a disturbed program is a failure. The seed fixes the program, but not how its threads
interleave.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TIMEOUT_MS = 1000

# Each hang's verdict and culprit.
HANGS = {
    "kernel": ("kernel_stuck", "planted"),
    "copy": ("kernel_stuck", "cuMemcpyDtoDAsync"),
    "fill": ("kernel_stuck", "cuMemsetD32Async"),
    "graph": ("kernel_stuck", "cuGraphLaunch"),
    "host": ("host_callback", "idle_for_ever"),
    "value": ("stream_wait", "cuStreamWaitValue32"),
    "free": ("implicit_sync", "planted"),
    "capture": ("capture_open", "planted"),
    "call": ("driver_call_stuck", "cuMemHostAlloc"),
}
WORK = {"kernel": 12, "slow": 3, "gated": 1, "copy": 2, "fill": 2, "record": 4, "wait": 4, "host": 1, "graph": 1}
WAITS = {"download": 1, "sync": 2, "sync_event": 1, "query": 1, "poll": 0.5, "poll_event": 0.5}
OTHERS = {"renew": 0.5, "nap": 0.5, "burst": 0.2}


@dataclass
class Program:
    hang: str | None
    threads: list[list[str]]
    driver: str
    late_call: str  # The driver dawdles in it, which widens races.

    @property
    def arguments(self) -> list[str]:
        return [step for steps in self.threads for step in ("thread", *steps)][1:]


def step_for(verb: str, dice: random.Random, streams: list[int], is_alone: bool) -> str:
    stream = dice.choice([2, 3] if verb == "renew" else streams)
    numbers = {"burst": [30, 100, 1100], "capture": [0, 1, 2] if is_alone else [1, 2], "nap": [1, 10, 120]}
    return f"{verb},{stream},{dice.choice(numbers.get(verb, [0, 1, 2, 3]))}"


def generate(seed: int) -> Program:
    dice = random.Random(seed)
    hang = dice.choice(list(HANGS)) if seed % 2 else None
    count = dice.choice([1, 2, 2, 3, 4, 8])
    streams = dice.sample(range(8), dice.randint(1, 8))
    # By CUDA's rules a wait for the whole device breaks another thread's capture.
    captures = hang == "capture" or (hang != "free" and dice.random() < 0.5)
    verbs = WORK | WAITS | OTHERS | ({"capture": 1} if captures else {})
    verbs |= {"sync_all": 0.5, "free": 0.5} if count == 1 or not captures else {}

    def some(weights: dict[str, float]) -> list[str]:
        chosen = dice.choices(list(weights), list(weights.values()), k=dice.choice([0, 2, 8, 30]))
        return [step_for(verb, dice, streams, count == 1) for verb in chosen]

    # A free behind the hang would make it another kind, so the threads meet first, and free no more.
    first_parts = [some(verbs) for _ in range(count)]
    second_parts = [some(verbs | {"free": 0} if hang else verbs) for _ in range(count)]
    chosen = dice.choice(second_parts)
    place = dice.randint(0, len(chosen))
    if hang:
        chosen.insert(place, f"hang_{hang},{dice.choice(streams)}")
        second_parts[0] += ["idle"] * (dice.random() < 0.25)
    elif dice.random() < 0.5:  # Whatever waits for this does so for longer than the timeout, while it advances.
        chosen[place:place] = [f"slow,{dice.choice(streams)},{TIMEOUT_MS // 20}"] * 30
    else:  # Work that has finished unawaited must not be taken for stuck.
        second_parts[0].append(f"nap,0,{TIMEOUT_MS * 3 // 2}")
    threads = [[*first, "meet", *second] for first, second in zip(first_parts, second_parts, strict=True)]
    late_call = dice.choice(["", "", "", "cuEventRecord", "cuLaunchKernel"])
    return Program(hang, threads, dice.choice([".", ".", "old"]), late_call)


def is_planted(dump: dict[str, Any], place: dict[str, int]) -> bool:
    (stream,) = (stream for stream in dump["streams"] if stream["id"] == place["stream"])
    (operation,) = (each for each in stream["operations"] if each["sequence"] == place["sequence"])
    frames = [dump["code"]["frames"][index] for index in dump["code"]["stacks"][operation["stack"]]]
    return any("plant(" in frame.get("symbol", "") for frame in frames)


def is_mute(stream: dict[str, Any]) -> bool:
    unfinished = [each for each in stream["operations"] if each["sequence"] > stream["finished"]]
    return bool(unfinished) and stream["checked_at"] < max(stream["advanced_at"], unfinished[0]["queued_at"])


def is_planted_work_mute(dump: dict[str, Any]) -> bool:
    return any(
        is_planted(dump, {"stream": stream["id"], "sequence": each["sequence"]})
        for stream in filter(is_mute, dump["streams"])
        for each in stream["operations"]
        if each["sequence"] > stream["finished"]
    )


def judge_hang(program: Program, dump: dict[str, Any]) -> str:
    """Only a race between threads can leave work unmarked, which excuses `unknown`, or naming others beside it."""
    verdict = dump["verdict"]
    planted = [is_planted(dump, place) for place in verdict["operations"]]
    expected = [] if program.hang in ("capture", "call") else [True]
    if verdict["state"] != "stuck":
        return "miss"
    if (verdict["kind"], verdict["culprit"]) == HANGS[program.hang or ""] and planted == expected:
        return "named"
    if len(program.threads) > 1 and len(planted) > 1 and any(planted):
        return "among candidates"
    if "Candidates:" in verdict["summary"] and len(program.threads) > 1 and is_planted_work_mute(dump):
        return "undecided"
    return "wrong culprit"


def run(program: Program, build: Path, folder: Path) -> tuple[str, str]:
    """The outcome, and what the program said."""
    environment = {
        "LD_PRELOAD": str(build / "libcuhang.so"),
        "LD_LIBRARY_PATH": str(build / "tests/fake_driver" / program.driver),
        "FAKE_CUDA_BLOCK": "cuMemHostAlloc",
        "FAKE_CUDA_DELAY": program.late_call,
        "CUHANG_TIMEOUT": f"{TIMEOUT_MS}ms",
        "CUHANG_KILL_AFTER": f"{TIMEOUT_MS}ms",
        "CUHANG_DIR": str(folder),
    }
    command = [str(build / "tests/stress/scripted"), *program.arguments]
    try:
        result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    except subprocess.TimeoutExpired as expiry:
        return "miss" if program.hang else "disturbed", f"no end within 60 s: {expiry.stderr!r}"
    dumps = [json.loads(path.read_text()) for path in folder.glob("*/*.json")]
    said = f"status {result.returncode}\n{result.stderr}"
    if not program.hang:
        is_quiet = (result.returncode, result.stdout, result.stderr) == (0, "done\n", "")
        return "false alarm" if dumps else "quiet" if is_quiet else "disturbed", said
    return judge_hang(program, dumps[0]) if len(dumps) == 1 and result.returncode == 124 else "miss", said


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("last", type=int, help="the last seed")
    parser.add_argument("--build", type=Path, default=Path("build"), help="meson's build folder")
    parser.add_argument("--jobs", type=int, default=24, help="how many run at a time; they mostly wait")
    options = parser.parse_args()
    scratch = Path(tempfile.mkdtemp(prefix="cuhang-random-"))
    passing = ("quiet", "named", "among candidates", "undecided")

    def try_seed(seed: int) -> str:
        program, folder = generate(seed), scratch / str(seed)
        outcome, said = run(program, options.build.resolve(), folder)
        if outcome in ("quiet", "named"):
            shutil.rmtree(folder, ignore_errors=True)
        else:
            print(
                f"seed {seed}: {outcome}, with {program.hang or 'no'} hang and {len(program.threads)} threads: {said}"
            )
            sys.stdout.flush()
        return outcome

    with ThreadPoolExecutor(options.jobs) as pool:
        totals = Counter(pool.map(try_seed, range(options.first, options.last + 1)))
    print(", ".join(f"{count} {outcome}" for outcome, count in totals.most_common()))
    if not any(scratch.iterdir()):
        scratch.rmdir()
    return 0 if set(totals) <= set(passing) else 1


if __name__ == "__main__":
    sys.exit(main())
