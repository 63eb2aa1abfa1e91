"""A Gaussian mixture fitted by EM, with `scipy.special` and with `fastact.special`. Needs SciPy.

The program is the same for both. Only the module that it calls differs.
"""

from types import ModuleType

import numpy as np
import scipy.special
from numpy.typing import NDArray

import fastact.special
from race import heading, race


def fit(special: ModuleType, x: NDArray, components: int, rounds: int) -> NDArray:
    """The weights, means and variances of a mixture in one dimension, then its log-likelihood."""
    means = np.quantile(x, (np.arange(components) + 0.5) / components)
    weights, variances = np.full(components, 1 / components), np.full(components, x.var() / 25)
    powers = np.stack([np.ones_like(x), x, x * x], axis=1)
    for _ in range(rounds):
        # Each component's log density is a polynomial in x.
        constants = np.log(weights / np.sqrt(2 * np.pi * variances)) - means**2 / (2 * variances)
        log_joint = powers @ np.stack([constants, means / variances, -0.5 / variances])
        log_likelihood = special.logsumexp(log_joint, axis=1).mean()
        counts, sums, squares = powers.T @ special.softmax(log_joint, axis=1)
        weights, means = counts / len(x), sums / counts
        variances = squares / counts - means**2
    return np.concatenate([weights, means, variances, [log_likelihood]])


def main(points: int = 20_000, components: int = 8, rounds: int = 20) -> NDArray:
    rng = np.random.default_rng(0)
    x = rng.normal(5.0 * rng.integers(components, size=points))
    print(heading("SciPy"))
    return race(
        f"{points} points, {components} components",
        lambda: fit(fastact.special, x, components, rounds),
        lambda: fit(scipy.special, x, components, rounds),
        tolerance=1e-9,
    )


if __name__ == "__main__":
    main()
