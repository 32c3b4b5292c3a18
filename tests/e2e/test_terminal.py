"""Width, colour and closed pipes."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import unicodedata

import pytest
from dumps import ROOT
from jobs import PATIENCE

STORED = ROOT / "tests/e2e/stored"
(GRAPH,) = STORED.glob("graph/*.json")
COLOUR = re.compile(r"\x1b\[[\d;]*m")
PLAIN = [{"TERM": "dumb"}, {"TERM": None}, {"NO_COLOR": "1"}]


def on_terminal(lab, *argv, until=None, **variables):
    """What a command writes to a terminal, up to its end or to that text."""
    reader, terminal = pty.openpty()
    script = f'exec "$@" >{os.ttyname(terminal)} 2>&1'
    job = lab.command("sh", "-c", script, "sh", *argv, **({"TERM": "xterm", "NO_COLOR": None} | variables))
    written = bytearray()

    def is_complete():
        has_ended = job.process.poll() is not None
        while select.select([reader], [], [], 0)[0]:
            written.extend(os.read(reader, 1 << 16))
        return until in written if until else has_ended

    job.until(is_complete, "end of the output")
    os.close(reader)
    os.close(terminal)
    return written.decode().replace("\r\n", "\n")


def too_wide(text):
    """A line may be wider only for a path or a command."""
    lines = COLOUR.sub("", text).splitlines()
    assert lines

    def columns(line):
        return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in line)

    return [line for line in lines if columns(line) > 80 and "/" not in line.split()[-1] and " next: " not in line]


@pytest.mark.parametrize("verb", ["", "run", "show", "dump", "gdb", "redact", "doctor", "ps"])
def test_help_fits(lab, verb):
    assert too_wide(on_terminal(lab, lab.tool, *verb.split(), "--help")) == []


def test_every_verb_fits(lab):
    job = lab.watched("stuck_kernel")
    job.reported_dump()
    commands = [[], ["dump", "-v", job.pid], ["ps", job.pid], ["doctor"], ["gdb", GRAPH], ["redact", "--key", GRAPH]]
    commands += [["show", "-v", folder] for folder in STORED.iterdir()]
    commands += [["ps", os.getpid()], ["run", "-t", "very " * 20, "true"], ["run", "true"]]
    for command in commands:
        assert too_wide(on_terminal(lab, lab.tool, *command)) == [], command


@pytest.mark.parametrize("name", ["k" * 300, "核" * 120, "ns::kernel<a, b>" * 20])
def test_long_and_wide_names_fit(lab, name):
    def renamed(members):
        texts = {"name", "symbol", "source", "value", "kernel", "host"}
        return {key: name if key in texts else value for key, value in members.items()}

    path = lab.folder / "renamed"
    path.write_text(json.dumps(json.loads(GRAPH.read_text(), object_hook=renamed)))
    assert too_wide(lab.cuhang("show", path).stdout + on_terminal(lab, lab.tool, "show", "-v", path)) == []
    assert name in lab.cuhang("show", "-v", path).stdout


def test_message_stays_one_line_in_a_log(lab):
    (line,) = lab.cuhang("ps", os.getpid()).stderr.splitlines()
    assert len(line) > 80


@pytest.mark.parametrize(
    "command", [["show", GRAPH], ["show", STORED / "mismatch"], ["doctor"]], ids=["dump", "job", "doctor"]
)
def test_colour_only_on_a_terminal_that_wants_it(lab, command):
    assert COLOUR.search(on_terminal(lab, lab.tool, *command, NO_COLOR=""))
    assert "\x1b" not in lab.cuhang(*command, TERM="xterm").stdout
    for variables in PLAIN:
        assert "\x1b" not in on_terminal(lab, lab.tool, *command, **variables)


def test_colour_adds_nothing_else(lab):
    assert COLOUR.sub("", on_terminal(lab, lab.tool, "show", GRAPH)) == lab.cuhang("show", GRAPH).stdout
    assert "\x1b" not in on_terminal(lab, lab.tool, "show", "--json", GRAPH)


@pytest.mark.parametrize("variables", [{}, *PLAIN], ids=str)
def test_report_of_a_stall_goes_by_the_programs_variables(lab, variables):
    command = ["env", f"LD_PRELOAD={lab.library}", lab.programs / "stuck_kernel"]
    settings = {"CUHANG_TIMEOUT": "500ms", "CUHANG_LOG": "info", "CUHANG_TIME": "soon " * 9}
    report = on_terminal(lab, *command, until=b"  dump: ", **settings, **variables)
    assert ("\x1b[1;31mSTUCK" in report, "\x1b" in report) == (not variables,) * 2
    assert too_wide(report) == []


@pytest.mark.parametrize("disposition", [signal.SIG_DFL, signal.SIG_IGN], ids=["default", "ignored"])
def test_closed_pipe_is_no_error(lab, disposition):
    job = lab.watched("stuck_kernel")
    job.reported_dump()
    statuses = {("ps", "--check", str(job.pid)): 1}
    commands = [("--help",), ("show", GRAPH), ("show", "--html", "-", GRAPH), ("dump", str(job.pid)), ("doctor",)]
    commands += [("ps", "--watch", str(job.pid)), ("gdb", "--init"), ("redact", GRAPH), *statuses]
    reader, writer = os.pipe()
    os.close(reader)
    for command in commands:
        ended = subprocess.run(
            [lab.tool, *command],
            stdout=writer,
            stderr=subprocess.PIPE,
            cwd=lab.folder,
            env={"LD_LIBRARY_PATH": lab.driver_folder, "TMPDIR": lab.folder},
            preexec_fn=lambda: signal.signal(signal.SIGPIPE, disposition),
            timeout=PATIENCE,
        )
        assert (ended.returncode, ended.stderr) == (statuses.get(command, 0), b""), command
    os.close(writer)


@pytest.mark.parametrize("command", ["--help", f"show {GRAPH}", "doctor"], ids=["help", "show", "doctor"])
def test_full_disk_is_an_error(lab, command):
    job = lab.command("sh", "-c", f"exec {lab.tool} {command} >/dev/full")
    assert (job.status(), "No space left" in job.stderr) == (1, True)


def test_compilers_place_keeps_its_offset(lab):
    text = lab.cuhang("show", STORED / "jit").stdout
    table = text[text.index("  sampled") :].split("\n\n")[0]
    assert re.search(r"libnvidia-ptxjitcompiler\.so[\d.]+\+0x[\da-f]+$", table)
    assert too_wide(table) == []
