"""The rows that long-lived workers measure, in groups that share their processes."""

import sys
from dataclasses import dataclass, field
from pathlib import Path

from modes import CUPTI, EVENTS
from programs import Programs
from targets import UNCHANGED, Target, as_in, at_most, part_of_cupti, percent

PYTHON_WORKERS = Path(__file__).resolve().parent / "python"
TORCH_WORKER = [sys.executable, str(PYTHON_WORKERS / "torch_worker.py")]
JAX_WORKER = [sys.executable, str(PYTHON_WORKERS / "jax_worker.py")]
BOTH_PEERS = (CUPTI, EVENTS)
ALL_CPUS = 0

CALLS = ("copy", "memset", "event_record", "wait_event", "stream_sync", "launch_and_sync")
CALLS += ("malloc_free", "malloc_async", "graph_launch", "graph_launch_1000", "graph_update_1000")
QUERIES = ("event_query", "stream_query", "get_device")
OVERLAPS = ("streams", "copies", "dependent")


@dataclass(frozen=True)
class Row:
    name: str
    request: str = ""  # The worker's name for it.
    target: Target | None = None
    peers: tuple[str, ...] = (CUPTI,)
    unit: str = "us"
    cpus: int = 1
    timed: bool = True  # If not, one sample is taken, in all modes at once.


@dataclass(frozen=True)
class Group:
    command: list[str]
    rows: list[Row]
    generations: int
    patience: float = 15  # Seconds that a worker may take to start, or to answer.
    settings: dict[str, str] = field(default_factory=dict)


def launch_rows(cudart: str) -> list[Row]:
    rows = []
    for stream, divisor in (("own", 4), ("legacy", 4), ("per_thread", 3)):
        for request, cpus in ((stream, 1), (f"{stream}_x8", 8)):
            rows.append(Row(f"launch.{cudart}.{request}", request, part_of_cupti(divisor), BOTH_PEERS, cpus=cpus))
    return [*rows, Row(f"launch.{cudart}.sustained", "sustained", part_of_cupti(4), BOTH_PEERS)]


def call_rows(cudart: str) -> list[Row]:
    calls = [Row(f"call.{cudart}.{name}", name, part_of_cupti(2)) for name in CALLS]
    return calls + [Row(f"query.{cudart}.{name}", name, at_most(0.03)) for name in QUERIES]


def gpu_time_rows() -> list[Row]:
    return [Row(f"gpu_time.{stream}", f"gpu_{stream}", UNCHANGED, BOTH_PEERS) for stream in ("own", "legacy")]


def overlap_rows(prefix: str) -> list[Row]:
    return [Row(f"{prefix}.{name}", name, UNCHANGED, BOTH_PEERS) for name in OVERLAPS]


def footprint_rows() -> list[Row]:
    return [
        Row("footprint.resident", "resident", at_most(16), unit="MB", timed=False),
        Row("footprint.shared", "shared", at_most(2), peers=(), unit="MB", timed=False),
        Row("footprint.idle_cpu", "idle_cpu", at_most(0.1), unit="%", timed=False),
        Row("footprint.growth_1M_calls", "growth", at_most(0.25), peers=(), unit="MB", timed=False),
    ]


def shape_rows() -> list[Row]:
    flat = as_in("shape.plain")
    return [
        Row("shape.plain", "own"),
        Row("shape.200_frames", "200_frames", flat),
        Row("shape.1000_streams", "1000_streams", flat),
        Row("shape.256_threads", "256_threads", flat, cpus=ALL_CPUS),
        Row("shape.thread_churn", "thread_churn"),
        Row("shape.stream_churn", "stream_churn"),
        Row("shape.50000_kernels", "50000_kernels", flat, peers=()),
        Row("shape.plain_afterwards", "own", flat),
    ]


def torch_rows() -> list[Row]:
    return [
        Row("torch.launch", "launch", part_of_cupti(3)),
        Row("torch.all_reduce", "all_reduce", part_of_cupti(3)),
        Row("torch.launch_bound", "launch_bound", percent(4)),
        Row("torch.training", "training", percent(0.5)),
        Row("torch.decoding", "decoding", percent(0.5)),
    ]


def make_groups(programs: Programs) -> list[Group]:
    static, shared = ([str(programs.worker(cudart))] for cudart in ("static", "shared"))
    # Loading 50,000 kernels one by one would take longer than all other rows together.
    shapes = {"BENCH_KERNELS": str(programs.kernels), "CUDA_MODULE_LOADING": "EAGER"}
    # The processes share the GPU's memory, and must all choose the same kernels.
    jax = {"JAX_PLATFORMS": "cuda", "XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_FLAGS": "--xla_gpu_autotune_level=0"}
    return [
        Group(static, launch_rows("static") + gpu_time_rows() + overlap_rows("overlap") + call_rows("static"), 4),
        Group(shared, launch_rows("shared") + call_rows("shared"), 4),
        Group(static, overlap_rows("overlap.one_queue"), 2, settings={"CUDA_DEVICE_MAX_CONNECTIONS": "1"}),
        Group(static, footprint_rows(), 1, patience=30),
        Group(static, shape_rows(), 2, patience=30, settings=shapes),
        Group(TORCH_WORKER, torch_rows(), 3, patience=90),
        Group(JAX_WORKER, [Row("jax.training", "training", percent(1))], 2, patience=60, settings=jax),
    ]
