# Rank 1 raises, and its clean-up never returns, since a graph still holds the communicator. The others wait for it.
# expect: rank_missing rank 1
# ranks: 3
# shows: ValueError
# shows-line: dist.destroy_process_group
# needs: torch
import torch
import torch.distributed as dist
from parts import ranks

rank = ranks.join()
loss = torch.ones(1024, device="cuda")
average = torch.cuda.CUDAGraph()
with torch.cuda.graph(average):
    dist.all_reduce(loss)
try:
    for step in range(10):
        if (rank, step) == (1, 5):
            raise ValueError("the batch is corrupt")
        average.replay()
        loss[0].item()
finally:
    dist.destroy_process_group()
