#!/usr/bin/env python3
"""Usage: record.py CUHANG FOLDER. Makes the recordings again, on a GPU, and prints cuda-gdb's own view of each core.

A core is the driver's file, less the driver's own modules. An attach is what passed between `cuhang dump --gpu` and
cuda-gdb, less the latter's notices, with the module that cuda-gdb pointed to. Run as `cuda-gdb`, this takes that down.
"""

import lzma
import os
import re
import shutil
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

WORK = Path("/tmp/recordings")
CORES = ("barrier", "nested", "grid", "fault", "assert")
MODULE_IMAGE = 0x80000007
FLAGS = "skip_nonrelocated_elf_images,skip_global_memory,skip_shared_memory,skip_local_memory,skip_constbank_memory"


def keep(data, path):
    path.write_bytes(lzma.compress(data, preset=9 | lzma.PRESET_EXTREME))


def without_drivers_modules(core):
    (table,), (count,) = struct.unpack_from("<Q", core, 40), struct.unpack_from("<H", core, 60)
    body, headers = bytearray(core[:64]), bytearray(core[table : table + 64 * count])
    for header in range(64, len(headers), 64):
        kind, _, _, offset, size = struct.unpack_from("<IQQQQ", headers, header + 4)
        contents = core[offset : offset + size]
        if kind == MODULE_IMAGE and b"pipeline" not in contents:
            contents = b""
        struct.pack_into("<QQ", headers, header + 24, len(body), len(contents))
        body += contents
    struct.pack_into("<Q", body, 40, len(body))
    return body + headers


def eavesdrop(stem):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    real = subprocess.Popen(
        [shutil.which("cuda-gdb", path=os.environ["PATH"].partition(":")[2]), *sys.argv[1:]], **pipes
    )
    lines = []

    def pass_commands():
        for command in sys.stdin:
            lines.append("> " + command)
            real.stdin.write(command)
        real.stdin.close()

    threading.Thread(target=pass_commands, daemon=True).start()
    for line in real.stdout:
        if module := re.search(r" of (/\S+)\\n", line):
            keep(Path(module[1]).read_bytes(), stem.with_suffix(".cubin.xz"))
        if not line.startswith("="):
            lines.append(line)
        print(line, end="", flush=True)
    keep("".join(lines).encode(), stem.with_suffix(".mi.xz"))


def start(build, kernel, **variables):
    program = subprocess.Popen([WORK / build, kernel], stdout=subprocess.PIPE, env=os.environ | variables)
    program.stdout.readline()
    time.sleep(0.5)
    return program


def record_core(name, build, kernel, folder):
    core, pipe = WORK / f"{name}.nvcudmp", WORK / f"{name}.pipe"
    program = start(
        build,
        kernel,
        CUDA_ENABLE_COREDUMP_ON_EXCEPTION="1",
        CUDA_ENABLE_USER_TRIGGERED_COREDUMP="1",
        CUDA_COREDUMP_FILE=str(core),
        CUDA_COREDUMP_PIPE=str(pipe),
        CUDA_COREDUMP_GENERATION_FLAGS=FLAGS,
    )
    if kernel not in ("fault", "assert"):
        pipe.write_text("1\n")
    program.wait()
    keep(without_drivers_modules(core.read_bytes()), folder / f"{name}.nvcudmp.xz")
    subprocess.run(["cuda-gdb", "-q", "-batch", "-ex", f"target cudacore {core}", "-ex", "info cuda threads block 0"])


def record_attach(kernel, tool, folder):
    spy = WORK / f"spy-{kernel}/cuda-gdb"
    spy.parent.mkdir()
    spy.write_text(f'#!/bin/sh\nRECORDING={folder / kernel} exec {sys.executable} {Path(__file__).resolve()} "$@"\n')
    spy.chmod(0o755)
    program = start("lineinfo", kernel)
    environment = os.environ | {"PATH": f"{spy.parent}:{os.environ['PATH']}"}
    subprocess.run([tool, "dump", "--gpu", "-o", WORK / f"{kernel}.json", str(program.pid)], env=environment)
    program.kill()


def main(tool, folder):
    WORK.mkdir()
    shutil.copy(Path(__file__).parent / "recordings/places.cu", WORK)
    builds = {"lineinfo": ["-lineinfo"], "debug": ["-G"], "bare": []}
    for build, flags in builds.items():
        subprocess.run(["nvcc", "-arch=sm_90", "places.cu", "-o", build, *flags], cwd=WORK, check=True)
    for kernel in ("grid", "barrier", "nested"):
        record_attach(kernel, tool, folder)
    for kernel in CORES:
        record_core(kernel, "lineinfo", kernel, folder)
    for build in ("debug", "bare"):
        record_core(f"nested_{build}", build, "nested", folder)


if "RECORDING" in os.environ:
    eavesdrop(Path(os.environ["RECORDING"]))
else:
    main(*(Path(word).resolve() for word in sys.argv[1:]))
