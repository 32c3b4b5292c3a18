# Rank 2 enters the same all-reduce with another size.
# expect: collective_mismatch rank 2
# ranks: 3
# shows-line: dist.all_reduce
# needs: torch
import torch
import torch.distributed as dist
from parts import ranks

rank = ranks.join()
dist.all_reduce(torch.ones((2 if rank == 2 else 1) << 24, device="cuda"))
torch.cuda.synchronize()
