"""What a program can tell cuhang. Unless it runs under `cuhang run` or LD_PRELOAD, each function does nothing."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable, Iterator

__all__ = ["dump", "label", "section"]


def _find(name: str) -> Callable[..., int]:
    function: Callable[..., int] = getattr(ctypes.CDLL(None), name, lambda *_: 0)
    return function


_label = _find("cuhang_label")
_begin_section = _find("cuhang_begin_section")
_end_section = _find("cuhang_end_section")
_dump = _find("cuhang_dump")


def label(text: object) -> None:
    """Names the step that the process is in, for reports. None clears it."""
    _label(None if text is None else str(text).encode(errors="backslashreplace"))


@contextlib.contextmanager
def section(timeout: float) -> Iterator[None]:
    """Inside, each of the process's timeouts is at least so many seconds. It also serves as a decorator."""
    number = _begin_section(ctypes.c_double(timeout))
    try:
        yield
    finally:
        _end_section(number)


def dump() -> bool:
    """Dumps the process and prints the report on stderr. Returns whether the dump was saved."""
    return bool(_dump())
