# The second tile needs 64 KB of shared memory, which the kernel never opted in to. The launch's exception stays
# in a future that nobody reads, and the main thread waits for a result that will not come.
# expect: call_failed reverse_tile
# needs: cupy
# shows: shared memory
# shows-line: reverse((1,)
import queue
import signal
from concurrent.futures import ThreadPoolExecutor

import cupy

SOURCE = """
extern "C" __global__ void reverse_tile(float* values, int count) {
  extern __shared__ float tile[];
  for (int i = threadIdx.x; i < count; i += blockDim.x) tile[i] = values[i];
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) values[i] = tile[count - 1 - i];
}
"""


def process(count):
    values = cupy.zeros(count, dtype=cupy.float32)
    reverse((1,), (256,), (values, cupy.int32(count)), shared_mem=values.nbytes)
    results.put(values.get())


signal.alarm(120)
reverse = cupy.RawKernel(SOURCE, "reverse_tile")
results = queue.Queue()
with ThreadPoolExecutor(1) as pool:
    for count in (4096, 16384):
        pool.submit(process, count)
        print(len(results.get()), flush=True)
