"""A Gaussian mixture fitted by EM, with fastact and in NumPy.

Only the expectation step differs. The NumPy twin works in place, takes each exponential once, and
has the layout that suits it best: one row for each component.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

import fastact
from race import HEADING, race

Expectation = Callable[[NDArray], tuple[NDArray, NDArray]]


def expect_with_fastact(log_joint: NDArray) -> tuple[NDArray, NDArray]:
    """Each point's log-likelihood, and the components' shares of it."""
    return fastact.logsumexp(log_joint, axis=0), fastact.softmax(log_joint, axis=0, out=log_joint)


def expect_in_numpy(log_joint: NDArray) -> tuple[NDArray, NDArray]:
    tops = log_joint.max(axis=0)
    log_joint -= tops
    shares = np.exp(log_joint, out=log_joint)
    totals = shares.sum(axis=0)
    shares *= 1 / totals
    return tops + np.log(totals), shares


def fit(expect: Expectation, x: NDArray, components: int, rounds: int) -> NDArray:
    """The weights, means and variances of a mixture in one dimension, then its log-likelihood."""
    means = np.quantile(x, (np.arange(components) + 0.5) / components)
    weights, variances = np.full(components, 1 / components), np.full(components, x.var() / 25)
    powers, log_joint = np.stack([np.ones_like(x), x, x * x]), np.empty((components, len(x)))
    for _ in range(rounds):
        # Each component's log density is a polynomial in x.
        constants = np.log(weights / np.sqrt(2 * np.pi * variances)) - means**2 / (2 * variances)
        coefficients = np.stack([constants, means / variances, -0.5 / variances], axis=1)
        log_likelihoods, shares = expect(np.matmul(coefficients, powers, out=log_joint))
        counts, sums, squares = powers @ shares.T
        weights, means = counts / len(x), sums / counts
        variances = squares / counts - means**2
    return np.concatenate([weights, means, variances, [log_likelihoods.mean()]])


def main(points: int = 20_000, components: int = 8, rounds: int = 20) -> NDArray:
    rng = np.random.default_rng(0)
    x = rng.normal(5.0 * rng.integers(components, size=points))
    print(HEADING)
    return race(
        f"{points} points, {components} components",
        lambda: fit(expect_with_fastact, x, components, rounds),
        lambda: fit(expect_in_numpy, x, components, rounds),
        tolerance=1e-9,
    )


if __name__ == "__main__":
    main()
