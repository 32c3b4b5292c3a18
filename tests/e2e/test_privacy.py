"""Records and dumps are their owner's alone, and neither a link nor a record can send cuhang elsewhere."""

import json
import mmap
import os
import random
import shutil
import stat
from pathlib import Path

import pytest
from dumps import Dump
from jobs import family, records_of, whole_dump_in
from rooms import ALICE, AS_A_RANK, BOB, Room


def overwrite(record: Path, old: bytes, new: bytes) -> None:
    with record.open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        at = memory.find(old)
        assert at >= 0 and len(new) <= len(old)
        while at >= 0:
            memory[at : at + len(old)] = new.ljust(len(old), b"\0")
            at = memory.find(old, at + 1)


def test_records_and_dumps_are_their_owners_alone(lab):
    room, dumps = Room(lab), lab.folder / "dumps"
    unmasked = ["-c", 'umask 0; exec "$0"', room.programs / "hardship"]
    job = room.watched(Path("/bin/sh"), *unmasked, CUHANG_DIR=dumps, user=ALICE)
    dump = job.reported_dump()
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (*room.records(), dump.path, dump.path.parent)]
    assert modes == [0o600, 0o600, 0o700]
    for has_ended in (False, True):
        if has_ended:
            job.process.kill()
            job.status()
        for command in (["dump", job.pid], ["ps", job.pid], ["show", dumps], ["show", dump.path], ["show"]):
            attempt = room.cuhang(*command, user=BOB, CUHANG_DIR=dumps)
            assert (attempt.status(), attempt.stdout) == (1, ""), command
    assert len(room.records()) == 1


# What Bob has put where Alice's dumps would go. She could write to /tmp/target.
PLANTED = {
    "dump_folder": "ln -s /tmp/target /tmp/open/dumps",
    "above_it": "rmdir /tmp/open; ln -s /tmp/target /tmp/open",
    "job_link": "mkdir -m 777 /tmp/open/dumps; ln -s /tmp/target /tmp/open/dumps/job-77.0",
    "job_folder": "mkdir -m 777 /tmp/open/dumps; mkdir -m 777 /tmp/open/dumps/job-77.0",
}


@pytest.mark.parametrize("plant", PLANTED)
def test_planted_link_or_folder(lab, plant):
    room = Room(lab)
    room.shell(f"mkdir -m 777 /tmp/target /tmp/open; {PLANTED[plant]}", user=BOB)
    job = room.watched("hardship", user=ALICE, CUHANG_DIR="/tmp/open/dumps", **AS_A_RANK)
    whole_dump_in(job, lab.folder / f"cuhang-dumps-{ALICE}")
    assert list(room.path("/tmp/target").iterdir()) == []
    written = room.command("find", "/tmp/open", "-uid", ALICE)
    assert (written.status(), written.stdout) == (0, "")


@pytest.mark.parametrize("plant", ["ln -s /tmp/target", "mkdir -m 777"], ids=["link", "folder"])
def test_planted_temporary_folder(lab, plant):
    room, planted = Room(lab), lab.folder / f"cuhang-dumps-{ALICE}"
    room.shell(f"mkdir -m 777 /tmp/target; {plant} {planted}", user=BOB)
    job = room.watched("hardship", user=ALICE, CUHANG_DIR=None)
    whole_dump_in(job, room.path(f"/tmp/cuhang-dumps-{ALICE}"))
    assert list(room.path("/tmp/target").iterdir()) == []
    assert planted.is_symlink() or list(planted.iterdir()) == []
    room.shell(f"echo {{}} >{planted}/newer.json", user=BOB)
    shown = room.cuhang("show", user=ALICE)
    assert ("culprit" in shown.stdout, shown.stderr) == (True, "")


def test_output_is_not_written_through_a_planted_link(lab):
    room = Room(lab)
    room.shell("mkdir /tmp/target; echo precious >/tmp/target/file; ln -s /tmp/target /tmp/own")
    room.shell("ln -s /tmp/target/file /tmp/file; ln -s /tmp/target /tmp/folder", user=BOB)
    job = room.watched("hardship", CUHANG_TIMEOUT=0)
    job.await_line("waiting")
    for output in ("/tmp/file", "/tmp/folder/file"):
        request = room.cuhang("dump", "-o", output, job.pid)
        assert (request.status(), "link" in request.stderr) == (1, True)
    assert [path.read_text() for path in room.path("/tmp/target").iterdir()] == ["precious\n"]
    assert room.cuhang("dump", "-o", "/tmp/own/new.json", job.pid).status() == 0


def test_links_in_shared_memory(lab):
    """Neither the sweep nor root's commands open what a link with a record's name leads to."""
    room = Room(lab)
    job = room.watched("hardship", user=ALICE, CUHANG_TIMEOUT=0)
    job.await_line("waiting")
    (record,) = room.records()
    room.shell("mkfifo -m 600 /tmp/watched")
    room.shell(
        f"cd /dev/shm; rm {record.name}; ln -s /tmp/watched {record.name}; ln -s /tmp/watched cuhang-1-abcdef", ALICE
    )
    # Its open returns as soon as anything opens the other end.
    witness = room.command("sh", "-c", "echo ready; exec 3</tmp/watched; echo opened")
    witness.await_line("ready")
    room.watched("hardship", CUHANG_TIMEOUT=0).await_line("waiting")
    assert str(job.pid) in room.cuhang("ps").stdout
    assert room.requested_dump(job).find("culprit")
    room.cuhang("show")
    assert witness.stdout == "ready\n"


@pytest.mark.parametrize("has_ended", [False, True], ids=["living", "ended"])
def test_root_does_nothing_on_behalf_of_another_users_record(lab, has_ended):
    """The record names a command to run, a folder to write in, and a source file that only root can read."""
    room = Room(lab)
    room.shell("mkdir -m 700 /tmp/roots; yes secret | head -100 >/tmp/roots/notes")
    script = lab.folder / "launches_from_here.py"
    script.write_text((Path(__file__).parents[1] / "programs/ctypes_launch.py").read_text())
    settings = {"CUHANG_TIMEOUT": 0, "CUHANG_DIR": "/tmp/roots/dumps", "CUHANG_ON_DUMP": "touch /tmp/roots/ran"}
    job = room.watched(Path("/usr/bin/python3"), script, "CDLL", user=ALICE, **settings)
    job.until(lambda: "cuCtxSynchronize" in room.cuhang("dump", job.pid).stdout, "wait")
    os.utime(room.path("/tmp/roots/notes"), (0, 0))
    overwrite(*room.records(), bytes(script), b"/" * (len(bytes(script)) - 15) + b"tmp/roots/notes")
    if has_ended:
        job.process.kill()
        job.status()
    outputs = [room.cuhang(*command).stdout for command in (["ps"], ["show"], ["dump", "--json", job.pid])]
    assert "tmp/roots/notes" in outputs[-1]
    assert "secret" not in "".join(outputs)
    assert [path.name for path in room.path("/tmp/roots").iterdir()] == ["notes"]


def test_settings_that_the_program_has_scribbled_on_are_not_obeyed(lab):
    hook, elsewhere = "touch hook-as-it-was-set #", lab.folder / "dumpz"
    job = lab.watched("hardship", "late_launch", CUHANG_ON_DUMP=hook, CUHANG_DIR=lab.folder / "dumps")
    job.await_line("ready")
    overwrite(*job.records(), hook.encode(), b"touch scribbled-hook #")
    overwrite(*job.records(), bytes(job.dump_folder), bytes(elsewhere))
    job.go_on()
    job.reported_dump()
    job.until((job.folder / "hook-as-it-was-set").exists, "hook")
    assert not elsewhere.exists()


@pytest.mark.parametrize("seed", range(3))
def test_scribbled_record(lab, seed):
    """Of a process that is stuck: every page gets noise, and the header is noise from end to end."""
    job = lab.watched("hardship", CUHANG_TIMEOUT="300ms")
    job.reported_dump()
    noise = random.Random(seed)
    with next(iter(job.records())).open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[16:1024] = noise.randbytes(1008)
        for at in noise.sample(range(16, len(memory) - 8), 20_000):
            memory[at : at + 8] = noise.choice([noise.randbytes(8), b"\xff" * 8, bytes(8)])
    for command in (["dump", "--json", "-o", lab.folder / "asked.json", job.pid], ["ps", "--json", job.pid]):
        result = lab.cuhang(*command)
        assert result.status() == 0, result.stderr
        json.loads(result.stdout)
    dump = Dump(lab.folder / "asked.json")
    assert dump.frame_of_main()
    assert job.process.poll() is None


def tracers_named(job) -> list[int]:
    return [int(word) for word in job.stdout.split() if word.lstrip("-").isdigit()]


def with_own_tracer(lab, *wrapper: object):
    """The program has named process 1 as its tracer, and prints each name that cuhang gives the kernel."""
    job = lab.watched(*wrapper, lab.programs / "corners", "own_tracer", SHOW_TRACER=1, CUHANG_TIMEOUT=0)
    pid = job.until(lambda: [pid for pid in family(job.pid) if records_of(pid)], "record")[0]
    job.until(lambda: "slow" in lab.cuhang("dump", "-v", pid).stdout, "launch")
    return job, pid


def test_permission_to_trace_lasts_for_the_visit_only(lab):
    job, pid = with_own_tracer(lab)
    request = lab.cuhang("dump", pid)
    job.until(lambda: tracers_named(job)[-2:] == [request.pid, 1], "withdrawal")


def test_visitor_from_another_pid_namespace_names_no_tracer(lab):
    """Its pid would mean another process there."""
    room = Room(lab)
    job, pid = with_own_tracer(room, Path(shutil.which("unshare")), "--pid", "--fork", "--mount-proc")
    assert room.cuhang("dump", pid).status() == 0
    assert tracers_named(job) == []


def test_scribbled_record_lets_no_tracer_in(lab):
    """To prctl, -1 means anyone."""
    job, _ = with_own_tracer(lab)
    with next(iter(job.records())).open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[16:256] = b"\xff" * 240
        job.until(lambda: memory[16:20] != b"\xff" * 4, "watchdog's next look")
    assert lab.cuhang("dump", job.pid).status() == 0
    assert -1 not in tracers_named(job)
