"""Puts a sanitized library and command in the place of the plain ones, for scripts/sanitize."""

import re
import subprocess
from functools import cache
from pathlib import Path

import pytest
from jobs import Job, Lab

REPORT = re.compile(r"Sanitizer|: runtime error: ")


@cache
def runtime_of(library: Path) -> str:
    return re.search(
        r"(?:libclang_rt\.asan|libtsan)\S* => (\S+)", subprocess.check_output(["ldd", library], text=True)
    )[1]


class SanitizedLab(Lab):
    """The programs are not instrumented, so the sanitizer's runtime is preloaded ahead of the library."""

    def __init__(self, build: Path, folder: Path, library: Path):
        super().__init__(build, folder)
        self.library = library
        self.tool = library.parents[2] / "cuhang"

    def command(self, *argv: object, **variables: object) -> Job:
        preload = f"{runtime_of(self.library)}:{self.library}"
        if variables.get("LD_PRELOAD") == self.library:
            variables["LD_PRELOAD"] = preload
        if argv[0] != self.tool:  # The programs and the fake driver leave what they have allocated to the exit.
            variables |= {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "report_thread_leaks=0:atexit_sleep_ms=0"}
        # A job's launcher gets its ranks' variables as JSON.
        words = (str(word).replace(f'"LD_PRELOAD": "{self.library}"', f'"LD_PRELOAD": "{preload}"') for word in argv)
        return super().command(*words, **variables)

    def assert_no_reports(self) -> None:
        """A collector shares its program's stderr, so this finds a report that nobody's status would show."""
        for job in self.jobs:
            if REPORT.search(said := (job.folder / "stderr").read_text(errors="replace")):
                pytest.fail(said, pytrace=False)
