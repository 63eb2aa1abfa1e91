"""What a run found, and its JSON form."""

import json
import platform
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path
from statistics import geometric_mean

import fastact
from suites import ALL_THREADS

PACKAGES = ("torch", "onnxruntime", "jax", "numpy", "scipy", "numba")


@dataclass
class Row:
    label: str
    elements: int
    ratio: float  # above 1, the subject is faster
    rival: str  # the fastest
    nanoseconds: dict[str, float]  # per call, by contestant
    target: float = 0
    command: str = ""  # that repeats it, if it was drawn at random


@dataclass
class Table:
    """The rows of one suite, and its targets."""

    name: str
    title: str
    target_mean: float | None
    target_worst: float | None
    contestants: list[str]  # the subject first
    rows: list[Row] = field(default_factory=list)
    wrong: list[str] = field(default_factory=list)  # results that differ from the subject's

    @property
    def mean(self) -> float:
        return geometric_mean(row.ratio for row in self.rows)

    @property
    def worst(self) -> Row:
        return min(self.rows, key=lambda row: row.ratio)

    @property
    def fifth_percentile(self) -> float:
        return sorted(row.ratio for row in self.rows)[len(self.rows) // 20]

    @property
    def losing(self) -> list[Row]:
        """The rows that miss their target, the one that falls furthest short first."""
        losers = [row for row in self.rows if row.ratio < row.target]
        return sorted(losers, key=lambda row: row.ratio / row.target)

    @property
    def verdict(self) -> str:
        if self.wrong:
            return "results differ"
        if self.target_mean is None and self.target_worst is None:
            return "no target"
        met = self.mean >= (self.target_mean or 0) and not (self.target_worst and self.losing)
        return "met" if met else "missed"


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    packages = reversed([*metadata.distributions()])  # the first on the path counts
    installed = {package.name: package.version for package in packages}
    info = fastact.info()
    return (
        f"{next(models, platform.machine())}, {ALL_THREADS} cores, {platform.system()}; "
        f"fastact {info['version']} ({info['backend']}, {info['isa']}), "
        + "".join(f"{name} {installed[name]}, " for name in PACKAGES if name in installed)
        + f"Python {platform.python_version()}"
    )


def save(path: Path, machine: str, tables: list[Table]) -> None:
    document = {"machine": machine, "suites": [asdict(table) for table in tables]}
    path.write_text(json.dumps(document, indent=1) + "\n")


def load(path: Path) -> tuple[str, list[Table]]:
    document = json.loads(path.read_text())
    return document["machine"], [
        Table(**suite | {"rows": [Row(**row) for row in suite["rows"]]})
        for suite in document["suites"]
    ]
