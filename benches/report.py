"""Results as text: lines for the terminal, and Markdown for the performance page."""

from collections.abc import Iterable, Sequence

from results import Row, Table

PER_CALL_BELOW = 1000  # elements: smaller calls are mostly overhead
WORST_SHOWN = 20  # draws


def _time(row: Row, contestant: str) -> str:
    """In nanoseconds: per element, or per call for a small one."""
    if contestant not in row.nanoseconds:
        return ""
    time = row.nanoseconds[contestant]
    if row.elements >= PER_CALL_BELOW:
        return f"{time / row.elements:.3f}"
    return f"{time:.0f} ns" if time < 1e6 else f"{time / 1e9:.2f} s"


def _target(ratio: float | None) -> str:
    return f" (target {round(ratio, 2):g})" if ratio else ""


def heading(title: str, contestants: Sequence[str], width: int) -> str:
    columns = "".join(f"{name:>12}" for name in contestants)
    return f"\n{title}\n{'ns per element, or per call':{width + 8}}{'ratio':>7}{columns}"


def line(progress: str, row: Row, contestants: Sequence[str], width: int) -> str:
    times = "".join(f"{_time(row, name):>12}" for name in contestants)
    return f"{progress:8}{row.label:{width}}{row.ratio:6.2f}x{times}".rstrip()


def _worst(table: Table) -> list[Row]:
    """Of the rows that were drawn at random: the lowest, for their targets."""
    drawn = (row for row in table.rows if row.command)
    return sorted(drawn, key=lambda row: row.ratio / row.target)[:WORST_SHOWN]


def worst_draws(table: Table) -> str:
    lines = [
        f"{r.ratio:5.2f}x (target {r.target:g}) {r.rival:12}{r.command}" for r in _worst(table)
    ]
    short = f"{len(table.losing)} of {len(table.rows)} draws miss their target"
    fifth = f"The fifth percentile is {table.fifth_percentile:.2f}x"
    return "\n".join(["\nThe worst draws:", *lines, f"{short}. {fifth}.", ""]) if lines else ""


def closing(table: Table) -> str:
    return (
        f"{table.name}: {table.verdict}. Geometric mean {table.mean:.2f}x"
        f"{_target(table.target_mean)}, worst {table.worst.ratio:.2f}x"
        f"{_target(table.target_worst and table.worst.target)} on {table.worst.label}"
    )


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _summary(tables: list[Table]) -> str:
    return markdown_table(
        ["Suite", "Work", "Rows", "Geometric mean", "Worst row", "Target"],
        (
            [
                f"`{table.name}`",
                table.title,
                str(len(table.rows)),
                f"{table.mean:.2f}{_target(table.target_mean)}",
                f"{table.worst.ratio:.2f}{_target(table.target_worst and table.worst.target)}",
                table.verdict,
            ]
            for table in tables
        ),
    )


def _rows(table: Table, rows: list[Row]) -> str:
    names = [name for name in table.contestants if any(name in row.nanoseconds for row in rows)]
    return markdown_table(
        ["Case", "Ratio", *names],
        ([row.label, f"{row.ratio:.2f}", *(_time(row, name) for name in names)] for row in rows),
    )


def _details(table: Table) -> str:
    rows = table.losing + [row for row in table.rows if row not in table.losing]
    if worst := _worst(table):  # The other draws are of no use once the seed is spent.
        cells = ([f"{r.ratio:.2f}", f"{r.target:g}", r.rival, f"`{r.command}`"] for r in worst)
        summary = (
            f"<summary>{table.name}: {len(rows)} draws, {len(table.losing)} short of the target,"
            f" fifth percentile {table.fifth_percentile:.2f}. The worst</summary>"
        )
        listing = markdown_table(["Ratio", "Target", "Against", "To repeat it"], cells)
        return f"<details>{summary}\n\n{listing}\n</details>\n"
    short = f", the first {len(table.losing)} short of the target" * bool(table.losing)
    summary = f"<summary>{table.name}: {len(rows)} rows{short}</summary>"
    return f"<details>{summary}\n\n{_rows(table, rows)}\n</details>\n"


def markdown(machine: str, tables: list[Table]) -> str:
    """Each suite against its targets, and then every row, those that fall short first."""
    return "\n".join([f"Measured on {machine}.\n", _summary(tables), *map(_details, tables)])
