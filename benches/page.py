"""Fill in the performance page's results from JSON files that `python benches --json` wrote."""

import argparse
from pathlib import Path

import chart
import report
import results
from suites import SUITES

PAGE = Path(__file__).resolve().parent.parent / "docs" / "performance.md"
BEGIN, END = "<!-- benches/page.py writes from here -->\n", "<!-- to here -->\n"


def fill(page: Path, files: list[Path]) -> None:
    machines, runs = zip(*map(results.load, files), strict=True)
    if len(set(machines)) > 1:
        raise SystemExit("These results come from different machines or versions.")
    latest = {table.name: table for run in runs for table in run}
    if others := latest.keys() - SUITES.keys():
        raise SystemExit(f"The page takes whole, named suites, not {', '.join(sorted(others))}.")
    tables = [latest[name] for name in SUITES if name in latest]

    picture = page.with_suffix(".png")
    chart.draw(picture, tables)
    body = f"![Each suite's ratios]({picture.name})\n\n{report.markdown(machines[0], tables)}"
    before, rest = page.read_text(encoding="utf-8").split(BEGIN)
    page.write_text(f"{before}{BEGIN}\n{body}\n{END}{rest.split(END)[1]}", encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="the last that holds a suite wins")
    parser.add_argument("--page", type=Path, default=PAGE)
    arguments = parser.parse_args()
    fill(arguments.page, arguments.files)
