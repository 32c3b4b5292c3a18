# The report shows the NVTX ranges that were open at the launch, and the stream's name.
# PyTorch cannot name a stream, so that comes from the NVTX library that is installed with it.
# expect: kernel_stuck spin_kernel
# needs: torch
# shows: epoch 3
# shows: attention block
# shows: prefetch lane
# shows-line: _sleep(
import ctypes
import signal
import sys
from pathlib import Path

import torch

folders = [*Path(torch.__file__).parents[1].glob("nvidia/*/lib"), *Path("/usr/local/cuda").glob("lib*")]
libraries = [
    path for folder in folders for path in (*folder.glob("libnvtx3interop.so*"), *folder.glob("libnvToolsExt.so*"))
]
if not libraries:
    print("needs NVIDIA's NVTX library")
    sys.exit(77)

signal.alarm(120)
stream = torch.cuda.Stream()
with torch.cuda.stream(stream):
    x = torch.ones(8, device="cuda")
    ctypes.CDLL(str(libraries[0])).nvtxNameCuStreamA(ctypes.c_void_p(stream.cuda_stream), b"prefetch lane")
    torch.cuda.nvtx.range_push("epoch 3")
    with torch.cuda.nvtx.range("attention block"):
        torch.cuda._sleep(200_000_000_000)
    torch.cuda.nvtx.range_pop()
stream.synchronize()
