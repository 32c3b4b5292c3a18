"""Compiles the CUDA worker and the CUPTI tracer into the work folder, unless they are there already."""

import hashlib
import site
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import machine

SOURCES = Path(__file__).resolve().parent / "cuda"
WORKER_PARTS = ("harness", "main", "launch", "per_thread", "gpu_time", "calls", "shapes", "footprint")


@dataclass(frozen=True)
class Programs:
    folder: Path

    @property
    def tracer(self) -> Path:
        return self.folder / "libcupti_trace.so"

    @property
    def kernels(self) -> Path:
        return self.folder / "kernels.cubin"

    def worker(self, cudart: str) -> Path:
        return self.folder / f"worker_{cudart}"


def find_cupti() -> tuple[Path, Path]:
    """The header's folder and the library. pip's comes first: PyTorch loads that one, and a process holds only one."""
    packages = [Path(folder) / "nvidia" for folder in (*site.getsitepackages(), *sys.path)]
    roots = [package / name for package in packages for name in ("cu13", "cuda_cupti")]
    for root in [*roots, machine.toolkit() / "extras/CUPTI", machine.toolkit()]:
        libraries = sorted(root.glob("lib*/libcupti.so*")) or sorted(root.glob("lib/*-linux-gnu/libcupti.so*"))
        if libraries and (root / "include/cupti.h").exists():
            return root / "include", libraries[0]
    raise RuntimeError("CUPTI is neither in the toolkit nor installed as the pip package nvidia-cuda-cupti")


def compile_once(output: Path, *arguments: str | Path) -> None:
    if not output.exists():
        partial = output.with_name(f"partial_{output.name}")
        machine.nvcc("-O2", *arguments, "-o", partial)
        partial.rename(output)


def compile_part(programs: Programs, part: str) -> Path:
    output = programs.folder / f"{part}.o"
    default_stream = "per-thread" if part == "per_thread" else "legacy"
    compile_once(output, "-c", SOURCES / f"{part}.cu", "--default-stream", default_stream)
    return output


def compile_tracer(programs: Programs) -> None:
    headers, library = find_cupti()
    # pip's folder may hold another release's CUDA headers too, so it is searched after the toolkit's.
    flags = [f"-Xcompiler=-fPIC,-idirafter,{headers}", f"-Xlinker={library},-rpath={library.parent}"]
    compile_once(programs.tracer, "-x", "c++", SOURCES / "cupti_trace.cu", "-shared", "-cudart", "none", *flags)


def build(work: Path) -> tuple[Programs, list[str]]:
    """Also returns what could not be built, which costs only the rows or the column that need it."""
    inputs = [path.read_bytes() for path in (*sorted(SOURCES.iterdir()), machine.CASES / "spin.cuh", Path(__file__))]
    inputs.append(f"{sys.prefix} {machine.toolkit()} {machine.gpu('compute_cap')}".encode())
    programs = Programs(work / hashlib.sha256(b"".join(inputs)).hexdigest()[:12])
    programs.folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(compile_part, programs, part) for part in WORKER_PARTS]
        extras = [
            pool.submit(compile_tracer, programs),
            pool.submit(compile_once, programs.kernels, "-cubin", SOURCES / "kernels.cu"),
        ]
        if not any(job.exception() for job in jobs):
            parts = [job.result() for job in jobs]
            jobs = [pool.submit(compile_once, programs.worker(k), *parts, "-cudart", k) for k in ("static", "shared")]
    return programs, [str(error) for job in jobs + extras if (error := job.exception())]
