"""One picture of a run: a strip of ratios for each suite, against its targets."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from results import Table

BLUE, ORANGE, GREY = "#2b6cb0", "#dd6b20", "#555555"


def draw(path: Path, tables: list[Table]) -> None:
    figure = Figure(figsize=(10, 1.4 + 0.36 * len(tables)), layout="constrained")
    axes = figure.subplots()
    jitter = np.random.default_rng(0)
    for level, table in enumerate(tables):
        ratios = np.array([row.ratio for row in table.rows])
        heights = level + jitter.uniform(-0.22, 0.22, len(ratios))
        short = np.array([row in table.losing for row in table.rows])
        for chosen, colour, label in (~short, BLUE, "row"), (short, ORANGE, "row that falls short"):
            axes.plot(ratios[chosen], heights[chosen], ".", color=colour, alpha=0.7, label=label)
        axes.plot(table.mean, level, "D", color="black", mfc="white", label="geometric mean")
        if table.target_mean:
            axes.plot(table.target_mean, level, "k|", markersize=18, label="target for the mean")

    axes.axvline(1, color=GREY, linewidth=0.8)
    axes.set_xscale("log")
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("The fastest rival's time over fastact's: further right is better")
    axes.set_yticks(range(len(tables)), [table.title for table in tables])
    axes.set_ylim(len(tables) - 0.5, -0.5)
    axes.grid(axis="x", alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    legend = dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
    figure.legend(legend.values(), legend.keys(), loc="outside upper right", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)
