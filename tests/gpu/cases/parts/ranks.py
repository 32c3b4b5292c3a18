"""Joins a job whose ranks share one GPU. NCCL allows that only if each rank claims a host of its own."""

import os
import signal

import torch
import torch.distributed as dist


def join() -> int:
    signal.alarm(120)
    rank = int(os.environ["RANK"])
    os.environ.update(NCCL_HOSTID=f"host-{rank}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1", NCCL_NET="Socket")
    torch.cuda.set_device(0)
    dist.init_process_group("nccl", device_id=torch.device("cuda", 0))
    dist.all_reduce(torch.ones(8, device="cuda"))
    torch.cuda.synchronize()
    return rank
