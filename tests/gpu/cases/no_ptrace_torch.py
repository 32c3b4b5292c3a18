# Nothing outside may trace the process or read its memory, and its thread spins inside the driver.
# expect: kernel_stuck spin_kernel
# needs: torch
# stack-by: signal
# frame: evaluate .item()
# shows-line: .item()
import ctypes
import signal

PR_SET_DUMPABLE, PR_CAPBSET_DROP = 4, 24


def keep_others_out() -> None:
    prctl = ctypes.CDLL(None).prctl
    for capability in range(64):
        prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)


def evaluate() -> float:
    import torch

    loss = torch.ones((), device="cuda")
    torch.cuda._sleep(200_000_000_000)
    return loss.item()


signal.alarm(120)
keep_others_out()
evaluate()
