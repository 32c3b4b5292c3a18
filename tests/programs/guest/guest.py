"""Workers that use CUDA, started in each of multiprocessing's ways, and then a stall beside a forked pool."""

import ctypes
import multiprocessing
import sys
import threading

work = ctypes.CDLL("libwork.so")


def count(launches: int) -> int:
    return int(work.work_count(launches))


def release() -> None:
    sys.stdin.readline()
    work.work_release()


if __name__ == "__main__":
    for method in ("fork", "forkserver", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(method, pool.map(count, [10, 20]), flush=True)
    print(count(200), flush=True)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        threading.Thread(target=release).start()
        work.work_wait()
        print(pool.map(abs, [-1, -2]), len(multiprocessing.active_children()), file=sys.stderr)
    sys.exit(3)
