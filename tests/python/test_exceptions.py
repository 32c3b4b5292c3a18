"""The exception that is read from outside is the one that Python itself reports."""

import json
import os
import subprocess
from pathlib import Path

import pytest

RAISED = Path(__file__).parent / "programs/raised.py"
HANDLED, UNHANDLED = ["ValueError", "no batch", "0"], ["ValueError", "no batch", "1"]
WAYS = {
    "in_except": ["ShardError", "größe, bad", "0"],
    "in_finally": HANDLED,
    "in_exit_method": HANDLED,
    "in_generator": HANDLED,
    "under_system_exit": HANDLED,
    "in_exit_handler": UNHANDLED,
    "behind_thread": UNHANDLED,
    "got_over": None,
}


@pytest.mark.parametrize("way", WAYS)
def test_exception_is_read_with_its_traceback(python, way):
    with subprocess.Popen([python, "-BS", RAISED, way], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as program:
        try:
            traceback = json.loads(program.stdout.readline())
            command = [os.environ["READ_STACKS"], str(program.pid), "--exceptions"]
            rows = [line.split("\t") for line in subprocess.check_output(command, encoding="utf-8").splitlines()]
        finally:
            program.kill()
    assert [row[1:] for row in rows if row[0] == "exception"] == ([WAYS[way]] if WAYS[way] else [])
    assert [[row[1], int(row[2])] for row in rows if row[0] == "raised"] == traceback
