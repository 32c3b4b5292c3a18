"""What `cuhang run` reports by itself, and its job control."""

import os
import pty
import select
import shlex
import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from dumps import ROOT
from jobs import PATIENCE, await_end, records_of, state_of, wait_until

STALLS = [sys.executable, ROOT / "tests/programs/host_stalls.py"]


def start(lab, *command, options=("--timeout", "60")):
    return lab.command(lab.tool, "run", *options, "--", *command)


def start_stuck_kernel(lab, *options):
    """Under a shell, as a launcher would start it."""
    job = start(lab, "sh", "-c", '"$0" & echo $!; wait', lab.programs / "stuck_kernel", options=options)
    pid = int(job.until(lambda: job.stdout.partition("\n")[0], "pid"))
    records = job.until(lambda: records_of(pid), "record")
    job.records_seen |= records
    return job, pid, records


def test_the_pid_of_cuhang_run_stands_for_what_it_runs(lab):
    job, pid, _ = start_stuck_kernel(lab)
    assert lab.requested_dump(job)["process"]["pid"] == pid
    shell = Path(f"/proc/{pid}/stat").read_text().split()[3]
    assert f"Give cuhang dump {pid}." in " ".join(lab.cuhang("dump", shell).stdout.split())


def test_the_pid_of_a_run_of_several_processes_is_ambiguous(lab):
    job = start(lab, "sh", "-c", '"$0" & "$0" & wait', lab.programs / "stuck_kernel")
    job.until(lambda: len(job.records()) == 2, "two records")
    job.until(lambda: "name one of its processes" in lab.cuhang("dump", job.pid).stderr, "refusal")


@pytest.mark.parametrize(
    ("program", "reason"),
    [(["stuck_kernel"], "is still in cuCtxSynchronize"), (["api", "launch_for_ever"], "keeps finishing GPU work")],
)
def test_a_second_interrupt_says_why_the_program_goes_on(lab, program, reason):
    job = start(lab, "sh", "-c", 'trap "" INT; exec "$@"', "sh", lab.programs / program[0], *program[1:])
    job.until(job.records, "record")
    job.until(lambda: "All GPU work has finished" not in lab.requested_dump(job)["verdict"]["summary"], "work")
    job.until(lambda: os.kill(job.pid, signal.SIGINT) or "kill -9" in job.stderr, "reason")
    job.assert_says(reason)


def test_interrupt_before_the_first_cuda_call(lab):
    job = start(lab, *STALLS, "stale_lock_file")
    job.await_line("ready")
    time.sleep(1.2)  # A shorter wait is never a stall.
    job.process.send_signal(signal.SIGINT)
    assert job.status() == -signal.SIGINT
    dump = job.reported_dump()
    dump.assert_blames("host_stall", "stale_lock_file")
    assert dump["trigger"] == "interrupt"
    assert job.stderr.index(dump.path.name) < job.stderr.index("KeyboardInterrupt")
    assert "never reached" not in job.stderr


def test_interrupt_reports_a_descendant_once(lab):
    job = start(lab, "sh", "-c", '"$0"; exit', lab.programs / "stuck_kernel")
    job.until(job.records, "record")
    time.sleep(1.6)  # A shorter wait is never a stall.
    job.process.send_signal(signal.SIGINT)
    assert job.status() == -signal.SIGINT
    dump = job.reported_dump()
    dump.assert_blames("kernel_stuck", "count_down")
    assert (dump["process"]["state"], dump.frame_of_main()["symbol"]) == ("running", "main")
    assert job.stderr.count("cuhang: ") == 1
    assert not list(Path("/dev/shm").glob(f"cuhang-{dump['process']['pid']}-*"))


def test_interrupt_of_a_busy_program_is_silent(lab):
    job = start(lab, *STALLS, "moving", "cuda")
    job.await_line("ready")
    time.sleep(1.5)  # Until then a stuck program is let go in silence too.
    job.process.send_signal(signal.SIGINT)
    assert job.status() == -signal.SIGINT
    assert "cuhang: " not in job.stderr
    assert not job.dump_folder.exists()


def test_interrupt_just_after_the_start_is_silent(lab):
    began = time.monotonic()
    job = start(lab, "sh", "-c", "echo ready; exec sleep 600")
    job.await_line("ready")
    job.process.send_signal(signal.SIGINT)
    assert job.status() == -signal.SIGINT
    if time.monotonic() - began >= 1:
        pytest.skip("this machine is too busy to interrupt within a second")
    assert (job.stderr, job.dump_files()) == ("", [])


def test_abrupt_end_with_quick_work_queued_is_silent(lab):
    job = lab.cuhang("run", "--", *STALLS, "leave_abruptly", "cuda")
    assert (job.status(), job.stderr, job.dump_files()) == (0, "", [])


def test_bad_variable_is_named_though_no_driver_is_reached(lab):
    assert lab.cuhang("run", "--", "true", CUHANG_TIMOUT=1).stderr.count("CUHANG_TIMOUT") == 1


def test_bad_log_level_is_refused_before_the_program_starts(lab):
    job = lab.cuhang("run", "--log", "chatty", "--", "echo", "started")
    assert (job.status(), job.stdout) == (2, "")
    assert "chatty" in job.stderr


def test_idle_timeout_before_the_first_cuda_call(lab):
    dump = start(lab, *STALLS, "asleep", options=("--idle-timeout", "1")).reported_dump()
    dump.assert_blames("host_stall", "asleep")
    assert (dump["trigger"], dump["settings"]["idle_timeout"]) == ("stall", 1)


@pytest.mark.parametrize("has_driver", [True, False])
def test_program_that_never_reaches_a_driver(lab, has_driver):
    (lab.folder / "libcuda.so.1").write_text("hides a real driver")
    job = lab.cuhang("run", "--", "true", LD_LIBRARY_PATH=lab.driver_folder if has_driver else lab.folder)
    (line,) = job.stderr.splitlines()
    assert "true never reached a CUDA driver" in line
    assert ("--gpus all" in line) != has_driver


def test_killed_process_leaves_a_report_and_no_record(lab):
    job, pid, records = start_stuck_kernel(lab, "--timeout", "60")
    time.sleep(2)  # Its clock stands at the last sign of life.
    os.kill(pid, signal.SIGKILL)
    assert job.status() == 0
    job.reported_dump().assert_blames("kernel_stuck", "count_down")
    assert job.stderr.count("cuhang: ") == 1
    assert not any(record.exists() for record in records)


def test_interrupt_does_not_repeat_a_report(lab):
    job, pid, _ = start_stuck_kernel(lab, "--timeout", "300ms")
    job.reported_dump()
    job.process.send_signal(signal.SIGINT)
    assert job.status() == -signal.SIGINT
    assert job.stderr.count("cuhang: ") == 1
    os.kill(pid, signal.SIGKILL)  # A shell's background command ignores SIGINT.


def test_sigkill_ends_the_whole_group(lab):
    job = start(lab, "sh", "-c", "sleep 600 & echo $!; wait")
    sleeper = int(job.until(lambda: job.stdout.strip(), "pid"))
    os.killpg(job.pid, signal.SIGKILL)
    await_end(sleeper)


class Terminal:
    """An interactive bash on a pseudo-terminal."""

    def __init__(self, folder: Path):
        self.pid, self.master = pty.fork()
        if self.pid == 0:
            os.chdir(folder)
            environment = {"PS1": "prompt> ", "PATH": os.environ["PATH"], "TERM": "dumb", "HISTFILE": ""}
            os.execvpe("bash", ["bash", "--norc", "-i"], environment)
        self.unread = ""
        self.expect("prompt> ")

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def expect(self, text: str) -> str:
        """Returns what came before it."""
        while text not in self.unread:
            assert select.select([self.master], [], [], PATIENCE)[0], f"no {text!r} in {self.unread!r}"
            self.unread += os.read(self.master, 4096).decode()
        before, _, self.unread = self.unread.partition(text)
        return before

    def expect_status(self, status: int) -> None:
        self.expect("prompt> ")
        self.type("echo status=$?\n")
        self.expect(f"status={status}\r")


@pytest.fixture
def terminal(lab) -> Iterator[Terminal]:
    terminal = Terminal(lab.folder)
    yield terminal
    os.close(terminal.master)
    os.waitpid(terminal.pid, 0)


def command_line(lab, *command) -> str:
    return shlex.join(map(str, [lab.tool, "run", "--", *command])) + "\n"


def test_suspend_resume_and_interrupt_from_the_keyboard(lab, terminal):
    terminal.type(command_line(lab, "sh", "-c", 'echo "pid"=$$; exec "$@"', "sh", *STALLS, "asleep"))
    terminal.expect("pid=")
    pid = int(terminal.expect("ready"))
    terminal.type("\x1a")
    terminal.expect("Stopped")
    assert state_of(pid) == "T"
    terminal.type("fg\n")
    wait_until(lambda: state_of(pid) == "S", "resumption")
    time.sleep(1.2)  # A shorter wait is never a stall.
    terminal.type("\x03")
    assert "in asleep" in terminal.expect("KeyboardInterrupt")
    terminal.expect_status(128 + signal.SIGINT)


def test_command_reads_the_terminal_across_a_suspension(lab, terminal):
    terminal.type(command_line(lab, "sh", "-c", 'while read word; do echo "got:$word"; done; exit 5'))
    terminal.type("one\n")
    terminal.expect("got:one")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    terminal.type("fg\n")
    terminal.expect("exit 5")
    terminal.type("two\n")
    terminal.expect("got:two")
    terminal.type("\x04")
    terminal.expect_status(5)


def test_script_gets_the_terminal_back_from_an_interactive_shell(lab, terminal):
    inner = command_line(lab, "env", "PS1=inner$((1))> ", "bash", "--norc", "-i")
    (lab.folder / "script").write_text(inner + 'read word; echo "got:$word"; exit 6\n')
    terminal.type("sh script\n")
    terminal.expect("inner1> ")
    terminal.type("exit\n")
    terminal.expect("never reached")
    terminal.type("last\n")
    terminal.expect("got:last")
    terminal.expect_status(6)
