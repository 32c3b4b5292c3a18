"""`cuhang show` on the dumps of a job. A real dump of a stuck kernel is made into those of several ranks."""

import json
import os
import pty
import select
import subprocess

import pytest


@pytest.fixture
def write(lab):
    job = lab.watched("stuck_kernel")
    dump = job.last_dump()

    def write_rank(name, rank, *, size=3, stall=1, run="run", dead=False):
        place = {"id": run, "launcher": "slurm", "rank": rank, "size": size, "restart": 0, "stall": stall}
        process = dump["process"] | {"host": f"node{rank}", "state": "ended" if dead else "running"}
        path = lab.folder / "gathered" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        idle = {"streams": [], "threads": []} if dead else {}
        path.write_text(json.dumps(dump | {"job": place, "process": process} | idle))
        return path

    return write_rank


def shown(lab, *paths):
    command = lab.cuhang("show", "--json", *(paths or [lab.folder / "gathered"]))
    assert command.status() == 0, command.stderr
    return json.loads(command.stdout)


def test_a_folder_or_its_files_give_one_verdict(lab, write):
    files = [write(f"host{rank}/dump.json", rank, dead=rank == 1) for rank in range(3)]
    verdict = shown(lab)["verdict"]
    assert (verdict["kind"], verdict["culprit"], verdict["ranks"]) == ("rank_missing", "rank 1", [1])
    assert shown(lab, *files)["verdict"] == shown(lab, *(file.parent for file in files))["verdict"] == verdict
    assert shown(lab, files[0])["verdict"]["kind"] == "kernel_stuck"
    text = lab.cuhang("show", lab.folder / "gathered").stdout
    assert text.index("== rank 1 ") < text.index("== ranks 0, 2,")


def test_stalls_and_runs_are_told_apart_by_the_dumps_themselves(lab, write):
    for rank in range(3):
        os.utime(write(f"other{rank}.json", rank, run="other", stall=9, dead=rank == 0), (1, 1))
        os.utime(write(f"second{rank}.json", rank, stall=2, dead=rank == 2), (2, 2))
        write(f"first{rank}.json", rank, dead=rank == 1)
    job = shown(lab)
    assert (job["verdict"]["culprit"], job["job"]["id"], job["job"]["stall"], job["processes"]) == (
        "rank 2",
        "run",
        2,
        3,
    )


def test_damaged_and_absent_dumps_are_named(lab, write):
    files = [write(f"{rank}.json", rank, size=5, dead=rank == 1) for rank in range(4)]
    files[3].write_text(files[3].read_text()[:-100])
    job = shown(lab)
    assert (job["verdict"]["culprit"], job["absent"]) == ("rank 1", [3, 4])
    assert f"{files[3]}: the dump is truncated" in job["gaps"][1]


def test_job_of_one_is_shown_as_a_process(lab, write):
    write("only.json", 0, size=1)
    assert shown(lab)["format"] == "cuhang-dump"


def test_progress_bar_is_drawn_only_on_a_terminal(lab, write):
    first = write("0.json", 0)
    for number in range(1, 200):
        first.with_name(f"{number}.json").hardlink_to(first)
    assert lab.cuhang("show", first.parent).stderr == ""
    reader, terminal = pty.openpty()
    for kind in ("dumb", "xterm"):
        command = [lab.tool, "show", first.parent]
        subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, env={"TERM": kind}, check=True)
        assert select.select([reader], [], [], 0 if kind == "dumb" else 30)[0] == ([] if kind == "dumb" else [reader])
    drawn = os.read(reader, 1 << 16)
    os.close(terminal)
    os.close(reader)
    assert drawn.startswith(b"\rreading dumps [")
    assert b" of 200" in drawn


def test_redacted_job_keeps_its_verdict_and_its_newest_stall(lab, write):
    for rank in range(3):
        os.utime(write(f"old{rank}.json", rank, run="other", dead=rank == 0), (1, 1))
        write(f"node{rank}/dump.json", rank, run="hush", dead=rank == 1)
    request = lab.cuhang("redact", lab.folder / "gathered")
    assert (request.status(), request.stderr) == (0, "")
    copies = request.folder / "cuhang-redacted"
    job = shown(lab, copies)
    assert (job["verdict"]["kind"], job["verdict"]["culprit"], job["processes"]) == ("rank_missing", "rank 1", 3)
    dumps = [json.loads(path.read_text()) for path in copies.iterdir()]
    assert len({(dump["job"]["rank"], dump["process"]["host"]) for dump in dumps}) == 3
    assert [path for path in copies.iterdir() if "node" in path.name or "hush" in path.read_text()] == []
