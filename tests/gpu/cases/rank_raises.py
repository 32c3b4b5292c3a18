# Rank 1 raises, and its clean-up waits for the others, who wait for it in the next step.
# expect: rank_missing rank 1
# ranks: 3
# shows: ValueError
# needs: torch
import torch
import torch.distributed as dist
from parts import ranks

rank = ranks.join()
try:
    for step in range(10):
        if (rank, step) == (1, 5):
            raise ValueError("the batch is corrupt")
        loss = torch.ones(1024, device="cuda")
        dist.all_reduce(loss)
        loss[0].item()
finally:
    dist.destroy_process_group()
