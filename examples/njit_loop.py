"""Activations fused into a Numba loop: a gated recurrence, in one pass. Needs Numba.

Each step moves the state a fraction sigmoid(gate) of the way to tanh(candidate). Inside `@njit`,
fastact's functions take scalars and are inlined, so the inner loop still vectorises.
"""

import numba
import numpy as np
from numpy.typing import NDArray

import fastact
import in_numpy
from race import HEADING, race


@numba.njit
def scan(gate: NDArray, candidate: NDArray, out: NDArray) -> NDArray:
    steps, width = gate.shape
    state = np.zeros(width, gate.dtype)
    for t in range(steps):
        for i in range(width):
            state[i] += fastact.sigmoid(gate[t, i]) * (fastact.tanh(candidate[t, i]) - state[i])
            out[t, i] = state[i]
    return out


def scan_in_numpy(gate: NDArray, candidate: NDArray, out: NDArray) -> NDArray:
    fractions = in_numpy.sigmoid(gate, out=in_numpy.scratch(gate.shape))
    state = np.zeros_like(gate[0])
    for fraction, row in zip(fractions, np.tanh(candidate, out), strict=True):
        row -= state
        row *= fraction
        row += state
        state = row
    return out


def main(steps: int = 512, width: int = 1024) -> None:
    gate, candidate = np.float32(np.random.default_rng(0).normal(0, 2, (2, steps, width)))
    out = np.empty_like(gate)
    print(HEADING)
    race(
        f"{steps} steps of width {width}",
        lambda: scan(gate, candidate, out),
        lambda: scan_in_numpy(gate, candidate, out),
    )


if __name__ == "__main__":
    main()
