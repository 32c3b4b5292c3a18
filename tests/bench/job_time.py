#!/usr/bin/env python3
"""How long `cuhang show` takes on the dumps of a large job, beside torchfrtrace on traces of the same job. No GPU.

The job is made up: every rank has finished 8 all-reduces and queued 32 more, but one never got to the ninth.
"""

import argparse
import json
import os
import pickle
import random
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

STORED = Path(__file__).parents[1] / "unit/dumps/schema1_endless_loop.json"
FINISHED, QUEUED = 8, 40
THREADS, FRAMES, DEPTH = 40, 560, 50
Json = dict[str, Any]


def made_up_code() -> Json:
    """As much as a PyTorch process has, with names as long."""
    chance = random.Random(1)
    torch = "/opt/venv/lib/python3.12/site-packages/torch"
    frames: list[Json] = [
        {
            "language": "native",
            "module": 0,
            "offset": hex(chance.randrange(1 << 28)),
            "symbol": f"at::_ops::operation_{i}::call(c10::DispatchKeySet, at::Tensor const&, std::optional<long>)",
            "line": 0,
            "inlined": False,
        }
        for i in range(FRAMES)
    ]
    frames += [{"language": "python", "symbol": "step", "file": "/src/train.py", "line": line} for line in (17, 21, 23)]
    stacks = [[*chance.sample(range(FRAMES), DEPTH), FRAMES + min(i, 2)] for i in range(THREADS)]
    return {"modules": [{"path": f"{torch}/lib/libtorch_cpu.so"}], "frames": frames, "stacks": stacks}


def made_up_dump(is_late: bool) -> Json:
    dump: Json = json.loads(STORED.read_text())
    main, stream = dump["threads"][0], dump["streams"][0]
    queued = FINISHED if is_late else QUEUED
    dump["code"] = made_up_code()
    dump["trigger"] = "peer" if is_late else "stall"
    idle = {key: value for key, value in main.items() if key not in ("call", "inner_call", "recent_calls")}
    dump["threads"] = [idle | {"id": main["id"] + i, "stack": i, "state": "sleeping"} for i in range(THREADS)]
    dump["threads"][0] = dump["threads"][0] if is_late else main | {"stack": 1}
    kernel = next(operation for operation in stream["operations"] if operation["action"] == "kernel")
    operations, exchanges = [], []
    for number in range(1, queued + 1):
        progress = "finished" if number <= FINISHED else "started" if number == FINISHED + 1 else "queued"
        name = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
        operations.append(kernel | {"sequence": number, "name": name, "progress": progress, "stack": 2})
        terms = {"operation": "AllReduce", "count": 1 << 20, "type": "float32", "reduction": "sum"}
        place = {"position": {"stream": stream["id"], "sequence": number}, "stack": 2, "queued_at": kernel["queued_at"]}
        exchanges.append({"sequence": number, "finished": number <= FINISHED} | terms | place)
    dump["streams"] = [stream | {"queued": queued, "finished": FINISHED, "operations": operations}]
    dump["communicators"] = [{"id": "3fa9c1d2e4b50718", "collectives": queued, "exchanges": exchanges}]
    return dump


def write_dumps(folder: Path, ranks: int, late: int) -> None:
    dumps = {is_late: made_up_dump(is_late) for is_late in (False, True)}
    for rank in range(ranks):
        dump = dumps[rank == late]
        dump["process"]["host"] = f"node{rank // 8}"
        dump["communicators"][0] |= {"rank": rank, "size": ranks}
        head = {key: dump[key] for key in ("format", "schema_version", "verdict", "process")}
        job = {"id": "88213", "launcher": "slurm", "rank": rank, "size": ranks, "restart": 0, "stall": 1}
        (folder / f"rank{rank}.json").write_text(json.dumps(head | {"job": job} | dump, separators=(",", ":")))


def trace_entry(number: int) -> Json:
    state = "completed" if number <= FINISHED else "scheduled"
    sides = {f"{side}_sizes": [[1 << 20]] for side in ("input", "output")}
    types = {f"{side}_dtypes": ["Float"] for side in ("input", "output")}
    numbers = {"record_id": number - 1, "collective_seq_id": number, "p2p_seq_id": 0, "op_id": number, "pg_id": 0}
    frames = [{"name": "step", "filename": "/src/train.py", "line": 23}]
    rest = {"process_group": ("0", "default_pg"), "profiling_name": "nccl:all_reduce", "is_p2p": False}
    return numbers | sides | types | rest | {"state": state, "frames": frames, "time_created_ns": number}


def write_traces(folder: Path, ranks: int, late: int) -> None:
    groups = {"0": {"name": "0", "desc": "default_pg", "ranks": str(list(range(ranks)))}}
    entries = [trace_entry(number) for number in range(1, QUEUED + 1)]
    for rank in range(ranks):
        own = entries[:FINISHED] if rank == late else entries
        (folder / f"trace_{rank}").write_bytes(pickle.dumps({"version": "2.10", "pg_config": groups, "entries": own}))


def measure(command: list[str], answer: str, count: int) -> None:
    """Prints the fastest run. Each must name the late rank."""
    runs = []
    for _ in range(count):
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        output = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0 or answer not in output:
            raise SystemExit(f"{command[0]} did not name the late rank:\n{output[-2000:]}")
        runs.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    print("  {:14}{:7.2f} s, {:7.2f} s of CPU, {:5.0f} MB".format(Path(command[0]).name, *min(runs)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cuhang", help="the command to time")
    parser.add_argument("--ranks", type=int, nargs="+", default=[1024, 10240])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--torchfrtrace", metavar="COMMAND", help="also time this")
    options = parser.parse_args()
    for ranks in options.ranks:
        late = ranks * 2 // 3
        with tempfile.TemporaryDirectory() as dumps, tempfile.TemporaryDirectory() as traces:
            write_dumps(Path(dumps), ranks, late)
            print(f"{ranks} ranks, dumps of {Path(dumps, 'rank0.json').stat().st_size // 1000} KB", flush=True)
            measure([options.cuhang, "show", dumps], f"Rank {late} has not reached AllReduce #9", options.runs)
            if options.torchfrtrace:
                write_traces(Path(traces), ranks, late)
                measure(
                    [options.torchfrtrace, "--prefix", "trace_", traces], f"missing ranks: {{{late}}}", options.runs
                )


if __name__ == "__main__":
    main()
