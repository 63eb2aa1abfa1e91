"""Run as `python benches`. That puts this folder on the path, and not the source tree above it."""

import sys
from importlib import import_module

import options
import report
import results
import run
from results import Table
from suites import Suite


def run_and_print(suite: Suite, seconds: float) -> Table:
    table, missing = Table(suite.name, suite.title, suite.mean, suite.worst), set()
    width = max(len(case.label) for case in suite.cases) + 1
    print(report.heading(suite.title, suite.contestants, width), flush=True)
    for done, row in enumerate(run.rows(suite, seconds, missing), 1):
        if row:
            table.rows.append(row)
            progress = f"{done}/{len(suite.cases)}"
            print(report.line(progress, row, suite.contestants, width), flush=True)
    if missing:
        print(f"This machine lacks {', '.join(sorted(missing))}.")
    if skipped := len(suite.cases) - len(table.rows):
        print(f"Skipped {skipped} of {len(suite.cases)} cases, which had nothing to compare.")
    if table.rows:
        print(report.closing(table))
    return table


def main() -> None:
    chosen = options.parse()
    chart = chosen.chart and import_module("chart")  # Without matplotlib, fail before the wait.
    suites = options.selected(chosen)
    if not suites:
        sys.exit("No case passes those filters. The suite `grid` builds its cases from them.")

    machine, tables = results.describe_machine(), []
    print(machine)
    for suite in suites:
        table = run_and_print(suite, chosen.seconds)
        tables += [table] if table.rows else []
        if chosen.json:  # after each suite, so that an interrupted run keeps what it has
            results.save(chosen.json, machine, tables)

    if len(tables) > 1:
        print("", *map(report.closing, tables), sep="\n")
    if tables and chosen.markdown:
        chosen.markdown.write_text(report.markdown(machine, tables))
    if tables and chart:
        chart.draw(chosen.chart, tables)
    if wrong := [f"{row.label}: {row.wrong}" for t in tables for row in t.rows if row.wrong]:
        sys.exit("\n".join(["These results differ from fastact's:", *wrong]))


if __name__ == "__main__":
    main()
