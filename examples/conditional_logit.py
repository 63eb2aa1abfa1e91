"""A conditional logit, fitted by `scipy.optimize.minimize`, with fastact and in NumPy.

Each chooser picks one of several alternatives, and some have many more than others. A row of the
data is one alternative, and those of one chooser are a segment. Needs SciPy and threadpoolctl.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

import fastact
from race import HEADING, race

TASTES = np.array([1.0, -0.5, 0.25, -1.5])


class Choices(NamedTuple):
    features: NDArray  # one column for each alternative
    offsets: NDArray  # chooser i has the alternatives from offsets[i] to offsets[i + 1]
    chosen: NDArray  # one alternative for each chooser


def softmax_in_numpy(utilities: NDArray, *, offsets: NDArray) -> NDArray:
    """It works in place, and subtracts each maximum, so that no exponential overflows."""
    starts, lengths = offsets[:-1], np.diff(offsets)
    utilities -= np.maximum.reduceat(utilities, starts).repeat(lengths)
    np.exp(utilities, out=utilities)
    utilities *= (1 / np.add.reduceat(utilities, starts)).repeat(lengths)
    return utilities


def fit(softmax: Callable[..., NDArray], choices: Choices) -> NDArray:
    """The tastes that make the choices most likely."""
    features, offsets, chosen = choices
    chosen_features = features[:, chosen].sum(axis=1)

    def loss_and_gradient(tastes: NDArray) -> tuple[float, NDArray]:
        shares = softmax(tastes @ features, offsets=offsets)
        return -np.log(shares[chosen]).mean(), (features @ shares - chosen_features) / chosen.size

    return minimize(loss_and_gradient, np.zeros(len(features)), jac=True, method="L-BFGS-B").x


def simulate(choosers: int, rng: np.random.Generator) -> Choices:
    """Each picks the alternative whose utility, with Gumbel noise, is the greatest."""
    lengths = 1 + rng.geometric(1 / 7, choosers)
    offsets = np.r_[0, lengths.cumsum()]
    features = rng.normal(size=(TASTES.size, offsets[-1]))
    utilities = TASTES @ features + rng.gumbel(size=offsets[-1])
    best = np.maximum.reduceat(utilities, offsets[:-1]).repeat(lengths)
    return Choices(features, offsets, np.flatnonzero(utilities == best))


def main(choosers: int = 20_000) -> NDArray:
    choices = simulate(choosers, np.random.default_rng(0))
    print(HEADING)
    # NumPy and SciPy each bring a BLAS, whose idle threads would spin against the other's work.
    with threadpool_limits(1):
        tastes = race(
            f"{choosers} choosers",
            lambda: fit(fastact.segment_softmax, choices),
            lambda: fit(softmax_in_numpy, choices),
            tolerance=1e-9,
        )
    print(f"estimated {tastes.round(2)}, true {TASTES}")
    return tastes


if __name__ == "__main__":
    main()
