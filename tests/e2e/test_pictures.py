"""The files of `cuhang show --html` and `--trace`. tests/browser opens them."""

import itertools
import json
import shutil
from collections import defaultdict
from datetime import datetime

import pytest
from dumps import ROOT
from inside import unpack

STORED = ROOT / "tests/e2e/stored"
(GRAPH,) = STORED.glob("graph/*.json")
OPTIONS = pytest.mark.parametrize("option", ["--html", "--trace"])


class Trace:
    """Checks what Perfetto needs: a track's slices do not overlap, and a flow runs forwards between two slices."""

    def __init__(self, lab, path):
        shown = lab.cuhang("show", "--trace", "-", path)
        assert (shown.status(), shown.stderr) == (0, "")
        self.events = json.loads(shown.stdout)["traceEvents"]
        self.tracks = defaultdict(list)
        for event in self.of("X"):
            begin = round(event["ts"] * 1000)
            self.tracks[event["tid"]].append((begin, begin + round(event["dur"] * 1000), event["name"]))
        for slices in self.tracks.values():
            edges = [edge for begin, end, _ in sorted(slices) for edge in (begin, end)]
            assert all(0 <= one <= later for one, later in itertools.pairwise(edges))
        pairs = list(zip(self.of("s"), self.of("f"), strict=True))
        assert all(start["id"] == finish["id"] and start["ts"] < finish["ts"] for start, finish in pairs)
        self.flows = {(self.enclosing(start), start["name"], self.enclosing(finish)) for start, finish in pairs}
        self.processes = {each["args"]["name"]: each["pid"] for each in self.of("M") if each["name"] == "process_name"}

    def of(self, phase):
        return [event for event in self.events if event["ph"] == phase]

    def enclosing(self, event):
        (name,) = (name for begin, end, name in self.tracks[event["tid"]] if begin < event["ts"] * 1000 < end)
        return name


def test_flows_lead_from_launches_and_along_waits(lab):
    flows = Trace(lab, lab.watched("cross_stream").reported_dump().path).flows
    waits = {(start, finish) for start, kind, finish in flows if kind == "waits for"}
    (event_wait,) = (finish for start, finish in waits if start == "in cuStreamSynchronize")
    (culprit,) = (finish for start, finish in waits if start == event_wait)
    assert ("cuStreamWaitEvent" in event_wait, culprit.startswith("STUCK ")) == (True, True)
    assert ("cuLaunchKernel", "queues", culprit.removeprefix("STUCK ")) in flows


@pytest.mark.parametrize("program", ["queue_full", "polling_host"])
def test_trace_has_every_operation(lab, program):
    dump = lab.watched(program).reported_dump()
    trace = Trace(lab, dump.path)
    listed = sum(len(stream["operations"]) for stream in dump["streams"])
    assert sum(event["cat"] == "operation" for event in trace.of("X")) == listed
    assert any(kind == "waits for" for _, kind, _ in trace.flows)


def test_ranks_share_one_clock(lab):
    trace = Trace(lab, STORED / "mismatch")
    skews = []
    for dump in (json.loads(path.read_text()) for path in (STORED / "mismatch").iterdir()):
        (pid,) = (pid for name, pid in trace.processes.items() if name.startswith(f"rank {dump['job']['rank']}:"))
        end = max(
            event["ts"] + event["dur"] for event in trace.of("X") if (event["pid"], event["cat"]) == (pid, "verdict")
        )
        began = datetime.fromisoformat(dump["process"]["record_began"].rstrip("Z")).timestamp()
        skews.append(began + dump["taken_at"] - end / 1e6)
    assert max(skews) - min(skews) < 0.002


def test_trace_of_a_large_job_keeps_the_culprit(lab):
    dump = json.loads((ROOT / "tests/unit/dumps/schema1_endless_loop.json").read_text())
    (lab.folder / "large").mkdir()
    for rank in range(70):
        place = {"id": "run", "launcher": "slurm", "rank": rank, "size": 70, "restart": 0, "stall": 1}
        dead = {"process": dump["process"] | {"state": "ended"}, "streams": [], "threads": []} if rank == 68 else {}
        (lab.folder / f"large/{rank}.json").write_text(json.dumps(dump | {"job": place} | dead))
    job, culprit, *others = Trace(lab, lab.folder / "large").processes
    assert (job, culprit.split(":")[0], len(others)) == ("job run: 64 of 70 processes", "rank 68", 63)
    shutil.rmtree(lab.folder / "large")


@pytest.mark.parametrize("time", [-1e300, 0, 1e300])
def test_absurd_times(lab, time):
    def with_time(members):
        return {name: time if name.endswith("_at") else value for name, value in members.items()}

    path = lab.folder / "absurd"
    path.write_text(json.dumps(json.loads(GRAPH.read_text(), object_hook=with_time)))
    assert len(Trace(lab, path).of("X")) > 10


@OPTIONS
def test_file_is_private_and_the_same_as_on_stdout(lab, option):
    shown = lab.cuhang("show", option, "out", GRAPH)
    assert (shown.status(), shown.stderr, shown.stdout.startswith("Wrote out. ")) == (0, "", True)
    assert (shown.folder / "out").stat().st_mode & 0o777 == 0o600
    assert (shown.folder / "out").read_text() == lab.cuhang("show", option, "-", GRAPH).stdout


@OPTIONS
def test_neither_a_link_nor_the_dump_is_written_over(lab, option):
    dump = shutil.copy(GRAPH, lab.folder)
    (lab.folder / "other").write_text("mine")
    (lab.folder / "link").symlink_to("other")
    for target, cause in ((lab.folder / "link", "it is a link"), (dump, "what was to be shown"), ("no/out", "No such")):
        shown = lab.cuhang("show", option, target, dump)
        assert (shown.status(), cause in shown.stderr) == (1, True), shown.stderr
    assert ((lab.folder / "other").read_text(), (lab.folder / GRAPH.name).read_text()) == ("mine", GRAPH.read_text())


@OPTIONS
def test_forgotten_file_name_costs_no_dump_or_core(lab, option):
    unpack(lab, "barrier")
    ranks = sorted(shutil.copytree(STORED / "mismatch", lab.folder / "job").iterdir())
    for target in (ranks[0], lab.folder / "barrier.nvcudmp"):
        before = target.read_bytes()
        shown = lab.cuhang("show", option, target, *ranks[1:])
        assert (shown.status(), "file to write first" in " ".join(shown.stderr.split())) == (1, True), shown.stderr
        assert target.read_bytes() == before
    shutil.rmtree(lab.folder / "job")


def test_folder_with_a_damaged_dump_is_not_called_empty(lab):
    (lab.folder / "job").mkdir()
    (lab.folder / "job/cut.json").write_text(GRAPH.read_text()[:100])
    shown = lab.cuhang("show", "--html", "out", lab.folder / "job")
    assert (shown.status(), "folder that can be read" in shown.stderr, "cut.json" in shown.stderr) == (1, True, True)
    shutil.rmtree(lab.folder / "job")


@OPTIONS
def test_earlier_picture_is_replaced(lab, option):
    assert [lab.cuhang("show", option, lab.folder / "out", GRAPH).status() for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("name", "is_quoted"),
    [("kernel.cu", True), ("linked.cu", True), ("notes", False), ("notes\0.cu", False), ("disguised.cu", False)],
)
def test_page_quotes_only_source_files(lab, name, is_quoted):
    unpack(lab, "barrier")
    for file, link in (("kernel.cu", "linked.cu"), ("notes", "disguised.cu")):
        (lab.folder / file).write_text("known\nthe next line\n")
        (lab.folder / link).symlink_to(file)
    dump = json.loads(lab.cuhang("show", "--json", lab.folder / "barrier.nvcudmp").stdout)
    for frame in dump["code"]["frames"]:
        frame.update(file=f"{lab.folder}/{name}", line=1, source="known")
    (lab.folder / "edited").write_text(json.dumps(dump))
    shown = lab.cuhang("show", "--html", "-", lab.folder / "edited")
    assert (shown.status(), "the next line" in shown.stdout) == (0, is_quoted)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--html", "out", "--json", GRAPH], 2, "excludes"),
        (["--html", "", GRAPH], 2, "a file's name"),
        (["--html", "out", "--trace", "out", GRAPH], 2, "a file each"),
        (["--html", "out", "--trace", "./out", GRAPH], 1, "a file each"),
        (["--html", "-v", GRAPH], 2, "a file's name"),
        (["--html", "out", STORED / "graph", STORED / "jit"], 1, "hold several"),
        (["--trace", "out", "../barrier.nvcudmp"], 1, "holds no times"),
    ],
)
def test_refusals_write_nothing(lab, arguments, status, cause):
    unpack(lab, "barrier")
    shown = lab.cuhang("show", *arguments)
    assert (shown.status(), cause in shown.stderr, (shown.folder / "out").exists()) == (status, True, False)
