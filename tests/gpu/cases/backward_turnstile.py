# A deterministic reduction in a custom backward pass lets its blocks add in turn, and never resets the turn.
# The first step is fine. In the second, autograd's thread queues a kernel that spins, and the main thread waits.
# expect: kernel_stuck add_rows_in_turn
# needs: torch triton
# shows-line: add_rows_in_turn[
# shows-line: loss.item()
import signal

import torch
import triton
import triton.language as tl

ROWS, WIDTH = 8, 128


@triton.jit
def add_rows_in_turn(rows, total, turn, width: tl.constexpr):
    row = tl.program_id(0)
    columns = tl.arange(0, width)
    while tl.atomic_add(turn, 0) != row:
        pass
    tl.atomic_add(total + columns, tl.load(rows + row * width + columns))
    tl.debug_barrier()
    tl.atomic_add(turn, 1)


class AddBias(torch.autograd.Function):
    @staticmethod
    def forward(_context, inputs, bias):
        return inputs + bias

    @staticmethod
    def backward(_context, gradient):
        total = gradient.new_zeros(WIDTH)
        add_rows_in_turn[(ROWS,)](gradient.contiguous(), total, turn, WIDTH)
        return None, total


signal.alarm(120)
turn = torch.zeros(1, dtype=torch.int32, device="cuda")
inputs = torch.randn(ROWS, WIDTH, device="cuda")
bias = torch.zeros(WIDTH, device="cuda", requires_grad=True)
for step in range(2):
    bias.grad = None
    loss = AddBias.apply(inputs, bias).square().mean()
    loss.backward()
    with torch.no_grad():
        bias -= 0.1 * bias.grad
    print(step, loss.item(), flush=True)
