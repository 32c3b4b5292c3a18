"""What the GPU suite and the benchmark share: the GPU, the toolkit, and ending the programs they start."""

import contextlib
import functools
import os
import shutil
import signal
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "tests/gpu/cases"


@functools.cache
def gpu(fields: str) -> str:
    """Fields of the first GPU, as nvidia-smi names them; empty if there is none."""
    try:
        query = ["nvidia-smi", "--id=0", f"--query-gpu={fields}", "--format=csv,noheader"]
        return subprocess.run(query, capture_output=True, text=True, check=True, timeout=60).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""


@functools.cache
def toolkit() -> Path:
    for nvcc in (shutil.which("nvcc"), "/usr/local/cuda/bin/nvcc", ROOT / ".deps/cuda/bin/nvcc"):
        if nvcc and Path(nvcc).exists():
            return Path(nvcc).resolve().parents[1]
    raise SystemExit("nvcc was not found: put it on PATH, or run scripts/setup")


def nvcc(*arguments: str | Path) -> None:
    """Compiles for this machine's GPU unless the arguments name a target. Raises RuntimeError with nvcc's words."""
    command = [toolkit() / "bin/nvcc", "-std=c++20", f"-I{CASES}", *arguments]
    if "-gencode" not in arguments and (capability := gpu("compute_cap")):
        command.append(f"-arch=sm_{capability.replace('.', '')}")
    command += [f"-L{toolkit()}/lib64/stubs", f"-Xlinker=-rpath={toolkit()}/lib64"]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode:
        raise RuntimeError(f"nvcc failed: {result.stdout.strip()}")


def clean_environment() -> dict[str, str]:
    """This process's environment, less any setting of cuhang or of another tool that would change a result."""
    unwanted = ("CUHANG_", "LD_PRELOAD", "CUDA_INJECTION64_PATH")
    return {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}


def can_preload(library: Path) -> bool:
    """The loader only warns of a library that it cannot preload, and the program then runs bare."""
    maps = subprocess.run(["cat", "/proc/self/maps"], env={"LD_PRELOAD": str(library)}, capture_output=True).stdout
    return os.fsencode(library.resolve()) in maps


def descendants(pid: int) -> list[int]:
    found = [pid]
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in listing.read_text().split():
                found += descendants(int(child))
    return found


def records(pid: int) -> set[str]:
    """The cuhang records that a live process has mapped: files in /dev/shm, or memfds."""
    try:
        lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    except OSError:
        return set()
    paths = (line.split(maxsplit=5)[-1] for line in lines)
    return {path for path in paths if path.startswith(("/dev/shm/cuhang-", "/memfd:cuhang"))}


def end(child: subprocess.Popen[bytes]) -> None:
    """Kills a child that leads its own session, with all that it started, and removes the records they leave."""
    family = descendants(child.pid) if child.poll() is None else []
    leftovers = {path for pid in family for path in records(pid)}
    for pid in [*family, -child.pid]:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    child.wait()
    for path in leftovers:
        if path.startswith("/dev/shm/"):
            Path(path).unlink(missing_ok=True)
