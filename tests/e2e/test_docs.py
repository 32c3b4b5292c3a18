"""What the docs point to exists."""

import re

from dumps import ROOT


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [
        (page.parent / (path or page.name), anchor)
        for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text())
    ]
    assert links
    assert [(to, anchor) for to, anchor in links if not to.exists() or (anchor and anchor not in anchors_of(to))] == []


def test_each_promise_names_tests_that_exist():
    named = re.findall(r"`(\w+\.py)?::(\w+)`", (ROOT / "docs/promises.md").read_text())
    assert named
    source = ""
    for file, test in named:
        source = next(ROOT.glob(f"tests/*/{file}")).read_text() if file else source
        assert f"def {test}(" in source
