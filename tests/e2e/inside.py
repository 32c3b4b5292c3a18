"""Programs and recordings for the tests that look inside the GPU."""

import lzma
import sys

from dumps import ROOT

INSIDE = ROOT / "tests/inside"
PIPELINE = ("_Z8pipelinePi", 4, 128)


def unpack(lab, name):
    core = lab.folder / f"{name}.nvcudmp"
    core.write_bytes(lzma.decompress((INSIDE / f"recordings/{core.name}.xz").read_bytes()))
    return core


def says(job, *phrases):
    text = " ".join((job.stdout + job.stderr).split())
    return all(phrase in text for phrase in phrases)


def subject(lab, *arguments, **variables):
    return lab.watched("../inside/subject", *arguments, **variables)


def armed(lab, recording, *arguments, **variables):
    return subject(lab, *arguments, CUHANG_GPU_DUMP="core", FAKE_CUDA_CORE=unpack(lab, recording), **variables)


def stand_in(lab, recording):
    """Returns a PATH with cuda-gdb on it."""
    program = lab.folder / "bin/cuda-gdb"
    program.parent.mkdir()
    replay = f"{sys.executable} {INSIDE}/replay.py {INSIDE}/recordings/{recording} {lab.folder}/commands"
    program.write_text(f'#!/bin/sh\nexec {replay} "$@"\n')
    program.chmod(0o755)
    return program.parent


def stuck_subject(lab, *arguments):
    job = subject(lab, "spin", *arguments)
    job.reported_dump()
    return job


def assert_ends_well(job):
    job.go_on()
    assert (job.status(), job.stdout) == (0, "launched\nfinished\n")
