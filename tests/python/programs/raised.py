"""Raises in the way that the argument names, says what Python itself makes of that, and blocks."""

import atexit
import contextlib
import json
import sys
import threading
import time
import traceback


class ShardError(Exception):
    pass


def fail(error):
    raise error


def block(error=None):
    frames = traceback.extract_tb(error.__traceback__) if error else []
    print(json.dumps([[frame.name, frame.lineno] for frame in reversed(frames)]), flush=True)
    time.sleep(600)


def in_except():
    try:
        fail(ShardError("größe", 3, "bad"))
    except ShardError as error:
        block(error)


def in_finally():
    try:
        fail(ValueError("no batch"))
    finally:
        block(sys.exc_info()[1])


def in_exit_method():
    with contextlib.ExitStack() as stack:
        stack.push(lambda _type, error, _traceback: block(error))
        fail(ValueError("no batch"))


def in_generator():
    try:
        fail(ValueError("no batch"))
    except ValueError as error:
        next(block(each) for each in [error])


def under_system_exit():
    try:
        try:
            fail(ValueError("no batch"))
        except ValueError:
            sys.exit(1)
    except SystemExit as leaving:
        block(leaving.__context__)


def in_exit_handler():
    atexit.register(lambda: block(sys.last_value))
    fail(ValueError("no batch"))


def behind_thread():
    threading.Thread(target=lambda: (threading.main_thread().join(), block(sys.last_value))).start()
    fail(ValueError("no batch"))


def got_over():
    with contextlib.suppress(ValueError):
        fail(ValueError("no batch"))
    block()


globals()[sys.argv[1]]()
