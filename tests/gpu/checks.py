"""Holds what cuhang said of a hanging case against the case's header. Each check yields its complaints."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from case import Case

SETUP_KEYS = ("build", "env", "exits", "needs", "sources")
PROGRESS = {"finished": ("finished",), "stuck": ("started", "first"), "queued": ("queued",)}


@dataclass(frozen=True)
class Evidence:
    report: str
    dump: dict[str, Any]
    verdict: dict[str, Any]  # As `cuhang show --json` works it out afresh.


def names(text: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) is not None


def check_expect(_: Case, value: str, evidence: Evidence) -> Iterator[str]:
    kind, culprit = value.split(maxsplit=1)
    for source, verdict in (("show", evidence.verdict), ("dump", evidence.dump.get("verdict", {}))):
        if verdict.get("kind") != kind or not names(verdict.get("culprit") or "", culprit):
            yield f"{source} says {verdict.get('kind')} {verdict.get('culprit')}, not {value}"
    if not names(evidence.report, culprit):
        yield f"the report does not name {culprit}"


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


def check_operations(_: Case, value: str, evidence: Evidence) -> Iterator[str]:
    count, progress, name = value.split()
    operations = [operation for stream in evidence.dump["streams"] for operation in stream.get("operations", [])]
    found = sum(names(each["name"], name) and each["progress"] in PROGRESS[progress] for each in operations)
    if found != int(count):
        yield f"the dump has {found} {name} {progress}, not {count}"


CHECKS = {
    "expect": check_expect,
    "not": check_not,
    "shows": check_shows,
    "shows-line": check_shows_line,
    "frame": check_frame,
    "operations": check_operations,
}


def complaints(case: Case, evidence: Evidence) -> list[str]:
    """A misspelt key raises KeyError, so that it cannot pass by checking nothing."""
    wanted = [(key, value) for key, value in case.header if key not in SETUP_KEYS]
    return [complaint for key, value in wanted for complaint in CHECKS[key](case, value, evidence)]
