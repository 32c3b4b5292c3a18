# Rank 1 is killed between two steps, under a parent that does not notice. Its workers get their ranks after they start.
# expect: rank_missing rank 1
# env: TORCH_NCCL_ASYNC_ERROR_HANDLING=0
# processes: 3
# needs: torch
import multiprocessing
import os
import signal
import socket

import torch
import torch.distributed as dist
from parts import ranks


def work(rank, port):
    torch.zeros(1, device="cuda")
    os.environ.update(RANK=str(rank), WORLD_SIZE="3", MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    ranks.join()
    for step in range(10):
        if (rank, step) == (1, 5):
            os.kill(os.getpid(), signal.SIGKILL)
        loss = torch.ones(1024, device="cuda")
        dist.all_reduce(loss)
        loss[0].item()


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for rank in range(3):
        multiprocessing.get_context("spawn").Process(target=work, args=(rank, port)).start()
