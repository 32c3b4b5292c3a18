#!/usr/bin/env python3
"""What `cuhang show --html` and `--trace` cost beside the text report, and the page in Chromium. No GPU.

The small dump is real. The large one is made up to fill the record, and the job is that of job_time.py.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from job_time import THREADS, made_up_dump, write_dumps

TESTS = Path(__file__).parents[1]
sys.path.append(str(TESTS / "browser"))

from chromium import Chromium  # noqa: E402


def write_large_dump(path: Path) -> None:
    """320 threads, and 4,096 operations in 1,024 streams."""
    dump = made_up_dump(is_late=False)
    main, stream = dump["threads"][0], dump["streams"][0]
    dump["threads"] = [main | {"id": main["id"] + i, "stack": i % THREADS} for i in range(320)]
    dump["communicators"] = []
    dump["streams"] = []
    for number in range(1024):
        own = {"thread": main["id"] + number % 320}
        operations = [operation | own for operation in stream["operations"][6:10]]
        dump["streams"].append(
            stream | {"id": number + 1, "kind": "non_blocking", "queued": 10, "operations": operations}
        )
    path.write_text(json.dumps(dump))


def cpu_seconds(command: list[str]) -> float:
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status != 0:
        raise SystemExit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime


def load_seconds(browser: Chromium, page: Path) -> float:
    """The CPU time of the page's own thread, until it has been drawn."""
    browser.open("about:blank")
    browser.call("Performance.enable", timeDomain="threadTicks")
    browser.open(page.as_uri())
    metrics = browser.call("Performance.getMetrics")["metrics"]
    browser.call("Performance.disable")
    if browser.complaints() or not browser.texts("h1"):
        raise SystemExit(f"the page did not load: {browser.complaints()}")
    return float(next(each["value"] for each in metrics if each["name"] == "TaskDuration"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cuhang", help="the command to time")
    parser.add_argument("--ranks", type=int, default=10240)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the pages and traces here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "job").mkdir()
        write_dumps(folder / "job", options.ranks, options.ranks * 2 // 3)
        write_large_dump(folder / "large.json")
        inputs = {"small": TESTS / "e2e/stored/graph", "large": folder / "large.json", "job": folder / "job"}
        browser = Chromium(folder / "profile")
        for name, source in inputs.items():
            show = [options.cuhang, "show", str(source)]
            print(f"{name}: text {cpu_seconds(show):.2f} s of CPU", flush=True)
            for kind in ("html", "trace"):
                output = (options.keep or folder).absolute() / f"{name}.{kind}"
                seconds = cpu_seconds([*show, f"--{kind}", str(output)])
                load = f", loads in {load_seconds(browser, output):.2f} s" if kind == "html" else ""
                print(f"  {kind:6}{seconds:5.2f} s of CPU, {output.stat().st_size // 1000} KB{load}", flush=True)
        browser.close()


if __name__ == "__main__":
    main()
