"""The page of `cuhang show --html`, as Chromium shows it."""

import itertools
import json
import lzma
import os

import pytest

HOSTILE = "</script></title></pre><!--<img src=//x onerror=alert(1)>\"'`&lt;\\u0022${1}\u202e\u2028\x1b\x00\n"
AS_SHOWN = HOSTILE[:-5] + r"\xe2\x80\xae\xe2\x80\xa8\x1b\x00\x0a"


@pytest.fixture
def view(browser, show):
    """Every page must ask for nothing, break no rule of its policy, and not scroll sideways."""

    def open_page(source, **options):
        browser.open(show("--html", source).as_uri(), **options)
        return browser

    yield open_page
    assert browser.complaints() == []
    requests = [each["request"]["url"] for each in browser.seen("Network.requestWillBeSent")]
    assert [url for url in requests if not url.startswith("data:")] == [browser.evaluate("location.href")]
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")


def boxes(page, selector):
    nodes = f"[...document.querySelectorAll({json.dumps(selector)})]"
    return page.evaluate(f"{nodes}.map((node) => node.getBoundingClientRect().toJSON())")


def test_page_tells_the_verdict_the_chain_and_the_place(view, dump):
    page = view(dump)
    assert page.texts("h1") == ["graph_node (pid 5878) has been stuck for 3.0 s"]
    assert "rendezvous" in page.texts(".summary")[0]
    waiter, awaited = page.texts(".chain li")
    assert ("thread 5878" in waiter, "is at graph 1" in awaited) == (True, True)
    assert any(place.startswith("at graph_node.cu:") for place in page.texts(".place"))
    assert page.texts("button.mark.blamed")[-1] == "STUCK graph 1"
    assert page.evaluate("document.querySelectorAll('path.waits').length") > 0


def test_an_hour_of_stall_leaves_room_for_each_call_before_it(view, dump):
    dump["taken_at"] += 3600
    for stream in dump["streams"]:
        stream["checked_at"] += 3600
    page = view(dump)
    marks = boxes(page, "button.mark")
    calls = [box for box in marks if box["top"] == marks[0]["top"]]
    assert len(calls) > len(dump["threads"][0]["recent_calls"]) > 3
    assert all(one["width"] >= 5 and one["right"] <= later["left"] for one, later in itertools.pairwise(calls))
    assert calls[-1]["width"] == max(box["width"] for box in calls)


def test_timeline_works_by_keyboard(view, dump):
    page = view(dump)
    page.evaluate("document.querySelector('#timeline .tools button').focus()")
    page.press("Tab")
    assert "STUCK" in page.texts("#timeline .detail")[0]
    page.press("Home", "ArrowRight")
    assert "queued at" in page.texts("#timeline .detail")[0]


def test_search_looks_into_folded_frames(view, dump):
    page = view(dump)
    everything = page.texts("#stacks .card")
    assert not any("__libc_start_main" in card for card in everything)
    page.type("#stacks input", "__LIBC_start_main")
    assert 0 < len(page.texts("#stacks .card")) < len(everything)
    assert set(page.texts("#stacks mark")) == {"__libc_start_main"}
    page.type("#stacks input", "(.*[")
    assert page.texts("#stacks .card") == []


def point_warps_at(dump, path, source):
    (kernel,) = dump["inside"]["kernels"]
    kernel["groups"] = [kernel["groups"][0] | {"stack": len(dump["code"]["stacks"]), "warps": 7, "threads": 224}]
    dump["code"]["stacks"].append([len(dump["code"]["frames"])])
    dump["code"]["frames"].append({"language": "native", "file": str(path), "line": 2, "source": source})


@pytest.mark.parametrize(
    ("name", "recorded", "lines"), [("k.cu", "spin();", 3), ("k.cu", "edited();", 1), ("id_rsa", "spin();", 1)]
)
def test_only_unchanged_source_files_are_quoted(view, dump, tmp_path, name, recorded, lines):
    (tmp_path / name).write_bytes(b"before(\xff</script>);\r\n  spin();\r\nafter();\r\n")
    point_warps_at(dump, tmp_path / name, recorded)
    page = view(dump)
    rows = page.texts(".listing tr")
    assert len(rows) == lines
    assert lines == 1 or rows[0] == r"1before(\xff</script>);"
    assert page.texts(".listing .at .count") == ["7"]
    assert recorded in page.texts(".listing .at")[0]


def test_line_counts_its_own_warps_and_those_in_what_it_calls(view, dump):
    point_warps_at(dump, "/nowhere/k.cu", "while (lock()) {}")
    (kernel,) = dump["inside"]["kernels"]
    code = dump["code"]
    kernel["groups"].append(kernel["groups"][0] | {"stack": len(code["stacks"]), "warps": 114, "threads": 114})
    code["stacks"].append([len(code["frames"]), *code["stacks"][-1]])
    code["frames"].append({"language": "native", "file": "/nowhere/lock.h", "line": 9, "source": "return cas();"})
    assert view(dump).texts(".listing .at .count") == ["7 (114)", "114"]


def test_core_on_a_dark_phone(view, stored, tmp_path):
    core = tmp_path / os.fsdecode(b"\xff<b>.nvcudmp")
    core.write_bytes(lzma.decompress((stored / "../../inside/recordings/barrier.nvcudmp.xz").read_bytes()))
    page = view(core, width=360, scheme="dark")
    assert page.texts("h1")[0].startswith(r"\xff<b>.nvcudmp")
    assert list(zip(page.texts(".at .number"), page.texts(".at .count"), strict=True)) == [("11", "4"), ("13", "12")]
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 24, 29)"


def poisoned(value, key=""):
    if isinstance(value, dict):
        return {name: poisoned(each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [poisoned(each, key) for each in value]
    free_text = {"name", "symbol", "file", "source", "path", "value", "kernel", "host", "command", "launcher"}
    return HOSTILE if isinstance(value, str) and key in free_text else value


@pytest.mark.parametrize("folder", ["graph", "mismatch"])
def test_hostile_names_stay_text(view, stored, tmp_path, folder):
    (tmp_path / "dumps").mkdir()
    for path in (stored / folder).iterdir():
        (tmp_path / "dumps" / path.name).write_text(json.dumps(poisoned(json.loads(path.read_text()))))
    page = view(tmp_path / "dumps", width=360)
    page.evaluate("for (const each of document.querySelectorAll('details')) each.open = true")
    page.evaluate("for (const each of document.querySelectorAll('#timeline button')) each.focus(), each.click()")
    page.settle()
    assert page.evaluate("document.title").startswith(AS_SHOWN)
    for selector in ("h1", ".quote", ".names", "#stacks h3", "#stacks li"):
        assert any(AS_SHOWN in text for text in page.texts(selector)), selector
    assert page.evaluate("document.querySelectorAll('img, script').length") == 2
    assert not set(page.texts("main")[0]) & set("\u202e\u2028\x1b\x00")


def test_policy_would_stop_markup_and_requests(browser, show, dump):
    browser.open(show("--html", dump).as_uri())
    attempt = "try { document.body.innerHTML = '<b>'; 'done' } catch (error) { error.name }"
    assert browser.evaluate(attempt) == "TypeError"
    assert browser.evaluate("fetch('data:,x').then(() => 'done', (error) => error.name)") == "TypeError"


def test_without_scripts_the_page_is_the_text_report(browser, show, dump):
    browser.call("Emulation.setScriptExecutionDisabled", value=True)
    browser.open(show("--html", dump).as_uri(), settles=False)
    text = browser.evaluate("document.body.innerText")
    browser.call("Emulation.setScriptExecutionDisabled", value=False)
    assert text.startswith("cuhang: graph_node (pid 5878) has been stuck")


def test_job_marks_the_odd_rank_and_shows_any_group(view, stored):
    page = view(stored / "mismatch")
    assert page.texts(".grid text.culprit") == ["2", "✕"]
    assert page.texts(".example > h2")[0].startswith("rank 2,")
    page.evaluate("document.querySelector('.grid').focus()")
    page.press("Home", "Enter")
    assert page.texts(".example > h2")[0].startswith("ranks 0-1")


def test_ten_thousand_ranks_are_a_few_elements(view, stored, tmp_path):
    """Most of them left no dump, which keeps the test short."""
    (tmp_path / "dumps").mkdir()
    for path in (stored / "mismatch").iterdir():
        dump = json.loads(path.read_text())
        dump["job"]["size"] = 10_000
        (tmp_path / "dumps" / path.name).write_text(json.dumps(dump))
    page = view(tmp_path / "dumps")
    assert page.evaluate("document.querySelectorAll('.grid *').length") < 30
    assert sorted(set(page.texts(".grid text"))) == ["?", "✕"]
    page.type("#ranks input", "9999")
    assert page.texts("#ranks [role=status]") == ["rank 9999 left no dump"]
