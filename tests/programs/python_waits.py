"""Hangs that involve Python. The first argument names one, and pytest can run the last."""

import ctypes
import sys
from ctypes import c_void_p

from ctypes_launch import cuda, launch, load, use_device

cuda_with_gil = ctypes.PyDLL("libcuda.so.1")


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
