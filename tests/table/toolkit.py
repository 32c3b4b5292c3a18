"""What a CUDA Toolkit declares and exports, as the compiler and nm see it."""

import os
import re
import shlex
import subprocess
from functools import cached_property
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# With this macro the headers declare every version of a call, and its per-thread twin, under the symbol's own name.
DRIVER = "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n"
RUNTIME = "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda_runtime_api.h>\n"


class Toolkit:
    def __init__(self, folders: list[Path]) -> None:
        self.folders = folders

    def compile(self, source: str, *options: str) -> str:
        command = [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++20", "-w", f"-I{ROOT / 'shim'}", *options]
        command += [f"-I{folder}" for folder in self.folders]
        result = subprocess.run([*command, "-xc++", "-"], input=source, capture_output=True, text=True)
        if result.returncode != 0:
            errors = [line for line in result.stderr.splitlines() if "error" in line]
            raise AssertionError("\n".join(errors) or result.stderr)
        return result.stdout

    def check(self, prelude: str, claims: list[str]) -> None:
        """Fails with each claim that the compiler finds false."""
        assert claims
        lines = [f'static_assert({claim}, "{claim}");' for claim in claims]
        self.compile("\n".join([prelude, *lines]), "-fsyntax-only")

    def has(self, header: str) -> bool:
        return any((folder / header).is_file() for folder in self.folders)

    @cached_property
    def version(self) -> int:
        return int(self.compile(DRIVER + "CUDA_VERSION", "-E", "-P").split()[-1])

    @property
    def major(self) -> str:
        return str(self.version // 1000)

    @cached_property
    def driver_symbols(self) -> set[str]:
        return set(re.findall(r"\bCUresult\s+(cu\w+)\s*\(", self.compile(DRIVER, "-E", "-P")))

    @cached_property
    def runtime_prelude(self) -> str:
        """The launch that <<<>>> makes is declared in a header which only nvcc can read whole."""
        headers = [path for folder in self.folders for path in folder.glob("crt/device_functions.h")]
        launches = re.findall(r'extern "C"[\w\s]+__cudaLaunchKernel\w*\([^)]*\);', headers[0].read_text())
        return "\n".join([RUNTIME, *launches, ""])

    @cached_property
    def runtime_exports(self) -> set[str]:
        prefix = self.folders[0].parent
        places = ["lib64", "lib", "lib/*-linux-gnu"]
        libraries = [path for place in places for path in prefix.glob(f"{place}/libcudart.so.{self.major}*")]
        assert libraries, f"there is no libcudart.so.{self.major} under {prefix}"
        listing = subprocess.check_output(["nm", "-D", "--defined-only", libraries[0]], text=True)
        return set(re.findall(r" T (\w+)", listing))
