"""float64 has too many inputs to try, so sample it, most densely where kernels change method."""

import numpy as np
from numpy.typing import NDArray

from fastact.formulas import coefficients
from fastact.formulas.primitives import Pieces
from oracle.cases import Case
from oracle.samples import around, inputs_for, landmarks


def seams() -> NDArray[np.float64]:
    """The kernels' own constants, which include each cut-off, and the edges of their tables."""
    points = [*landmarks(np.float64), *np.arange(1, 512) * np.log(2) / 32]
    for value in vars(coefficients).values():
        if isinstance(value, float):
            points += [value, value / 2]
        elif isinstance(value, Pieces):
            for edge in np.arange(len(value.centres)) + 0.5:
                points += list(np.roots([value.curve, value.slope, -edge]).real)
    return np.unique(np.abs(points))


@np.errstate(over="ignore")
def inputs(case: Case, count: int) -> NDArray[np.float64]:
    """At least `count`: 60% over the whole range, 40% at all distances from the seams."""
    rng, points = np.random.default_rng(0), seams()
    size = count * 2 // 5
    offsets = rng.choice([-1, 1], size) * 2.0 ** rng.uniform(-50, -4, size)
    near = rng.choice([-1, 1], size) * rng.choice(points, size) * (1 + offsets)
    spread = inputs_for(case, np.float64, count - size, rng)
    return np.concatenate([spread, near, around(points, np.float64, 4)])
