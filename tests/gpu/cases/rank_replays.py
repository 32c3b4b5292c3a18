# The all-reduce is in a graph, on a group split from the world, and rank 1 replays it once less.
# expect: rank_missing rank 1
# ranks: 3
# shows-line: dist.all_reduce(logits
# needs: torch
import time

import torch
import torch.distributed as dist
from parts import ranks

rank = ranks.join()
pair = dist.new_group([0, 1])
logits = torch.ones(1024, device="cuda")
if rank != 2:
    dist.all_reduce(torch.ones(1024, device="cuda"), group=pair)
    decode = torch.cuda.CUDAGraph()
    with torch.cuda.graph(decode):
        dist.all_reduce(logits, group=pair)
    for _ in range(5 - rank):
        decode.replay()
    torch.cuda.synchronize()
time.sleep(100)
