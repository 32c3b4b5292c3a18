# Rank 0 writes a long checkpoint while the others wait for it.
# expect: rank_missing rank 0
# ranks: 3
# state: slow
# needs: torch
import torch
import torch.distributed as dist
from parts import ranks

rank = ranks.join()
weights = torch.ones(1 << 24, device="cuda")
for _ in range(100_000 if rank == 0 else 0):
    torch.save(weights, "shard.pt")
dist.barrier()
torch.cuda.synchronize()
