"""Results as lines of text, and as the table in docs/accuracy.md."""

import math
from collections.abc import Iterable, Mapping

from fastact.catalogue import ACTIVATIONS
from measure import CASE, Task
from oracle.cases import SUFFIXES, Verdict
from peers import PEERS

Results = Mapping[Task, Verdict | None]
TITLES = {"pytorch": "PyTorch", "jax": "JAX", "onnxruntime": "ONNX Runtime"}


def fails(task: Task, verdict: Verdict) -> bool:
    outside = verdict.error > CASE[task.kernel].bound(task.dtype)
    return task.target not in PEERS and (outside or bool(verdict.broken))


def figure(error: float) -> str:
    """Rounded up, so that it can be read as a bound. A wrong NaN is an infinite error."""
    if error > 1e6:
        return "NaN" if math.isinf(error) else ">1e6"
    digits = 2 if 0 < error < 10 else 0
    return f"{math.ceil(error * 10**digits - 1e-6) / 10**digits:.{digits}f}"


def line(task: Task, verdict: Verdict) -> str:
    rules = "".join(f", breaks the {rule} rule at {x!r}" for rule, x in verdict.broken.items())
    return (
        f"{'FAIL' if fails(task, verdict) else '':4} {task.kernel:32} {task.dtype} "
        f"{task.target:11} {figure(verdict.error):>6} ULP at {verdict.input!r}{rules}"
    )


def table(results: Results) -> str:
    """A row for each function. A cell has the forward's, the backward's, and the from-output's."""
    ours = {task.target for task in results} - PEERS.keys()
    columns = {"float32": ("float32", ours), "float64": ("float64", ours)}
    columns |= {TITLES[peer]: ("float32", {peer}) for peer in PEERS}

    def cell(name: str, dtype: str, targets: Iterable[str]) -> str:
        errors = [
            [
                verdict.error
                for task, verdict in results.items()
                if verdict and task[:2] == (name + suffix, dtype) and task.target in targets
            ]
            for suffix in SUFFIXES.values()
        ]
        return " / ".join(figure(max(part)) for part in errors if part)

    rows = [["Function", *columns], ["---"] * (len(columns) + 1)]
    for name in (activation.name for activation in ACTIVATIONS):
        cells = [cell(name, *column) for column in columns.values()]
        rows += [[f"`{name}`", *cells]] if any(cells) else []
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
