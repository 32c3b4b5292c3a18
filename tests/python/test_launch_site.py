import os
import subprocess
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"


def run(*command):
    done = subprocess.run(command, cwd=PROGRAMS, capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_sites_match_the_interpreters_own_view(python):
    program = PROGRAMS / "launch_sites.py"
    output = run(python, "-BS", program)
    assert output.count(" passed\n") == program.read_text(encoding="utf-8").count("\ndef case_"), output


def test_exit_while_other_threads_launch(python):
    assert "__del__\t" in run(python, "-BS", "exit_while_launching.py")


def test_unsupported_interpreter_is_not_walked(unsupported_python):
    code = "import probe; print(probe.without_gil.probe_known(), probe.launch()[0])"
    assert run(unsupported_python, "-BSc", code) == "False []\n"


def test_process_without_python():
    assert run(os.environ["EMBEDDER"]) == "before: \n"


def test_embedded_interpreter_before_during_and_after_its_life(python, monkeypatch):
    home = python.parents[1]
    version = run(python, "-Sc", "import sys; print('%d.%d' % sys.version_info[:2] + sys.abiflags, end='')")
    libraries = [*home.glob(f"lib/libpython{version}.so.1.0"), *home.glob(f"lib/*-gnu/libpython{version}.so.1.0")]
    if not libraries:
        pytest.skip("no libpython")
    monkeypatch.setenv("PYTHONHOME", str(home))
    lines = [line.rsplit("\t", 1)[0] for line in run(os.environ["EMBEDDER"], libraries[0]).splitlines() if line]
    assert lines == [
        "before: ",
        *("idle: ", "running: <string>\tfirst\t1", "<string>\t<module>\t2", "after: "),
        *("idle: ", "running: <string>\tagain\t2", "<string>\t<module>\t3", "after: "),
    ]
