"""Small versions of the runs in tests/stress."""

import subprocess
import sys

from dumps import ROOT
from jobs import Lab

sys.path.append(str(ROOT / "tests/stress"))

import random_programs


def run(lab: Lab, script: str, *arguments: object) -> str:
    command = [sys.executable, ROOT / "tests/stress" / script, "--build", lab.library.parent, *map(str, arguments)]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 0, result.stdout
    return result.stdout


def test_random_programs_end_as_planted(lab):
    assert {random_programs.generate(seed).hang for seed in range(80)} == {None, *random_programs.HANGS}
    assert "40 quiet" in run(lab, "random_programs.py", 0, 79, "--jobs", 10)


def test_memory_stays_flat_under_many_threads(lab):
    assert "no dump" in run(lab, "soak.py", "--calls", 500_000, "--timeout", 20)


def test_threads_that_race_in_every_way_finish(lab):
    """It is here for the sanitizers, which the two above do not use."""
    programs = [random_programs.generate(seed) for seed in range(0, 60, 2)]
    racing = [program for program in programs if len(program.threads) > 2][:4]
    stress = lab.programs.parent / "stress"
    jobs = [lab.watched(stress / "scripted", *each.arguments, CUHANG_TIMEOUT=20) for each in racing]
    soak = lab.watched(stress / "soak", 20, 40_000, CUHANG_TIMEOUT=20)
    for job in jobs:
        job.assert_undisturbed("done\n")
    assert (soak.status(), soak.stderr) == (0, "")
