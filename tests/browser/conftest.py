import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from chromium import PROGRAM, Chromium

ROOT = Path(__file__).resolve().parents[2]


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--build", type=Path, default=ROOT / "build", help="meson's build folder")


def pytest_runtest_setup() -> None:
    if not PROGRAM:
        pytest.skip("there is no chromium here; scripts/setup --browser installs it")


@pytest.fixture(scope="session")
def browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Chromium]:
    chromium = Chromium(tmp_path_factory.mktemp("profile"))
    yield chromium
    chromium.close()


@pytest.fixture
def stored() -> Path:
    return ROOT / "tests/e2e/stored"


@pytest.fixture
def dump(stored: Path) -> dict:
    """A real one, with the warps of a graph's kernel."""
    return json.loads(next(stored.glob("graph/*.json")).read_text())


@pytest.fixture
def show(request: pytest.FixtureRequest, tmp_path: Path) -> Callable[..., Path]:
    """Runs `cuhang show` on a path or a dump, and returns the file that it wrote."""

    def run(option: str, source: Path | dict) -> Path:
        output = tmp_path / f"shown.{option.strip('-')}"
        if isinstance(source, dict):
            (tmp_path / "dump.json").write_text(json.dumps(source))
            source = tmp_path / "dump.json"
        subprocess.run([request.config.getoption("--build") / "cuhang", "show", option, output, source], check=True)
        return output

    return run
