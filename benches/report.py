"""Results as text: lines for the terminal, and Markdown for the performance page."""

from collections.abc import Iterable, Sequence

from results import Row, Table

PER_CALL_BELOW = 1000  # elements: smaller calls are mostly overhead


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


def closing(table: Table) -> str:
    return (
        f"{table.name}: {table.verdict}. Geometric mean {table.mean:.2f}x"
        f"{_target(table.target_mean)}, worst {table.worst.ratio:.2f}x"
        f"{_target(table.target_worst)} on {table.worst.label}"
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
                f"{table.worst.ratio:.2f}{_target(table.target_worst)}",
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
    short = f", the first {len(table.losing)} short of the target" * bool(table.losing)
    summary = f"<summary>{table.name}: {len(rows)} rows{short}</summary>"
    return f"<details>{summary}\n\n{_rows(table, rows)}\n</details>\n"


def markdown(machine: str, tables: list[Table]) -> str:
    """Each suite against its targets, and then every row, those that fall short first."""
    return "\n".join([f"Measured on {machine}.\n", _summary(tables), *map(_details, tables)])
