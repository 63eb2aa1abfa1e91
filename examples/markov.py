"""A hidden Markov model's forward pass in log space, under `@njit`. Needs Numba.

The pass is the same for both sides. Only the logsumexp that it calls differs.
"""

import math
from collections.abc import Callable

import numba
import numpy as np
from numpy.typing import NDArray

import fastact
from race import heading, race


@numba.njit
def by_hand(x: NDArray) -> float:
    top = x[0]
    for value in x:
        top = max(top, value)
    total = 0.0
    for value in x:
        total += math.exp(value - top)
    return top + math.log(total)


def forward_pass(logsumexp: Callable[[NDArray], float]) -> Callable[..., NDArray]:
    @numba.njit
    def forward(log_arrivals: NDArray, log_emissions: NDArray) -> NDArray:
        """The log probability of each last state and all that was seen.

        `log_arrivals[j, i]` is that of going from state i to state j.
        """
        states = len(log_arrivals)
        log_alpha, paths = log_emissions[0] - math.log(states), np.empty_like(log_arrivals)
        for t in range(1, len(log_emissions)):
            for j in range(states):
                for i in range(states):
                    paths[j, i] = log_alpha[i] + log_arrivals[j, i]
            for j in range(states):
                log_alpha[j] = logsumexp(paths[j]) + log_emissions[t, j]
        return log_alpha

    return forward


with_fastact, without = forward_pass(fastact.logsumexp), forward_pass(by_hand)


def main(steps: int = 1000) -> None:
    rng = np.random.default_rng(0)
    print(heading("by hand"))
    for states in 2, 4, 8, 16, 50, 200:
        log_arrivals = np.log(rng.dirichlet(np.ones(states), states)).T.copy()
        model = log_arrivals, -0.5 * rng.normal(0, 2, (steps, states)) ** 2
        race(
            f"{steps} steps, {states} states",
            lambda model=model: with_fastact(*model),
            lambda model=model: without(*model),
            tolerance=1e-12,
        )


if __name__ == "__main__":
    main()
