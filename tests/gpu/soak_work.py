"""The mixed work of soak.py, for as many seconds as the argument says. It prints what it holds after each round."""

import gc
import json
import os
import sys
import threading
import time
from pathlib import Path

import cupy
import machine
import torch

model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.Flatten(), torch.nn.Linear(8 * 30 * 30, 10)).cuda()
optimizer = torch.optim.Adam(model.parameters())
side = torch.cuda.Stream()


def train(number: int) -> None:
    for step in range(20):
        with torch.cuda.nvtx.range(f"round {number} step {step}"):
            batch = torch.randn(16, 3, 32, 32).pin_memory().cuda(non_blocking=True)
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()


def count_on_a_new_stream(results: list[float]) -> None:
    with cupy.cuda.Stream(non_blocking=True) as stream, torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        counter = counters[threading.current_thread().name].zero_()
        for _ in range(300):
            counter += 1
        results.append(counter.item())


def count_in_new_threads() -> None:
    results: list[float] = []
    threads = [threading.Thread(target=count_on_a_new_stream, args=[results], name=name) for name in counters]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [300] * len(threads)


def capture_and_replay() -> None:
    counter, graph = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            counter += 1
        torch.cuda.current_stream().wait_stream(side)
        counter += 1
    for _ in range(50):
        graph.replay()
    assert counter.item() == 100


def load_new_code(number: int) -> None:
    """A kernel and a Python function that have names of their own, and are thrown away."""
    module, out = cupy.cuda.Module(), cupy.zeros(1, dtype="int32")
    module.load(ptx.replace("NAME", f"store_{number}").encode())
    call = compile("kernel((1,), (1,), (out,))", f"generated_{number}.py", "exec")
    exec(call, {"kernel": module.get_function(f"store_{number}"), "out": out})
    assert out.item() == 7


def holdings() -> dict[str, int]:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return {
        "kilobytes": int(status["RssAnon"].split()[0]) + int(status["RssShmem"].split()[0]),
        "threads": int(status["Threads"]),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "records": len(machine.records(os.getpid())),
    }


ptx = """.version 7.0
.target sm_70
.address_size 64
.visible .entry NAME(.param .u64 out) { .reg .b64 p; ld.param.u64 p, [out]; st.u32 [p], 7; ret; }
"""
counters = {name: torch.zeros(1, device="cuda") for name in ("first", "second", "third")}
gc.freeze()  # A capture collects garbage, which would take most of each round.
began, number = time.monotonic(), 0
while (elapsed := time.monotonic() - began) < float(sys.argv[1]):
    number += 1
    train(number)
    count_in_new_threads()
    capture_and_replay()
    load_new_code(number)
    print(json.dumps({"seconds": elapsed, "round": number, **holdings()}))
