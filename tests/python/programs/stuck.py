"""Gets stuck in the way that its argument names, after printing its own view of its threads as one line of JSON."""

import asyncio
import ctypes
import gc
import json
import os
import platform
import queue
import sys
import threading
import time

from probe import own_view

arrived = queue.SimpleQueue()
never = threading.Lock()
never.acquire()


def note_place(name):
    arrived.put((name, {"id": threading.get_native_id(), "stack": own_view(sys._getframe(1))}))


def park(name):
    note_place(name), never.acquire()


def start(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def announce(count):
    threads = dict(arrived.get() for _ in range(count))
    print(json.dumps({"version": platform.python_version(), "threads": threads}), flush=True)


def announce_and_wait(count):
    announce(count)
    never.acquire()


def descend(depth, name):
    return descend(depth - 1, name) if depth else park(name)


def shapes():
    class Model:
        def __init__(self):
            list(self.items())

        def items(self):
            yield from (park("generator") for _ in range(1))

    async def step():
        park("coroutine")

    async def main():
        await step()

    scope = {"park": park}
    exec(compile("def größe(): 模型()\ndef 模型(): 𠮷田()\ndef 𠮷田(): park('names')", "/é/模/𠮷.py", "exec"), scope)
    sys.setrecursionlimit(5000)
    start(Model)
    start(asyncio.run, main())
    start(scope["größe"])
    start(descend, 700, "deep")
    start(lambda: sorted([0], key=lambda _: park("callback")))
    announce_and_wait(5)


def forked():
    if os.fork() == 0:
        ctypes.CDLL(None).prctl(1, 9)  # PR_SET_PDEATHSIG, SIGKILL
        start(announce, 1)
        park("child")
    os.wait()


def gil_held():
    def wants_gil():
        note_place("waiter")
        while True:
            time.sleep(0.001)

    start(wants_gil)
    start(park, "bystander")
    note_place("holder")
    announce(3)
    sys.setswitchinterval(1000)  # Or the new thread could take the GIL before the pause, and end.
    time.sleep(0.02)
    # A thread that Python did not start, and that waits for the GIL before it has any frame.
    libc = ctypes.PyDLL(None)
    callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(print)
    libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, callback, None)
    libc.pause()


def busy():
    def left():
        left_leaf()

    def right():
        right_leaf()

    def left_leaf():
        pass

    def right_leaf():
        pass

    note_place("busy")
    announce(1)
    while True:
        left()
        right()


def scribble_on_caller(value):
    """Overwrites the link from the caller's frame to the next, by default with a link to itself."""
    frame = id(sys._getframe(1))
    link = frame + 24
    if sys.version_info >= (3, 11):  # The object only points to the frame.
        frame = ctypes.c_uint64.from_address(frame + object.__basicsize__ + 8).value
        link = frame + (48 if sys.version_info < (3, 12) else 8)
    announce(0)
    gc.disable()
    ctypes.c_uint64.from_address(link).value = value or frame
    never.acquire()


def frame_cycle():
    scribble_on_caller(None)


def wild_frame():
    scribble_on_caller(0xDEAD0000)


def thread_cycle():
    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
    state = ctypes.pythonapi.PyThreadState_Get()
    announce(0)
    gc.disable()
    ctypes.c_uint64.from_address(state + 8).value = state
    never.acquire()


def idle():
    announce_and_wait(0)


globals()[sys.argv[1]]()
