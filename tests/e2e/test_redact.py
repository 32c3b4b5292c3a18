"""`cuhang redact`, and what no dump holds in the first place."""

import json
import os
import socket
import sys

from dumps import ROOT, Dump, names


def test_copy_keeps_the_verdict_and_the_drivers_frames_and_nothing_of_the_users(lab):
    job = lab.watched(sys.executable, ROOT / "tests/programs/ctypes_launch.py", "CDLL", CUDA_CACHE_PATH="/hush")
    original = job.reported_dump()
    request = lab.cuhang("redact", "--key", original.path)
    assert (request.status(), request.stderr) == (0, "")
    copy = Dump(request.folder / "cuhang-redacted.json")
    copy.assert_blames("kernel_stuck", copy["verdict"]["culprit"])
    assert [copy["verdict"]["culprit"], "attend"] in [line.split() for line in request.stdout.splitlines()]
    assert {"path": "libcuda.so.1"}.items() <= next(
        m for m in copy["code"]["modules"] if "libcuda" in m["path"]
    ).items()
    assert copy["driver"]["cuda_version"] == original["driver"]["cuda_version"]

    text = copy.path.read_text() + lab.cuhang("show", "-v", copy.path).stdout.split("\n  dump: ")[0]
    private = [
        "attend",
        "train",
        "ctypes_launch",
        "hush",
        "/home/",
        "/root/",
        str(ROOT),
        str(lab.folder),
        original["gpus"][0]["uuid"],
    ]
    assert [word for word in private if word in text] == []
    assert not names(json.dumps(copy["process"]), socket.gethostname())
    assert [frame for frame in copy["code"]["frames"] if "source" in frame] == []


def test_refusals(lab, tmp_path):
    path = lab.watched("stuck_kernel").reported_dump().path
    (tmp_path / "empty").mkdir()
    for arguments, words in (
        ([path, "-o", path], "would replace"),
        ([__file__], "not a cuhang dump"),
        (["absent.json"], "No such file"),
        ([tmp_path / "empty"], "there is no dump"),
        ([path.parent, "-o", lab.folder], "is not empty"),
    ):
        request = lab.cuhang("redact", *arguments)
        assert (request.status(), sorted(os.listdir(request.folder))) == (1, ["stderr", "stdout"])
        request.assert_says(words)


def test_no_dump_or_record_holds_an_unrelated_variable(lab):
    secrets = dict.fromkeys(("HF_TOKEN", "CUDA_HUSH", "NCCL_HUSH", "CUDA_VISIBLE_DEVICES_KEY", "SLURM_JWT"), "hush")
    watched, bare = lab.watched("stuck_kernel", **secrets), lab.bare("stuck_kernel", **secrets)
    dumps = [watched.reported_dump(), lab.requested_dump(watched), lab.requested_dump(bare)]
    for path in [*(dump.path for dump in dumps), *watched.records()]:
        content = path.read_bytes()
        assert [word for word in ["hush", *secrets] if word.encode() in content] == [], path
    assert [set(dump["settings"]["environment"]) for dump in dumps] == [{"LD_PRELOAD"}, {"LD_PRELOAD"}, set()]
