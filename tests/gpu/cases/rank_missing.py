# Rank 1 has one batch fewer, and waits for data that never comes.
# expect: rank_missing rank 1
# ranks: 3
# shows-line: batches.get()
# shows-line: dist.all_reduce
# needs: torch
import queue

import torch
import torch.distributed as dist
from parts import ranks

rank = ranks.join()
batches = queue.Queue()
for _ in range(9 if rank == 1 else 10):
    batches.put(torch.ones(1024, device="cuda"))
for _ in range(10):
    batch = batches.get()
    dist.all_reduce(batch)
    batch[0].item()
