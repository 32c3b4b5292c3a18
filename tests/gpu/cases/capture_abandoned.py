# An exception skips end_capture, and the fallback runs the step "eagerly" on the stream that is still capturing.
# The host then polls pinned memory for a result that no kernel will write.
# expect: capture_open publish_step
# not: advance_state
# needs: cupy
# shows-line: begin_capture(
import signal
import time

import cupy
import cupyx
import numpy

advance = cupy.RawKernel('extern "C" __global__ void advance_state(int* state) { ++*state; }', "advance_state")
publish = cupy.RawKernel(
    'extern "C" __global__ void publish_step(int* state, volatile int* out) { *out = *state; }', "publish_step"
)


def step():
    advance((1,), (1,), (state,))
    publish((1,), (1,), (state, numpy.uint64(published.ctypes.data)))


def record_graph(settings):
    stream.begin_capture()
    step()
    for _ in range(settings["extra_steps"]):
        step()
    return stream.end_capture()


signal.alarm(120)
published = cupyx.zeros_pinned(1, dtype=numpy.int32)
stream = cupy.cuda.Stream(non_blocking=True)
with stream:
    state = cupy.zeros(1, dtype=cupy.int32)
    step()
    stream.synchronize()
    try:
        record_graph({}).launch(stream)
    except KeyError:
        step()
    while published[0] < 2:
        time.sleep(0.001)
