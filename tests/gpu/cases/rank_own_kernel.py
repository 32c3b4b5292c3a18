# No NCCL: two ranks sit in a graph whose kernel stands for a server's own all-reduce, and rank 1 never launches it.
# expect: rank_missing rank 1
# ranks: 3
# shows-line: requests.get()
# needs: torch
import os
import queue
import signal

import torch

signal.alarm(120)
requests = queue.Queue()
decode = torch.cuda.CUDAGraph()
with torch.cuda.graph(decode):
    torch.cuda._sleep(200_000_000_000)
if os.environ["RANK"] == "1":
    requests.get()
decode.replay()
torch.cuda.synchronize()
