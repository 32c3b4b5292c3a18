"""A stuck launch of a graph shows its replay, where the graph comes from, and what it holds."""

import pytest
from dumps import line_of


def stuck_graph(job):
    dump = job.reported_dump()
    (stream,) = (stream for stream in dump["streams"] if stream["finished"] < stream["queued"])
    (head,) = (operation for operation in stream["operations"] if operation["sequence"] == stream["finished"] + 1)
    (graph,) = dump["graphs"]
    assert head["replay"]["graph"] == graph["id"]
    return dump, head["replay"]["number"], graph


@pytest.mark.parametrize("scenario", ["captured", "destroyed", "crowded"])
def test_replay_capture_and_kernels_are_shown(lab, scenario):
    job = lab.watched("graphs", scenario)
    _, replay, graph = stuck_graph(job)
    assert (replay, graph["replays"], graph["captured"]) == (2, 3, True)
    assert [node["name"] for node in graph["nodes"]] == ["before"] * 40 + ["rendezvous"]
    assert graph["nodes"][-1]["launch"]["grid"] == [4, 2, 1]
    place = f"graphs.cpp:{line_of('graphs.cpp', 'cuStreamBeginCapture(')}"
    job.assert_says(f"replay 2 of graph 1, which was captured at {place}", "41 nodes: before x40, rendezvous")


def test_nodes_past_the_limit_are_counted(lab):
    _, _, graph = stuck_graph(lab.watched("graphs", "huge"))
    assert (len(graph["nodes"]), graph["unlisted_nodes"]) == (8192, 9001 - 8192)


def test_nodes_are_as_they_were_when_the_stuck_replay_was_launched(lab):
    job = lab.watched("graphs", "edited")
    dump, replay, graph = stuck_graph(job)
    assert (replay, graph["captured"]) == (2, False)
    assert [(node["name"], node["depth"], node["updated"], node["disabled"]) for node in graph["nodes"]] == [
        ("first", 0, False, False),
        ("endless", 0, True, False),
        ("skipped", 0, False, True),
        ("child graph", 0, True, False),
        ("inner", 1, True, False),
    ]
    job.assert_says(f"instantiated at graphs.cpp:{line_of('graphs.cpp', 'cuGraphInstantiate')}", "endless (updated)")
    assert "  inner (updated)  grid 8x1x1" in lab.cuhang("show", "-v", dump.path).stdout


@pytest.mark.parametrize("scenario", ["updated", "recaptured", "recaptured_and_edited"])
def test_update_of_a_whole_graph_is_followed(lab, scenario):
    _, _, graph = stuck_graph(lab.watched("graphs", scenario))
    assert [(node["name"], node["updated"]) for node in graph["nodes"]] == [("endless", True)]
