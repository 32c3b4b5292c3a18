# One label of the fourth batch equals the number of classes, which trips a device assert in the loss.
# PyTorch raises the error at some later, innocent line.
# expect: gpu_fault nll_loss_forward_reduce_cuda_kernel_2d
# needs: torch
# exits: 3
# shows-line: cross_entropy(
import signal
import sys

import torch

CLASSES = 10

signal.alarm(120)
logits = torch.randn(32, CLASSES, device="cuda", requires_grad=True)
labels = torch.randint(CLASSES, (4, 32))
labels[3, 17] = CLASSES
try:
    for batch in labels.cuda():
        logits.grad = None
        loss = torch.nn.functional.cross_entropy(logits, batch)
        loss.backward()
        with torch.no_grad():
            logits -= 0.1 * logits.grad
        print(loss.item(), flush=True)
except RuntimeError as error:
    print(error)
    sys.exit(3)
