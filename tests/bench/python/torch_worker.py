"""The PyTorch rows."""

import select
import sys
import threading
import time
from collections.abc import Callable

import torch
import torch.distributed as dist
from serving import Sampler, median_time, read_request, serve
from torch import nn

DEVICE = "cuda"
VOCABULARY = 8192


def at_depth(frames: int, work: Callable[[], float]) -> float:
    return at_depth(frames - 1, work) if frames else work()


def launch() -> Sampler:
    """One small kernel, from a Python stack as deep as a model's."""
    x = torch.zeros(64, device=DEVICE)

    def batch() -> None:
        for _ in range(200):
            x.add_(1)

    return lambda: at_depth(30, lambda: median_time(batch, 15, torch.cuda.synchronize)) / 200


def all_reduce() -> Sampler:
    """With one rank, an average is the reduction for which NCCL still launches a kernel."""
    if not dist.is_initialized():
        dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    x = torch.zeros(64, device=DEVICE)

    def batch() -> None:
        for _ in range(50):
            dist.all_reduce(x, dist.ReduceOp.AVG)

    return lambda: at_depth(30, lambda: median_time(batch, 15, torch.cuda.synchronize)) / 50


def launch_bound() -> Sampler:
    """A forward pass of 96 layers, each too small to keep the GPU busy."""
    layers = (layer for _ in range(32) for layer in (nn.Linear(64, 64), nn.LayerNorm(64), nn.GELU()))
    model = nn.Sequential(*layers).to(DEVICE)
    x = torch.randn(8, 64, device=DEVICE)

    @torch.no_grad()
    def forward() -> None:
        model(x)
        torch.cuda.synchronize()

    return lambda: median_time(forward, 15)


def transformer(layers: int) -> nn.Module:
    width, placement = 1024, {"device": DEVICE, "dtype": torch.bfloat16}
    blocks = (
        nn.TransformerEncoderLayer(width, 16, 4 * width, dropout=0.0, batch_first=True, norm_first=True, **placement)
        for _ in range(layers)
    )
    return nn.Sequential(
        nn.Embedding(VOCABULARY, width, **placement), *blocks, nn.Linear(width, VOCABULARY, **placement)
    )


def training() -> Sampler:
    """A step of a transformer of 90 million parameters on 16,384 tokens, with its loss read back."""
    model = transformer(6)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    tokens = torch.randint(VOCABULARY, (32, 513), device=DEVICE)

    def step() -> None:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        loss.item()

    return lambda: median_time(step, 3)


@torch.no_grad()
def decoding() -> Sampler:
    """One token: a replay of the captured model, and its choice read back."""
    model = transformer(12)
    token = torch.zeros(1, 1, dtype=torch.long, device=DEVICE)

    def choose() -> None:
        token.copy_(model(token).argmax(-1))

    choose()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        choose()

    def next_token() -> None:
        graph.replay()
        token.item()

    return lambda: median_time(next_token, 31)


def hundred_threads() -> Sampler:
    """Leaves 100 threads asleep in deep Python stacks, for a dump to read. Answers with the number of threads."""
    x = torch.ones(64, 64, device=DEVICE)
    (x @ x).sum().item()
    arrived = threading.Barrier(101)

    def rest() -> float:
        x.sum().item()
        arrived.wait()
        return threading.Event().wait()

    for _ in range(100):
        threading.Thread(target=at_depth, args=(20, rest), daemon=True).start()
    arrived.wait()
    return threading.active_count


def longest_pause() -> Sampler:
    """Watches the clock until another line comes, and answers with the longest time that this thread did not run."""

    def watch() -> float:
        longest, last, done = 0.0, time.perf_counter(), False
        while not done:
            done = bool(select.select([sys.stdin], [], [], 0)[0])
            now = time.perf_counter()
            longest, last = max(longest, now - last), now
        read_request()
        return longest * 1e6

    return watch


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.ones(1, device=DEVICE).item()
    serve(launch, all_reduce, launch_bound, training, decoding, hundred_threads, longest_pause)
