# Every rank has queued the all-reduce, but on rank 2 it stands behind a kernel that does not end.
# expect: kernel_stuck spin_kernel
# ranks: 3
# shows-line: _sleep(
# needs: torch
import torch
import torch.distributed as dist
from parts import ranks

rank = ranks.join()
gradients = torch.ones(1024, device="cuda")
if rank == 2:
    torch.cuda._sleep(200_000_000_000)
dist.all_reduce(gradients)
torch.cuda.synchronize()
