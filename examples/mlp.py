"""A multilayer perceptron learns handwritten digits. Needs scikit-learn.

Each activation overwrites its input, so the backward pass works from the outputs.
"""

from itertools import pairwise
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

import fastact
import in_numpy
from digits import TEST_IMAGES, accuracy, batches, initial_weights
from race import HEADING, race

WIDTHS = (64, 128, 64, 10)
RATE = 0.2


def train(act: ModuleType, epochs: int) -> NDArray:
    """Train with the functions of `act`, fastact or in_numpy. Return the test images' logits."""
    weights = [initial_weights(*shape) for shape in pairwise(WIDTHS)]
    biases = [np.zeros(width, np.float32) for width in WIDTHS[1:]]

    def forward(images: NDArray) -> tuple[list[NDArray], NDArray]:
        inputs = [images.reshape(-1, 64)]  # of each layer
        for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
            z = inputs[-1] @ weight
            inputs.append(act.elu(z, bias=bias, out=z))
        return inputs, inputs[-1] @ weights[-1] + biases[-1]

    for images, labels in batches(epochs):
        inputs, logits = forward(images)
        _, grad = act.softmax_cross_entropy(logits, labels, out=logits)
        grad *= RATE
        for layer in reversed(range(len(weights))):
            biases[layer] -= grad.sum(axis=0)
            change = inputs[layer].T @ grad
            if layer > 0:
                grad = grad @ weights[layer].T
                act.elu_backward_from_output(grad, inputs[layer], out=grad)
            weights[layer] -= change

    return forward(TEST_IMAGES)[1]


def main(epochs: int = 30) -> float:
    print(HEADING)
    logits = race(
        f"{epochs} epochs, matmuls included",
        lambda: train(fastact, epochs),
        lambda: train(in_numpy, epochs),
        tolerance=1e-3,
    )
    return accuracy(logits)


if __name__ == "__main__":
    print(f"\nBoth classify {main():.1%} of the test images correctly.")
