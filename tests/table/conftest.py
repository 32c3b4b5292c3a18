"""Every test runs once for each toolkit.

TOOLKIT_HEADERS is the include folder of the toolkit that meson found. MORE_TOOLKIT_HEADERS names others, with colons
between them. Where a toolkit comes as several packages, commas join their folders, that of cuda.h first.
"""

import os
import sys
from pathlib import Path

import pytest
from toolkit import ROOT, Toolkit

sys.path.insert(0, str(ROOT / "scripts"))

NAMED = [os.environ.get("TOOLKIT_HEADERS", "/usr/local/cuda/include"), os.environ.get("MORE_TOOLKIT_HEADERS", "")]


@pytest.fixture(scope="session", params=[folders for folders in ":".join(NAMED).split(":") if folders])
def toolkit(request: pytest.FixtureRequest) -> Toolkit:
    return Toolkit([Path(folder) for folder in request.param.split(",")])
