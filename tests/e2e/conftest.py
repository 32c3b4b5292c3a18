import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("dumps", "jobs", "twins")

from dumps import ROOT  # noqa: E402
from jobs import Lab  # noqa: E402
from sanitized import REPORT, SanitizedLab  # noqa: E402


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--build", type=Path, default=ROOT / "build", help="meson's build folder")
    parser.addoption("--sanitized", type=Path, help="a library of tests/sanitized, to test with its command")


def assert_redaction_keeps_verdicts(lab: Lab) -> None:
    """Of every dump that a test has left. Some tests damage theirs, so other complaints do not count."""
    if next(lab.folder.rglob("*.json"), None):
        command = [lab.tool, "redact", lab.folder, "-o", lab.folder / "redacted-at-the-end"]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        assert result.returncode in (0, 1)
        assert not REPORT.search(result.stderr), result.stderr
        assert "rests on something private" not in result.stderr


@pytest.fixture
def lab(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Lab]:
    build, sanitized = request.config.getoption("--build").resolve(), request.config.getoption("--sanitized")
    lab = SanitizedLab(build, tmp_path, sanitized.resolve()) if sanitized else Lab(build, tmp_path)
    yield lab
    for job in lab.jobs:
        job.end()
    if sanitized:
        lab.assert_no_reports()
    assert_redaction_keeps_verdicts(lab)
