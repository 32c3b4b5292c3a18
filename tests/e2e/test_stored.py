"""Every later release must read all that these dumps hold.

cuhang 0.3.0 made `step` on the fake driver, and 0.2.0 the others on an H200, of cases in tests/gpu.
"""

import json

import pytest
from dumps import ROOT, Dump

STORED = ROOT / "tests/e2e/stored"


def lost(stored, read, path=""):
    """The paths of what `read` lacks or has changed. A later release may add members."""
    if isinstance(stored, dict):
        return [each for key in stored for each in lost(stored[key], (read or {}).get(key), f"{path}.{key}")]
    if isinstance(stored, list) and isinstance(read, list) and len(stored) == len(read):
        return [
            each
            for index, pair in enumerate(zip(stored, read, strict=True))
            for each in lost(*pair, f"{path}[{index}]")
        ]
    return [] if stored == read else [path]


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.json")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_evidence_is_read_whole(lab, path):
    evidence = {key: value for key, value in Dump(path).items() if key != "verdict"}
    assert lost(evidence, json.loads(lab.cuhang("show", "--json", path).stdout)) == []


@pytest.mark.parametrize(
    ("folder", "kind", "culprit"),
    [
        ("mismatch", "collective_mismatch", "rank 2"),
        ("graph", "kernel_stuck", "rendezvous"),
        ("jit", "compiling", "cuLibraryLoadData"),
        ("step", "kernel_stuck", "never_ends"),
    ],
)
def test_verdict_stays(lab, folder, kind, culprit):
    verdict = json.loads(lab.cuhang("show", "--json", STORED / folder).stdout)["verdict"]
    assert (verdict["kind"], verdict["culprit"]) == (kind, culprit)
