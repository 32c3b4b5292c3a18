"""The probe library, and the interpreter's own view of a stack to hold against it."""

import ctypes
import os
import sys

without_gil = ctypes.CDLL(os.environ["PROBE"])
with_gil = ctypes.PyDLL(os.environ["PROBE"])
without_gil.probe_site.restype = with_gil.probe_site.restype = ctypes.c_char_p
without_gil.probe_known.restype = ctypes.c_bool


def own_view(frame):
    """(file, function, line) of each frame, innermost first."""
    stack = []
    while frame:
        code = frame.f_code
        stack.append((code.co_filename, getattr(code, "co_qualname", code.co_name), frame.f_lineno or 0))
        frame = frame.f_back
    return stack


def launch(library=without_gil):
    """The probe's stack, its entry flags and the interpreter's stack, all taken on one line."""
    text, expected = library.probe_site(), own_view(sys._getframe())
    rows = [line.split("\t") for line in text.decode(errors="surrogateescape").splitlines()]
    return [(file, name, int(line)) for file, name, line, _ in rows], [row[3] == "1" for row in rows], expected


def check(library=without_gil):
    seen, entries, expected = launch(library)
    assert seen == expected, (seen, expected)
    return entries
