"""Time fastact beside NumPy, then train a small network with it. Needs NumPy alone."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

import fastact
import in_numpy
from race import HEADING, race

rng = np.random.default_rng(0)


def spirals(count: int) -> tuple[NDArray, NDArray]:
    """Points on three interleaved arms, and the arm of each."""
    arm = rng.integers(3, size=count)
    radius = rng.uniform(0.2, 3, count)
    angle = 2 * np.pi / 3 * arm + 1.5 * radius + rng.normal(0, 0.2, count)
    return np.float32(radius * [np.cos(angle), np.sin(angle)]).T, arm


def train(steps: int = 500, width: int = 64, rate: float = 0.3) -> float:
    """Teach a two-layer network to tell the arms apart. Return its accuracy on new points."""
    w1, b1 = np.float32(rng.normal(size=(2, width))), np.float32(rng.normal(size=width))
    w2 = np.zeros((width, 3), np.float32)

    for step in range(steps + 1):
        x, labels = spirals(256)

        z = x @ w1
        hidden = fastact.gelu(z, bias=b1)
        loss, dlogits = fastact.softmax_cross_entropy(hidden @ w2, labels)
        dz = fastact.gelu_backward(dlogits @ w2.T, z, bias=b1)

        w2 -= rate * hidden.T @ dlogits
        w1 -= rate * x.T @ dz
        b1 -= rate * dz.sum(axis=0)
        if step % 100 == 0:
            print(f"  step {step:4}   loss {loss:.3f}")

    x, labels = spirals(1000)
    return np.mean((fastact.gelu(x @ w1, bias=b1) @ w2).argmax(axis=1) == labels)


def speed_table(rows: int = 64, columns: int = 1024) -> None:
    x, grad = np.float32(rng.normal(0, 2, (2, rows, columns)))
    operands = {
        "logaddexp": [x, grad],
        "logsumexp": [x],
        "softmax": [x],
        "relu": [x],
        "tanh": [x],
        "sigmoid": [x],
        "elu": [x],
        "silu": [x],
        "silu_backward": [grad, x],
        "gelu_tanh": [x],
    }
    fastact.set_num_threads(1)  # as NumPy has
    print(f"{rows} x {columns} float32, one thread, beside NumPy that works in place")
    print(HEADING)
    for name, arrays in operands.items():
        ours, theirs = getattr(fastact, name), getattr(in_numpy, name)
        out = ours(*arrays)
        race(name, partial(ours, *arrays, out=out), partial(theirs, *arrays, out=out))


if __name__ == "__main__":
    print("fastact {version}, {backend} backend, {isa}\n".format(**fastact.info()))
    speed_table()
    print("\nTraining a 2-64-3 network to tell three spirals apart")
    print(f"  {train():.1%} of new points are classified correctly")
