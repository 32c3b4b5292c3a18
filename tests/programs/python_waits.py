"""Hangs that involve Python. The first argument names one, and pytest can run the last."""

import ctypes
import sys
from ctypes import byref, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")
cuda_with_gil = ctypes.PyDLL("libcuda.so.1")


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


def callback(gil: str) -> None:
    use_device()
    sys.setswitchinterval(1000)  # The callback must not take the GIL before the wait begins.
    announce = ctypes.CFUNCTYPE(None, c_void_p)(lambda _: print("called"))
    assert cuda_with_gil.cuLaunchHostFunc(None, announce, None) == 0
    assert (cuda_with_gil if gil == "kept" else cuda).cuStreamSynchronize(None) == 0


def backward(library: str) -> None:
    use_device()
    loss, gradient = load(b"add", b"loss"), load(b"spin", b"gradient")
    launch(loss)
    ctypes.CDLL(library).launch_from_worker(gradient)
    cuda.cuCtxSynchronize()


def test_attention() -> None:
    use_device()
    launch(load(b"spin", b"attend"))
    assert cuda.cuCtxSynchronize() == 0


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
