# Triton hands ptxas a huge kernel, and hides ptxas's output in a temporary file.
# expect: compiling ptxas
# needs: torch triton
# shows: kernel mix
# shows: for Triton
import signal

import torch
import triton
import triton.language as tl

STEP = "{ .reg .pred p; mad.lo.u64 a, a, b, 7; setp.lt.u64 p, a, b; @p bra ON; st.u64 [a], b; ld.u64 b, [a+8]; ON: }\n"
ROUNDS = tl.constexpr("{ .reg .u64 a, b; mov.u64 a, $1; ld.u64 b, [a];\n" + STEP * 30_000 + "mov.u64 $0, b; }")


@triton.jit
def mix(values):
    offsets = tl.arange(0, 128)
    mixed = tl.inline_asm_elementwise(ROUNDS, "=l,l", [tl.load(values + offsets)], tl.int64, is_pure=False, pack=1)
    tl.store(values + offsets, mixed)


signal.alarm(120)
mix[(1,)](torch.zeros(128, dtype=torch.int64, device="cuda"))
