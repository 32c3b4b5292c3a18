# A Triton kernel spins on a lock that is already taken. Python blocks later, at .item().
# The Python line that launched it and the line that waits should both be shown.
# expect: kernel_stuck locked_update
# needs: torch triton
# shows-line: locked_update[
# shows-line: print(
# inside: attach core
# warps: some atomic_cas
# says: polls memory
import signal

import torch
import triton
import triton.language as tl


@triton.jit
def locked_update(lock):
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass


signal.alarm(120)
x = torch.randn(512, 512, device="cuda")
(x @ x).relu().sum().item()
locked_update[(4,)](torch.ones(1, dtype=torch.int32, device="cuda"))
print((x @ x).relu().sum().item())
