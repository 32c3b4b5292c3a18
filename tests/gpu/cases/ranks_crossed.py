# Two stages of a pipeline both send before they receive. The first exchange, in the right order, connects them.
# expect: collective_mismatch ranks 0-1
# ranks: 2
# shows-line: dist.send(activations
# needs: torch
import torch
import torch.distributed as dist
from parts import ranks

rank = ranks.join()
activations = torch.ones(1 << 26, device="cuda")
for sender in (0, 1):
    (dist.send if rank == sender else dist.recv)(activations, 1 - rank)
torch.cuda.synchronize()
dist.send(activations, 1 - rank)
dist.recv(activations, 1 - rank)
torch.cuda.synchronize()
