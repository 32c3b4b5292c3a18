from collections.abc import Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("dumps", "jobs")

from dumps import ROOT  # noqa: E402
from jobs import Lab  # noqa: E402


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--build", type=Path, default=ROOT / "build", help="meson's build folder")


@pytest.fixture
def lab(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[Lab]:
    lab = Lab(request.config.getoption("--build").resolve(), tmp_path)
    yield lab
    for job in lab.jobs:
        job.end()
