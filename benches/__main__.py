"""Run as `python benches`. That puts this folder on the path, and not the source tree above it."""

import sys
from importlib import import_module

import options
import report
import results
from run import run


def main() -> None:
    chosen = options.parse()
    suites = options.selected(chosen)
    if not suites:
        sys.exit("No case passes those filters. The suite `grid` builds its cases from them.")

    machine, tables, wrong = results.describe_machine(), [], []
    print(machine)
    for suite in suites:
        table = run(suite, chosen.seconds)
        tables += [table] if table.rows else []
        wrong += table.wrong
        if chosen.json:  # after each suite, so that an interrupted run keeps what it has
            results.save(chosen.json, machine, tables)

    if len(tables) > 1:
        print("", *map(report.closing, tables), sep="\n")
    if tables and chosen.markdown:
        chosen.markdown.write_text(report.markdown(machine, tables))
    if tables and chosen.chart:
        import_module("chart").draw(chosen.chart, tables)
    if wrong:
        sys.exit(
            "\n".join(["These results differ from fastact's, so they were not timed:", *wrong])
        )


if __name__ == "__main__":
    main()
