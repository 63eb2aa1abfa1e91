"""What a user wants of a run: how fast each daily function is at each size, and where it loses."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from case import K, M
from chart import BLUE, GREY, ORANGE
from report import markdown_table
from results import Row, Table
from suites import EVERYDAY

# The other rivals are yardsticks, such as a copy, that nobody could call instead.
LIBRARIES = {
    "torch": "PyTorch",
    "eager": "PyTorch",
    "onnxruntime": "ONNX Runtime",
    "jax": "JAX",
    "numpy": "NumPy",
    "scipy": "SciPy",
    "scipy.special": "SciPy",
    "xnnpack": "XNNPACK",
    "vectorize": "Numba",
    "its-own": "its own library",
}


def _size(elements: int) -> str:
    return next(
        f"{elements // n}{unit}" for n, unit in [(M, "M"), (K, "K"), (1, "")] if elements >= n
    )


def _rows(table: Table, name: str, dtype: str = "float32") -> list[Row]:
    return [row for row in table.rows if row.label.startswith(f"{name} {dtype} ")]


def _ratios(rows: list[Row]) -> list[str]:
    return [f"{row.ratio:.1f}" if row.ratio >= 1 else f"**{row.ratio:.2f}**" for row in rows]


def by_function(tables: dict[str, Table]) -> str:
    sizes, avx2, others = tables["sizes"], tables["sizes-avx2"], tables["variants"]

    def cells(name: str) -> list[str]:
        (usual,) = (row for row in _rows(sizes, name) if row.elements == 64 * K)
        variants = (
            [row for row in _rows(avx2, name) if row.elements == usual.elements],
            _rows(others, name, "float64"),
            _rows(others, f"{name}_backward"),
        )
        return [
            f"`{name}`",
            f"{usual.nanoseconds['fastact'] / 1000:.1f} µs",
            *_ratios(_rows(sizes, name)),
            *("".join(_ratios(rows)) for rows in variants),
        ]

    header = ["Function", "Time for 64K", *(_size(r.elements) for r in _rows(sizes, EVERYDAY[0]))]
    return markdown_table(
        [*header, "64K, AVX2", "64K, float64", "64K, backward"], map(cells, EVERYDAY)
    )


def survey(table: Table) -> str:
    figures = f"{table.mean:.1f}", f"{table.fifth_percentile:.2f}", f"{table.worst.ratio:.2f}"
    losses = sum(round(row.ratio, 2) < 1 for row in table.rows)
    summary = markdown_table(
        ["Calls", "Geometric mean", "Fifth percentile", "Worst", "Slower than another library"],
        [[f"{len(table.rows):,}", *figures, str(losses)]],
    )
    worst: dict[str, Row] = {}
    for row in sorted(table.rows, key=lambda row: row.ratio):
        worst.setdefault(row.label.split()[0], row)
    draws = markdown_table(
        ["Speed-up", "Against", "A function's worst draw"],
        [[f"{r.ratio:.2f}", LIBRARIES[r.rival], f"`{r.command}`"] for r in worst.values()][:8],
    )
    return f"{summary}\n{draws}"


def losing_rows(tables: dict[str, Table]) -> str:
    rows = [
        [table.title, row.label, f"{row.ratio:.2f}", LIBRARIES[row.rival]]
        for table in tables.values()
        for row in table.rows
        if round(row.ratio, 2) < 1 and row.rival in LIBRARIES and not row.command
    ]
    summary = (
        f"<summary>The {len(rows)} rows of the fixed suites on which another library won</summary>"
    )
    table = markdown_table(["Work", "Case", "Speed-up", "Against"], rows)
    return f"<details>{summary}\n\n{table}\n</details>\n"


def draw(path: Path, tables: dict[str, Table]) -> None:
    figure = Figure(figsize=(10, 3.9), layout="constrained")
    panels = figure.subplots(2, len(EVERYDAY) // 2, sharex=True, sharey=True).flat
    for axes, name in zip(panels, EVERYDAY, strict=True):
        for suite, label, colour in ("sizes", "AVX-512", BLUE), ("sizes-avx2", "AVX2", ORANGE):
            rows = _rows(tables[suite], name)
            counts = [row.elements for row in rows]
            axes.plot(counts, [row.ratio for row in rows], "o-", color=colour, label=label, ms=4)
        axes.axhline(1, color=GREY, linewidth=0.8)
        axes.set(xscale="log", yscale="log")
        axes.set_title(name, fontsize=10)
        axes.set_xticks(counts, map(_size, counts), fontsize=8)
        axes.set_yticks([1, 2, 4, 8, 16], ["1x", "2x", "4x", "8x", "16x"], fontsize=8)
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_minor_locator(NullLocator())
        axes.grid(axis="y", alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.supxlabel("float32 elements", fontsize=9)
    figure.supylabel("Speed-up over the fastest other library", fontsize=9)
    figure.savefig(path, dpi=110)
