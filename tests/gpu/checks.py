"""Holds what cuhang said of a hanging case against the case's header. Each check yields its complaints."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import machine
from case import Case

SETUP_KEYS = ("build", "env", "exits", "inside", "needs", "processes", "ranks", "sources")
PROGRESS = {"finished": ("finished",), "stuck": ("started", "first"), "queued": ("queued",)}


@dataclass(frozen=True)
class Evidence:
    report: str
    dump: dict[str, Any]
    verdict: dict[str, Any]  # As `cuhang show --json` works it out afresh.


def names(text: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) is not None


def check_expect(case: Case, value: str, evidence: Evidence) -> Iterator[str]:
    kind, culprit = value.split(maxsplit=1)
    stored = [("dump", evidence.dump.get("verdict", {}))] if case.processes == 1 else []
    for source, verdict in [("show", evidence.verdict), *stored]:
        if verdict.get("kind") != kind or not names(verdict.get("culprit") or "", culprit):
            yield f"{source} says {verdict.get('kind')} {verdict.get('culprit')}, not {value}"
    if not names(evidence.report.replace("Rank", "rank"), culprit):
        yield f"the report does not name {culprit}"


def check_state(_: Case, value: str, evidence: Evidence) -> Iterator[str]:
    if evidence.verdict.get("state") != value:
        yield f"the state is {evidence.verdict.get('state')}, not {value}"


def check_not(_: Case, value: str, evidence: Evidence) -> Iterator[str]:
    yield from (f"{name} is blamed" for name in value.split() if names(evidence.verdict.get("culprit") or "", name))


def check_shows(_: Case, value: str, evidence: Evidence) -> Iterator[str]:
    if value not in evidence.report:
        yield f"the report does not show {value}"


def check_shows_line(case: Case, value: str, evidence: Evidence) -> Iterator[str]:
    place = f"{case.source.name}:{case.line_with(value)}"
    if not names(evidence.report, place):
        yield f"the report does not show {place}"


def check_frame(case: Case, value: str, evidence: Evidence) -> Iterator[str]:
    function, text = value.split(maxsplit=1)
    code, wanted = evidence.dump["code"], (function, case.source.name, case.line_with(text))
    stacks = [code["stacks"][thread["stack"]] for thread in evidence.dump["threads"] if thread.get("stack") is not None]
    frames = [code["frames"][index] for stack in stacks for index in stack]
    if wanted not in {(frame.get("symbol"), Path(frame.get("file", "")).name, frame.get("line")) for frame in frames}:
        yield "no thread has the frame {} at {}:{}".format(*wanted)


def check_stack_by(_: Case, value: str, evidence: Evidence) -> Iterator[str]:
    code, waiters = evidence.dump["code"], [waiter["thread"] for waiter in evidence.verdict["waiters"]]
    threads = [thread for thread in evidence.dump["threads"] if thread["id"] in waiters and "stack" in thread]
    if (methods := [thread.get("stack_method") for thread in threads]) != [value]:
        yield f"the waiting threads' stacks were got by {methods}, not by {value}"
    modules = {code["frames"][index].get("module") for thread in threads for index in code["stacks"][thread["stack"]]}
    if not any("libcuda.so" in code["modules"][module]["path"] for module in modules - {None}):
        yield "no waiting thread has a frame in the driver"


def check_operations(_: Case, value: str, evidence: Evidence) -> Iterator[str]:
    count, progress, name = value.split()
    operations = [operation for stream in evidence.dump["streams"] for operation in stream.get("operations", [])]
    found = sum(names(each["name"], name) and each["progress"] in PROGRESS[progress] for each in operations)
    if found != int(count):
        yield f"the dump has {found} {name} {progress}, not {count}"


def groups_of(dump: dict[str, Any]) -> Iterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    for kernel in dump.get("inside", {}).get("kernels", []):
        for group in kernel["groups"]:
            yield group, [dump["code"]["frames"][index] for index in dump["code"]["stacks"][group["stack"]]]


def lines_by_debugger(core: str) -> set[int]:
    command = [machine.toolkit() / "bin/cuda-gdb", "-nx", "-batch", "-ex", f"target cudacore {core}"]
    table = subprocess.run([*command, "-ex", "info cuda threads"], capture_output=True, text=True, timeout=60).stdout
    return set(map(int, re.findall(r"\d 0x[0-9a-f]{16} +\S+ +(\d+) *$", table, re.M)))


def check_warps(case: Case, value: str, evidence: Evidence) -> Iterator[str]:
    count, text = value.split(maxsplit=1)
    wanted, groups = (case.source.name, case.line_with(text)), list(groups_of(evidence.dump))
    found = sum(
        group["warps"]
        for group, frames in groups
        if wanted in {(Path(frame.get("file", "")).name, frame["line"]) for frame in frames}
    )
    if found == 0 or count not in ("some", str(found)):
        yield "{} warps are at {}:{}, not {}".format(found, *wanted, count)
    yield from check_shows_line(case, text, evidence)
    if core := evidence.dump.get("inside", {}).get("core"):
        ours = {group["next_line"] or frames[0]["line"] for group, frames in groups}
        if ours != (theirs := lines_by_debugger(core)):
            yield f"cuda-gdb finds the core's threads at lines {theirs}, and cuhang at {ours}"


def check_says(_: Case, value: str, evidence: Evidence) -> Iterator[str]:
    if value not in evidence.verdict["summary"]:
        yield f"the summary does not say {value}"


CHECKS = {
    "warps": check_warps,
    "says": check_says,
    "expect": check_expect,
    "state": check_state,
    "not": check_not,
    "shows": check_shows,
    "shows-line": check_shows_line,
    "frame": check_frame,
    "stack-by": check_stack_by,
    "operations": check_operations,
}


def complaints(case: Case, evidence: Evidence) -> list[str]:
    """A misspelt key raises KeyError, so that it cannot pass by checking nothing."""
    wanted = [(key, value) for key, value in case.header if key not in SETUP_KEYS]
    return [complaint for key, value in wanted for complaint in CHECKS[key](case, value, evidence)]
