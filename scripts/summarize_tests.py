"""Reads meson's testlog.json, shows the output of what failed, and counts the test cases.

meson counts a whole GoogleTest or pytest run as one test, so the counts come from those runners' closing lines.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

GTEST_TOTAL = re.compile(r"^\[ +(PASSED|FAILED|SKIPPED) +\] (\d+) tests?\b", re.M)
PYTEST_TOTALS = re.compile(r"^[= ]*(\d+ \w+(?:, \d+ \w+)*) in [\d.]+s", re.M)
PYTEST_OUTCOMES = {"passed": "passed", "failed": "failed", "error": "failed", "errors": "failed", "skipped": "skipped"}
MESON_OUTCOMES = {"OK": "passed", "EXPECTEDFAIL": "passed", "SKIP": "skipped"}
SKIP_NOTICE = re.compile(r"^(?:SKIPPED \[\d+\] .*|\[  SKIPPED \] \S+\.\S+)$", re.M)


def count_cases(output: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    if pytest_totals := PYTEST_TOTALS.findall(output):
        for number, word in re.findall(r"(\d+) (\w+)", pytest_totals[-1]):
            if word in PYTEST_OUTCOMES:
                counts[PYTEST_OUTCOMES[word]] += int(number)
    else:
        counts.update({word.lower(): int(number) for word, number in GTEST_TOTAL.findall(output)})
    return counts


def summarize(name: str, result: str, output: str) -> Counter[str]:
    outcome = MESON_OUTCOMES.get(result, "failed")
    counts = count_cases(output)
    if outcome == "failed":
        print(f"\n{name}: {result}\n{output}")
    else:
        for notice in SKIP_NOTICE.findall(output):
            print(notice)
    # A program that is no runner is one case, and so is a runner's own crash or timeout.
    if not counts.total() or (outcome == "failed" and not counts["failed"]):
        counts[outcome] += 1
    return counts


def main() -> int:
    total: Counter[str] = Counter()
    for line in Path(sys.argv[1]).read_text().splitlines():
        test = json.loads(line)
        total += summarize(test["name"], test["result"], test.get("stdout", "") + test.get("stderr", ""))
    print(", ".join(f"{total[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped")))
    return 1 if total["failed"] or not total["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
