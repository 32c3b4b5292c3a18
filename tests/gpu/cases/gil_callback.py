# A Python stream callback needs the GIL, and the main thread keeps it while it waits for that stream.
# expect: gil_deadlock cuCtxSynchronize
# needs: cupy
# shows: GIL
import ctypes
import signal

import cupy

signal.alarm(120)
slow = cupy.RawKernel(
    'extern "C" __global__ void slow() { long long t = clock64(); while (clock64() - t < 1000000000) {} }', "slow"
)
synchronize_keeping_the_gil = ctypes.PyDLL("libcuda.so.1").cuCtxSynchronize
stream = cupy.cuda.Stream()
with stream:
    slow((1,), (1,), ())
    stream.launch_host_func(print, "done")
synchronize_keeping_the_gil()
