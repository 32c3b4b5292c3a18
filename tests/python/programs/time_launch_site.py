"""Prints what finding a launch site costs. Usage: PROBE=build/tests/python/libprobe.so python3 time_launch_site.py"""

import platform

from probe import without_gil as probe


def descend(depth, calls, miss):
    if depth > 1:
        return descend(depth - 1, calls, miss)
    return probe.probe_nanoseconds(calls, miss)


def fastest(frames, calls, miss):
    times = []
    for _ in range(30):
        times.append(descend(frames - 2, calls, miss))
    return f"{frames} frames {min(times):.0f} ns"


print(platform.python_version(), "hit:", *(fastest(frames, 10000, False) for frames in (5, 25, 200)), end=" ")
print("miss:", fastest(25, 500, True))
