import contextlib
import json
import os
import select
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

import pytest

STUCK = Path(__file__).parent / "programs/stuck.py"
NEW_PID_NAMESPACE = ("unshare", "--map-root-user", "--pid", "--fork", "--kill-child")


@dataclass
class Thread:
    holds_gil: bool
    waits_for_gil: bool
    note: str
    frames: list = field(default_factory=list)  # (language, file, function, line, source)

    @property
    def stack(self):
        return [[file, name, int(line)] for language, file, name, line, _ in self.frames if language == "python"]

    @property
    def functions(self):
        return [name.rsplit(".", 1)[-1] for _, name, _ in self.stack]


@dataclass
class Process:
    version: str
    note: str
    threads: dict = field(default_factory=dict)


def collect(pid, *options):
    output = subprocess.check_output([os.environ["READ_STACKS"], str(pid), *options], encoding="utf-8", timeout=60)
    rows = [line.split("\t", 4) for line in output.splitlines()]
    process = Process(*rows[0][1:])
    for row in rows[1:]:
        if row[0] == "thread":
            thread = process.threads[int(row[1])] = Thread(row[2] == "1", row[3] == "1", row[4])
        else:
            thread.frames.append(row)
    return process


def collect_until(pid, settled):
    """A program announces itself a moment before it blocks. Gives the last reading, settled or not."""
    deadline = time.monotonic() + 20
    while not settled(process := collect(pid)) and time.monotonic() < deadline:
        time.sleep(0.01)
    return process


@contextlib.contextmanager
def stuck(python, way, launcher=()):
    with subprocess.Popen([*launcher, python, "-BS", STUCK, way], stdout=subprocess.PIPE) as program:
        try:
            assert select.select([program.stdout], [], [], 20)[0], "the program never announced itself"
            yield program.pid, json.loads(program.stdout.readline())
        finally:
            program.kill()


def only_child(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def collect_parked(pid, view):
    expected = {thread["id"]: thread["stack"] for thread in view["threads"].values()}

    def stacks(process):
        return {id_: thread.stack for id_, thread in process.threads.items() if id_ in expected}

    process = collect_until(pid, lambda process: stacks(process) == expected and is_quiet(process))
    assert stacks(process) == expected
    assert is_quiet(process)
    return process


def is_quiet(process):
    return not any(thread.holds_gil or thread.waits_for_gil or thread.note for thread in process.threads.values())


def test_stacks_match_the_interpreters_own_view(python):
    with stuck(python, "shapes") as (pid, view):
        collect_parked(pid, view)
        process = collect(pid, "--native")
    assert (process.version.rstrip("t"), process.note) == (view["version"], "")

    frames = process.threads[view["threads"]["callback"]["id"]].frames
    places = [i for i, frame in enumerate(frames) if frame[0] == "python"]
    assert frames[places[0]][4] == "note_place(name), never.acquire()"
    assert places[2] - places[1] > 2, "sorted's native frames belong between the two lambdas"
    assert places[-1] < len(frames) - 2, "the thread's native start belongs outside all Python frames"


def test_forked_child(python):
    with stuck(python, "forked") as (pid, view):
        collect_parked(only_child(pid), view)


def test_pid_namespace(python):
    if subprocess.run([*NEW_PID_NAMESPACE, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("cannot make a pid namespace")
    with stuck(python, "shapes", NEW_PID_NAMESPACE) as (pid, view):
        assert 1 in collect_parked(only_child(pid), view).threads


def test_gil_holder_and_waiters(python, monkeypatch):
    monkeypatch.setenv("PYTHON_GIL", "1")

    def waiters(process):
        return {id_ for id_, thread in process.threads.items() if thread.waits_for_gil}

    with stuck(python, "gil_held") as (pid, view):
        ids = {name: thread["id"] for name, thread in view["threads"].items()}
        process = collect_until(pid, lambda process: len(waiters(process) - {ids["holder"], ids["bystander"]}) == 2)
    assert [id_ for id_, thread in process.threads.items() if thread.holds_gil] == [ids["holder"]]
    (foreign,) = process.threads.keys() - ids.values()
    assert waiters(process) == {ids["waiter"], foreign}
    assert process.threads[ids["holder"]].functions == ["gil_held", "<module>"]
    assert process.threads[foreign].stack == []


def test_running_thread_never_gets_a_stack_that_it_did_not_have(python):
    source = STUCK.read_text(encoding="utf-8").splitlines()
    with stuck(python, "busy") as (pid, _):
        collect_until(pid, lambda process: "announce" not in process.threads[pid].functions)
        for _ in range(10):
            thread = collect(pid).threads[pid]
            assert thread.functions[-2:] == ["busy", "<module>"]
            for callee, (_, _, line) in zip(thread.functions[:-2], thread.stack[1:], strict=False):
                assert source[line - 1].strip() == f"{callee}()"


@pytest.mark.parametrize(("way", "note"), [("frame_cycle", "only the innermost"), ("wild_frame", "cut short")])
def test_damaged_stack(python, way, note):
    with stuck(python, way) as (pid, _):
        thread = collect_until(pid, lambda process: note in process.threads[pid].note).threads[pid]
    assert note in thread.note
    assert thread.functions[:2] == ["scribble_on_caller", way]


def test_damaged_list_of_threads(python):
    with stuck(python, "thread_cycle") as (pid, _):
        process = collect_until(pid, lambda process: process.note)
    assert "list of threads is damaged" in process.note
    assert process.threads[pid].functions[-2:] == ["thread_cycle", "<module>"]


def test_unsupported_interpreter_gets_a_note(unsupported_python):
    with stuck(unsupported_python, "idle") as (pid, _):
        process = collect(pid)
    assert process.note.endswith(("is a debug build", "is not CPython 3.9 to 3.14"))
    assert process.threads == {}


def test_process_without_python():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as program:
        assert collect(program.pid) == Process("", "")
