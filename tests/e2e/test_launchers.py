"""Jobs on the fake driver under real launchers, each on a network of its own that has only a loopback."""

import json
import os
import shutil
import subprocess

import pytest
from dumps import ROOT, Dump

# When the first process of these namespaces is killed, all the others go with it.
APART = ["unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc"]
NETWORK = "hostname localhost && ip link set lo up"
SET_UP = ["sh", "-c", f'mount -t tmpfs none /dev/shm && {NETWORK} && "$@"', "sh"]


def needs(*programs):
    if missing := [
        name for name in (*programs, "ip") if not shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    ]:
        pytest.skip(f"{', '.join(missing)} is not installed: scripts/setup --launchers")
    if subprocess.run([*APART, "true"], capture_output=True).returncode != 0:
        pytest.skip("only root may make the namespaces that keep a launcher to itself")


def stalled_job(lab, launcher, variable):
    program = [lab.programs / "../fake_nccl/rank", "missing", lab.folder / "meeting", 3, variable]
    settings = {"CUHANG_TIMEOUT": 2, "PATH": f"{os.environ['PATH']}:/usr/sbin"}
    job = lab.command(*APART, *SET_UP, *launcher, *program, **settings)
    job.until(lambda: "cuhang:" in job.stderr, "report")
    verdict = json.loads(lab.cuhang("show", "--json", job.dump_folder).stdout)["verdict"]
    assert (verdict["kind"], verdict["ranks"], job.stderr.count("cuhang:")) == ("rank_missing", [1], 1), job.stderr
    jobs = [Dump(path)["job"] for path in sorted(job.dump_folder.glob("*/*/*.json"))]
    assert [(each["rank"], each["size"]) for each in jobs] == [(0, 3), (1, 3), (2, 3)]
    return jobs[0]


def test_mpirun(lab):
    needs("mpirun")
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 3, "-x", f"LD_PRELOAD={lab.library}"]
    assert stalled_job(lab, mpirun, "OMPI_COMM_WORLD_RANK")["launcher"] == "mpi"


def test_slurm(lab):
    needs("slurmctld", "slurmd", "srun", "munged")
    srun = [ROOT / "tests/e2e/one_node_slurm", "srun", "-n", 3, f"--export=ALL,LD_PRELOAD={lab.library}"]
    job = stalled_job(lab, srun, "SLURM_PROCID")
    assert (job["launcher"], job["id"]) == ("slurm", "1.0")
