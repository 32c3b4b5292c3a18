"""A pytest plugin for packages.py: appends each outcome to $OUTCOMES as it comes, so that a run can be cut short."""

import importlib.util
import json
import os

import machine
import pytest


def note(test: str, outcome: str) -> None:
    watched = bool(machine.records(os.getpid()))
    with open(os.environ["OUTCOMES"], "a") as outcomes:
        print(json.dumps([test, outcome, watched]), file=outcomes)


phases: dict[str, list[str]] = {}


def pytest_configure() -> None:
    """numba-cuda 0.30 cannot compile a kernel without this alias, which NumPy 2.5 has dropped."""
    if importlib.util.find_spec("numpy"):
        numpy = vars(importlib.import_module("numpy"))
        numpy.setdefault("row_stack", numpy["vstack"])


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    phases.setdefault(report.nodeid, []).append(report.outcome)


def pytest_runtest_logfinish(nodeid: str) -> None:
    seen = phases.pop(nodeid)
    note(nodeid, next((outcome for outcome in ("failed", "skipped") if outcome in seen), "passed"))


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.failed:
        note(report.nodeid, "not collected")


@pytest.fixture(scope="class")
def initialize_from_pytest_config(request: pytest.FixtureRequest) -> None:
    """numba-cuda's tests ask for it, and its wheel leaves it out."""
    request.cls._dump_failed_filechecks = False
