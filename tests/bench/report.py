"""The table and its JSON form."""

import json
from pathlib import Path

from modes import BARE, CUPTI, Mode
from results import Results
from rows import Row

LEGEND = """\
Each figure is the median of the fastest process; (~N) is how far above it the slowest process's median lay.
Columns after `bare` show what is added. With several threads, time is wall time over all threads' launches.
A ratio is cuhang's addition over CUPTI's, then over bare. `?` marks a margin that is smaller than the noise."""


def decimals(value: float) -> int:
    return 3 if abs(value) < 100 else 1


def cell(results: Results, row: Row, mode: Mode) -> str:
    measured = results.rows.get(row.name, {})
    if mode.name not in measured:
        return "failed" if mode.runs_with(row.peers) else "-"
    series = measured[mode.name]
    digits = decimals(series.value)
    if mode.name == BARE or BARE not in measured:
        return f"{series.value:.{digits}f} (~{series.spread:.{digits}f})"
    return f"{results.added(row.name, mode.name):+.{digits}f} (~{series.spread:.{digits}f})"


def assessment(results: Results, row: Row, mode: Mode) -> str:
    measured = results.rows.get(row.name, {})
    if BARE not in measured or mode.name not in measured:
        return "-"
    added, bare = results.added(row.name, mode.name), results.value(row.name, BARE)
    by_cupti = results.added(row.name, CUPTI) if CUPTI in measured else 0
    of_cupti = f"{added / by_cupti:.2f}x" if by_cupti > 0.001 else "-"
    of_bare = f"{added / bare:+.1%}" if bare > 0 and row.timed else "-"
    return f"{of_cupti:>6} {of_bare:>7} {row.target.judge(results, row.name, mode.name) if row.target else ''}"


def show(rows: list[Row], modes: list[Mode], results: Results) -> None:
    modes = [mode for mode in modes if any(mode.runs_with(row.peers) for row in rows)]
    watched = [mode for mode in modes if mode.is_cuhang]
    table = [["row", "unit", *(mode.name for mode in modes), "target", *(f"{mode.name} ratios" for mode in watched)]]
    for row in rows:
        figures = [cell(results, row, mode) for mode in modes]
        verdicts = [assessment(results, row, mode) for mode in watched]
        table.append([row.name, row.unit, *figures, row.target.text if row.target else "-", *verdicts])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    print()
    for line in table:
        print("  ".join(text.ljust(width) for text, width in zip(line, widths, strict=True)).rstrip())


def save(path: Path, hardware: str, rows: list[Row], modes: list[Mode], results: Results) -> None:
    document = {"hardware": hardware, "modes": {mode.name: mode.settings for mode in modes}, "rows": {}}
    for name, measured in results.rows.items():
        figures = {
            mode: {"value": series.value, "spread": series.spread, "samples": list(series.generations.values())}
            for mode, series in measured.items()
        }
        document["rows"][name] = {"modes": figures}
    for row in (row for row in rows if row.name in results.rows):
        entry = document["rows"][row.name]
        entry["unit"] = row.unit
        if row.target:
            entry["target"] = row.target.text
            entry["met"] = {
                mode.name: row.target.judge(results, row.name, mode.name) for mode in modes if mode.is_cuhang
            }
    document |= {"cupti_kernel_records": results.traced_kernels, "problems": results.problems}
    path.write_text(json.dumps(document, indent=1) + "\n")
