"""Inputs that keep a real compiler busy or waiting, and ways to find its process."""

import contextlib
import os
import shutil
from pathlib import Path

from jobs import Job, Lab, family

TOOLKIT = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parents[1]
NVCC = TOOLKIT / "bin/nvcc"
PTXAS = TOOLKIT / "bin/ptxas"
PTX_HEAD = ".version 8.0\n.target sm_75\n.address_size 64\n"


def written(lab: Lab, name: str, text: str) -> Path:
    (lab.folder / name).write_text(text)
    return lab.folder / name


def slow_source(lab: Lab) -> Path:
    step = "a = (a << 7 | a >> 57) * b + v[{}]; if (a & 1) b ^= a >> 3; else v[b & 63] = a;\n"
    body = "".join(step.format(i % 64) for i in range(20_000))
    return written(lab, "mix.cu", "__global__ void mix(long* v) { long a = v[0], b = v[1];\n" + body + "v[0] = a; }")


def slow_ptx(lab: Lab) -> Path:
    step = "mad.lo.u64 a, a, b, {}; st.u64 [a], b; ld.u64 b, [a+8];\n"
    body = "".join(map(step.format, range(20_000)))
    head = ".visible .entry mix(.param .u64 v) { .reg .u64 a, b; ld.param.u64 a, [v]; ld.u64 b, [a];\n"
    return written(lab, "mix.ptx", PTX_HEAD + head + body + "ret; }\n")


def pipe(lab: Lab, name: str) -> Path:
    """A compiler that opens it waits until the test does too."""
    os.mkfifo(lab.folder / name)
    return lab.folder / name


def stand_in(lab: Lab, name: str) -> Path:
    return Path(shutil.copy(lab.programs / "faulty_compiler", lab.folder / name))


def stage(job: Job, name: str) -> int:
    """The pid of a descendant of that name, once cuhang has its thread and its handlers in it."""

    def find() -> int | None:
        for pid in family(job.pid):
            with contextlib.suppress(OSError):
                threads = {path.read_text().strip() for path in Path(f"/proc/{pid}/task").glob("*/comm")}
                handlers = int(Path(f"/proc/{pid}/status").read_text().split("SigCgt:")[1].split()[0], 16)
                if {name, "cuhang-watchdog"} <= threads and handlers >> 30 & 1:  # SIGSYS.
                    return pid
        return None

    return job.until(find, name)


def fnv(path: Path) -> str:
    value = 0xCBF29CE484222325
    for byte in path.read_bytes():
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{value:016x}"
