"""A mount namespace with a /tmp and a /dev/shm of its own, in which a test can fill disks and be other users."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest
from dumps import ROOT
from jobs import Job, Lab

ALICE, BOB = 4321, 4322
# Makes a process rank 0 of the job whose folder is job-77.0.
AS_A_RANK = {
    "SLURM_JOB_ID": 77,
    "SLURM_STEP_ID": 0,
    "SLURM_PROCID": 0,
    "SLURM_STEP_NUM_TASKS": 2,
    "SLURM_STEP_NUM_NODES": 1,
}

FURNISH = """
exec 3<"$1" 4<"$2" 5<"$3"
mount -t tmpfs -o size=8m tmpfs /tmp
mount -t tmpfs -o size=64m tmpfs /dev/shm
mkdir -p "$1" /tmp/build "$3"
mount --no-canonicalize --rbind /proc/self/fd/5 "$3"
mount --no-canonicalize --bind /proc/self/fd/3 "$1"
mount --no-canonicalize --bind /proc/self/fd/4 /tmp/build
echo ready
read -r _
"""


@cache
def can_make_rooms() -> bool:
    trial = ["unshare", "--mount", "mount", "-t", "tmpfs", "tmpfs", "/tmp"]
    has_tools = all(map(shutil.which, ["unshare", "nsenter", "setpriv"]))
    return has_tools and os.geteuid() == 0 and subprocess.run(trial, capture_output=True).returncode == 0


class Room(Lab):
    """A Lab whose commands run in the room, as root or as the `user` that is given with their variables."""

    def __init__(self, lab: Lab):
        if not can_make_rooms():
            pytest.skip("it needs root, the right to mount, and util-linux")
        super().__init__(Path("/tmp/build"), lab.folder)
        self.jobs = lab.jobs
        self.folder.chmod(0o1777)
        self.keeper = lab.command("unshare", "--mount", "sh", "-ec", FURNISH, "sh", lab.folder, lab.tool.parent, ROOT)
        self.keeper.await_line("ready")

    def command(self, *argv: object, user: object = None, **variables: object) -> Job:
        enter = ["nsenter", "--mount", "--target", self.keeper.pid, "env", "-C", self.folder / f"job{len(self.jobs)}"]
        if preload := variables.pop("LD_PRELOAD", None):
            enter.append(f"LD_PRELOAD={preload}")
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"] if user else []
        return super().command(*enter, *become, *argv, **variables)

    def shell(self, script: str, user: int | None = None) -> None:
        job = self.command("sh", "-ec", script, user=user)
        assert job.status() == 0, job.stderr

    def fill(self, folder: object) -> None:
        self.shell(f"! cat /dev/zero >{folder}/filling")

    def path(self, inside: object) -> Path:
        """By which the test reaches a file in the room."""
        return Path(f"/proc/{self.keeper.pid}/root{inside}")

    def records(self) -> list[Path]:
        return sorted(self.path("/dev/shm").glob("cuhang-[0-9]*"))
