# Forked data loaders, cuDNN, torch.compile with CUDA graphs, and an idle pause.
# expect: none
# needs: torch triton
import time

import torch
from torch import nn

torch.manual_seed(0)
model = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 30 * 30, 10)).cuda()
compiled = torch.compile(model, mode="reduce-overhead")
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
data = torch.utils.data.TensorDataset(torch.randn(2048, 3, 32, 32), torch.randint(10, (2048,)))
for epoch in range(2):
    for images, labels in torch.utils.data.DataLoader(data, 64, num_workers=2, pin_memory=True):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(compiled(images.cuda(non_blocking=True)), labels.cuda())
        loss.backward()
        optimizer.step()
    time.sleep(12 if epoch == 0 else 0)
assert loss.isfinite()
