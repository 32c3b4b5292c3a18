import subprocess
from pathlib import Path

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
