"""Write the results of `python benches --json` into the performance page and benches/results.md."""

import argparse
import re
from pathlib import Path

import overview
import report
import results
from suites import SUITES

ROOT = Path(__file__).resolve().parent.parent
INTRODUCTION = """\
<!-- benches/page.py writes this page. -->

# Every benchmark, against its target

A ratio is the fastest rival's time over fastact's. Times are nanoseconds per element, or per call
below 1,000 elements. [The README here](README.md) says what limits each suite, and
[the manual](../docs/performance.md#method) gives the method.

"""


def fill(root: Path, files: list[Path]) -> None:
    machines, runs = zip(*map(results.load, files), strict=True)
    if len(set(machines)) > 1:
        raise SystemExit("These results come from different machines or versions.")
    latest = {table.name: table for run in runs for table in run}
    if others := latest.keys() - SUITES.keys():
        raise SystemExit(f"The page takes whole, named suites, not {', '.join(sorted(others))}.")
    if missing := {"sizes", "sizes-avx2", "variants"} - latest.keys():
        raise SystemExit(f"The page needs the suites {', '.join(sorted(missing))}.")
    tables = {name: latest[name] for name in SUITES if name in latest}

    page = root / "docs" / "performance.md"
    text = page.read_text(encoding="utf-8")
    parts = {
        "machine": f"Measured on {machines[0]}.\n",
        "table": overview.by_function(tables),
        "losing rows": overview.losing_rows(tables),
    }
    if "survey" in tables:
        parts["survey"] = overview.survey(tables["survey"])
    for name, part in parts.items():
        place = rf"(?s)(<!-- benches/page.py writes the {name} -->\n).*?(<!-- to here -->)"
        text = re.sub(
            place, lambda found, part=part: f"{found[1]}\n{part}\n{found[2]}", text, count=1
        )
    page.write_text(text, encoding="utf-8")
    overview.draw(page.with_suffix(".png"), tables)
    everything = INTRODUCTION + report.markdown(machines[0], [*tables.values()])
    (root / "benches" / "results.md").write_text(everything, encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="the last that holds a suite wins")
    fill(ROOT, parser.parse_args().files)
