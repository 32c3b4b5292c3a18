"""Runs one command without cuhang and with it, and compares all that the two let anyone see."""

from dataclasses import dataclass

from dumps import Dump
from jobs import Job, Lab


def outcome(job: Job) -> tuple[int, str, str]:
    return job.status(), job.stdout, job.stderr


def has_stacks(dump: Dump) -> bool:
    return any(thread.get("stack_method") for thread in dump["threads"])


@dataclass
class Twins:
    bare: Job
    watched: Job

    def go_on(self) -> None:
        self.bare.go_on()
        self.watched.go_on()

    def await_dump(self, condition=has_stacks) -> Dump:
        """Of the kernel that guest/work.cpp waits for."""
        self.bare.await_line("waiting")
        dump = self.watched.dump_where(condition, "dump")
        self.watched.records()  # The harness removes those that it has seen.
        dump.assert_blames("kernel_stuck", "await_gate")
        return dump

    def go_through_stall(self) -> Dump:
        dump = self.await_dump()
        self.go_on()
        return dump

    def assert_alike(self, stdout: str | None = None, status: int = 0) -> None:
        assert outcome(self.watched) == outcome(self.bare)
        assert self.bare.status() == status, self.bare.stderr
        assert stdout is None or self.bare.stdout == stdout


def start(lab: Lab, program: object, *arguments: object, before: object = "", after: object = "", **variables) -> Twins:
    """`before` and `after` are other preloads. cuhang's own messages are off, so that stderr can be compared."""
    folders = f"{lab.driver_folder}:{lab.programs / 'guest'}"
    variables = {"LD_LIBRARY_PATH": folders, "CUHANG_LOG": "off"} | variables
    path = lab.programs / "guest" / str(program)
    return Twins(
        lab.bare(path, *arguments, LD_PRELOAD=f"{before} {after}", **variables),
        lab.watched(path, *arguments, LD_PRELOAD=f"{before} {lab.library} {after}", **variables),
    )
