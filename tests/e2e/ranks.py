"""Starts the ranks of a distributed job on the fake NCCL."""

import json
import sys
from pathlib import Path

from dumps import Dump
from jobs import Job, Lab

# Starts the ranks and outlives them, as a launcher does.
LAUNCHER = """
import json, os, subprocess, sys
ranks = [subprocess.Popen(sys.argv[2:], env=os.environ | own) for own in json.loads(sys.argv[1])]
print("statuses", *[rank.wait() for rank in ranks], flush=True)
"""


def torchrun(rank, size, local_size=None):
    return {
        "RANK": str(rank),
        "WORLD_SIZE": str(size),
        "LOCAL_WORLD_SIZE": str(local_size or size),
        "MASTER_ADDR": "127.0.0.1",
        "TORCHELASTIC_RUN_ID": "none",
    }


class Run:
    """The ranks of one run, which share their launcher's output and a CUHANG_DIR."""

    def __init__(self, lab: Lab, scenario: str, size: int = 3, variables=torchrun, ranks=None, meeting=None, **more):
        self.lab = lab
        self.dumps = lab.folder / "dumps"
        self.meeting = meeting or lab.folder / f"meeting{len(lab.jobs)}"
        shared = {"LD_PRELOAD": str(lab.library), "MASTER_PORT": str(lab.folder)}
        own = [shared | {"TEST_RANK": str(rank)} | variables(rank, size) for rank in ranks or range(size)]
        program = [lab.programs / "../fake_nccl/rank", scenario, self.meeting, size, "TEST_RANK"]
        settings = {"CUHANG_TIMEOUT": "1500ms", "CUHANG_DIR": self.dumps} | more
        self.job: Job = lab.command(sys.executable, "-c", LAUNCHER, json.dumps(own), *program, **settings)

    def reports(self) -> list[str]:
        return [line for line in self.job.stderr.splitlines() if line.startswith("cuhang:")]

    def verdict(self) -> dict:
        self.job.until(self.reports, "report")
        self.job.records()
        shown = self.lab.cuhang("show", "--json", self.dumps)
        assert shown.stderr == ""
        return json.loads(shown.stdout)["verdict"]

    def assert_blames(self, kind: str, ranks: list[int]) -> None:
        verdict = self.verdict()
        assert (verdict["kind"], verdict["state"], verdict["ranks"]) == (kind, "stuck", ranks), self.job.stderr
        assert len(self.reports()) == 1, self.job.stderr

    def files(self, stall: int = 1) -> list[Path]:
        return sorted(self.dumps.glob(f"job-*/stall{stall}/*.json"))

    def dump_of(self, rank: int, stall: int = 1) -> Dump:
        (path,) = (path for path in self.files(stall) if path.name.startswith(f"rank{rank}-"))
        return Dump(path)

    def release(self, turn: int) -> None:
        Path(f"{self.meeting}.go{turn}").touch()

    def pids(self) -> list[int]:
        return [int(pid) for pid in Path(f"/proc/{self.job.pid}/task/{self.job.pid}/children").read_text().split()]
