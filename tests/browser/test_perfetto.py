"""`cuhang show --trace`, read by the trace processor inside Perfetto's own UI. PERFETTO_UI names its folder."""

import functools
import http.server
import json
import os
import threading
from collections import Counter

import pytest
from chromium import Chromium

pytestmark = pytest.mark.skipif("PERFETTO_UI" not in os.environ, reason="PERFETTO_UI names no build of Perfetto's UI")

LOAD = """(async (text) => {
  const until = async (ready) => { while (!ready()) await new Promise((done) => setTimeout(done, 100)); };
  await until(() => window.app);
  const before = app.trace;
  app.openTraceFromBuffer({ buffer: new TextEncoder().encode(text).buffer, title: "cuhang" });
  await until(() => app.trace && app.trace !== before && !app.isLoadingTrace);
})"""
QUERY = """(async (sql) => {
  const result = await app.trace.engine.query(sql);
  const rows = [];
  for (const row = result.iter({}); row.valid(); row.next())
    rows.push(result.columns().map((name) => String(row.get(name))));
  return rows;
})"""
FLOWS = "select a.name as a, b.name as b from flow join slice a on a.id = slice_out join slice b on b.id = slice_in"


class Perfetto(Chromium):
    def load(self, path):
        self.evaluate(f"{LOAD}({json.dumps(path.read_text())})")

    def query(self, sql):
        return [tuple(row) for row in self.evaluate(f"{QUERY}({json.dumps(sql)})")]

    def assert_read_whole(self, path):
        self.load(path)
        phases = Counter(event["ph"] for event in json.loads(path.read_text())["traceEvents"])
        assert self.query("select name from stats where value > 0 and severity != 'info'") == []
        assert self.query("select count(*) as n from slice where depth = 0") == [(str(phases["X"]),)]
        assert len(self.query(FLOWS)) == phases["s"]


@pytest.fixture(scope="module")
def perfetto(tmp_path_factory):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=os.environ["PERFETTO_UI"])
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = Perfetto(tmp_path_factory.mktemp("profile"), server.server_port)
        browser.open(f"http://localhost:{server.server_port}/", width=1500)
        yield browser
        browser.close()
        server.shutdown()


def test_dump(perfetto, show, dump):
    perfetto.assert_read_whole(show("--trace", dump))
    assert {("cuGraphLaunch", "graph 1"), ("in cudaStreamSynchronize", "STUCK graph 1")} <= set(perfetto.query(FLOWS))


def test_job(perfetto, show, stored):
    perfetto.assert_read_whole(show("--trace", stored / "mismatch"))
    assert len(perfetto.query("select name from process where name like 'rank %'")) == 3
