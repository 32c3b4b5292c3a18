# A jitted scan logs each step through a callback into a bounded queue, which is read only after the scan.
# XLA calls back on a host thread once the stream has drained, so the GPU is idle and no host function is queued.
# The function bears the file's name, so that the culprit may give the user's frame by either.
# expect: host_stall scan_with_metrics
# needs: jax
# env: CUHANG_IDLE_TIMEOUT=10 XLA_PYTHON_CLIENT_PREALLOCATE=false
# shows-line: metrics.put(
import queue
import signal
import sys

import jax
from jax.experimental import io_callback

metrics = queue.Queue(maxsize=4)


def log_loss(loss):
    metrics.put(float(loss))


def step(weights, _):
    io_callback(log_loss, None, (weights * weights).sum(), ordered=True)
    return weights * 0.9, None


def scan_with_metrics(weights):
    train = jax.jit(lambda start: jax.lax.scan(step, start, length=16)[0])
    train(weights).block_until_ready()
    while not metrics.empty():
        print(metrics.get())


signal.alarm(120)
if jax.default_backend() != "gpu":
    print("needs JAX's CUDA plugin")
    sys.exit(77)
scan_with_metrics(jax.numpy.ones(256))
