# cuhang must see every launch of cuBLAS, cuDNN, Triton and PyTorch itself: as many as torch.profiler counts.
# expect: none
# needs: torch triton
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import torch
import triton
import triton.language as tl
from torch.profiler import ProfilerActivity, profile


@triton.jit
def double_in_place(values, count: tl.constexpr):
    places = values + tl.arange(0, count)
    tl.store(places, 2 * tl.load(places))


def work() -> None:
    for dtype in (torch.float32, torch.bfloat16):
        x = torch.randn(512, 512, device="cuda", dtype=dtype)
        double_in_place[(1,)](x @ x, 1024)
        network = torch.nn.Sequential(torch.nn.Conv2d(8, 16, 3), torch.nn.BatchNorm2d(16)).to("cuda", dtype)
        network(x.view(8, 8, 64, 64)).square().sum().backward()
    torch.cuda.synchronize()


def launches_seen(tool: str) -> int:
    subprocess.run([tool, "dump", "-o", "count.json", str(os.getpid())], check=True, stdout=subprocess.DEVNULL)
    dump = json.loads(Path("count.json").read_text())
    os.remove("count.json")
    return dump["counts"]["kernel_launches"]


def profiled_work() -> list[dict]:
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        time.sleep(0.2)  # The profiler drops kernels that the GPU's clock puts just outside its window.
        for _ in range(3):
            work()
        time.sleep(0.2)
    profiler.export_chrome_trace("trace.json")
    return json.loads(Path("trace.json").read_text())["traceEvents"]


if not (tool := os.environ.get("GPU_TEST_TOOL")):
    print("needs cuhang")
    sys.exit(77)
torch.ones(1, device="cuda").item()
before = launches_seen(tool)
events = profiled_work()
seen = launches_seen(tool) - before
kernels = sum(event.get("cat") == "kernel" for event in events)
missing = {"aten::mm", "aten::cudnn_convolution", "double_in_place"} - {event.get("name") for event in events}
assert not missing, f"the profile lacks {missing}"
print(f"cuhang saw {seen} launches, the profiler {kernels}")
sys.exit(seen != kernels)
