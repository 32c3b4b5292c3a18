"""Ways to be stuck, or only to look it, outside CUDA. Arguments: the case, then "cuda" to start CUDA first."""

import ctypes
import fcntl
import multiprocessing
import os
import select
import signal
import sys
import threading
import time

forking = multiprocessing.get_context("fork")
cache_lock = threading.Lock()


def ready() -> None:
    print("ready", flush=True)


def start_cuda() -> None:
    cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == cuda.cuCtxSynchronize() == 0


def load_batch() -> None:
    ready()
    cache_lock.acquire()


def inherited_lock() -> None:
    batches = forking.Queue()
    with cache_lock:
        forking.Process(target=load_batch, daemon=True).start()
    batches.get()


def stale_lock_file() -> None:
    os.environ["PYTEST_CURRENT_TEST"] = "test_build.py::test_extension (call)"
    os.environ["ACCESS_TOKEN"] = "not-for-the-dump"
    open("lock", "w").close()
    ready()
    while os.path.exists("lock"):
        time.sleep(0.02)


def dead_helper() -> None:
    answers, _ = os.pipe()
    if (helper := os.fork()) == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    os.waitid(os.P_PID, helper, os.WEXITED | os.WNOWAIT)
    ready()
    os.read(answers, 1)


def hold_file() -> None:
    with open("lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        ready()
        signal.pause()


def file_lock() -> None:
    with open("lock", "w") as file:
        ready()
        fcntl.flock(file, fcntl.LOCK_EX)


def spinning() -> None:
    ready()
    while cache_lock:
        pass


def fibonacci(n: int) -> int:
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def moving() -> None:
    ready()
    fibonacci(100)


def busy_worker() -> None:
    worker = forking.Process(target=moving, daemon=True)
    worker.start()
    worker.join()


def asleep() -> None:
    ready()
    time.sleep(600)


def leave_abruptly() -> None:
    cuda, memory = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(4)) == 0
    assert cuda.cuMemsetD8Async(memory, 0, ctypes.c_size_t(4), None) == 0
    os._exit(0)


def event_loop() -> None:
    poller = select.epoll()
    ready()
    while True:
        poller.poll(0.1)


def reading_input() -> None:
    ready()
    sys.stdin.readline()


if "cuda" in sys.argv[2:]:
    start_cuda()
globals()[sys.argv[1]]()
