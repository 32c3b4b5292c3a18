"""Launches through one helper from two places, then waits. The argument, CDLL or PyDLL, says whether with the GIL."""

import ctypes
import sys
from ctypes import byref, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")


def use_device() -> None:
    context = c_void_p()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0


def load(behaviour: bytes, name: bytes) -> c_void_p:
    module, kernel = c_void_p(), c_void_p()
    assert cuda.cuModuleLoadData(byref(module), behaviour + b" " + name) == 0
    assert cuda.cuModuleGetFunction(byref(kernel), module, name) == 0
    return kernel


def launch(kernel: c_void_p) -> None:
    assert cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None) == 0


def train(forward: c_void_p, backward: c_void_p) -> None:
    launch(forward)
    launch(backward)


if __name__ == "__main__":
    cuda = getattr(ctypes, sys.argv[1])("libcuda.so.1")
    use_device()
    warm_up = load(b"add", b"warm_up")
    for kernels in [(warm_up, warm_up)] * 3 + [(load(b"spin", b"attend"), load(b"add", b"update"))]:
        train(*kernels)
    cuda.cuCtxSynchronize()
