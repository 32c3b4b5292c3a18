# Data-parallel training, with communicators that do not block.
# expect: none
# ranks: 3
# env: TORCH_NCCL_USE_COMM_NONBLOCKING=1
# needs: torch
import torch
import torch.distributed as dist
from parts import ranks

rank = ranks.join()
torch.manual_seed(rank)
layers = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1))
model = torch.nn.parallel.DistributedDataParallel(layers.cuda())
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(200):
    optimizer.zero_grad()
    model(torch.randn(64, 256, device="cuda")).square().mean().backward()
    optimizer.step()
weights = [torch.empty_like(layers[0].weight) for _ in range(3)]
dist.all_gather(weights, layers[0].weight.detach())
assert all(torch.equal(each, weights[0]) for each in weights)
dist.destroy_process_group()
