"""An LSTM learns handwritten digits, reading each a row of pixels at a time. Needs scikit-learn.

The four gates lie along the first axis, so one call serves the three that take a sigmoid.
"""

from types import ModuleType

import numpy as np
from numpy.typing import NDArray

import fastact
import in_numpy
from digits import TEST_IMAGES, accuracy, batches, initial_weights
from race import HEADING, race

WIDTH = 64
RATE = 0.5


class LSTM:
    def __init__(self, act: ModuleType) -> None:
        self.act = act  # fastact or in_numpy
        self.weight = initial_weights(4, 8 + WIDTH, WIDTH)
        self.bias = np.zeros((4, 1, WIDTH), np.float32)
        self.bias[1] = 2  # start out forgetting little
        self.readout = initial_weights(WIDTH, 10)

    def forward(self, images: NDArray) -> NDArray:
        hidden = cell = np.zeros((len(images), WIDTH), np.float32)
        self.history = []
        for pixels in images.swapaxes(0, 1):
            seen = np.hstack([pixels, hidden])
            gates = seen @ self.weight
            self.act.sigmoid(gates[:3], bias=self.bias[:3], out=gates[:3])
            self.act.tanh(gates[3], bias=self.bias[3], out=gates[3])
            admit, retain, emit, candidate = gates
            old_cell, cell = cell, retain * cell + admit * candidate
            squashed = self.act.tanh(cell, out=np.empty_like(cell))
            hidden = emit * squashed
            self.history.append((seen, gates, old_cell, squashed))
        self.hidden = hidden
        return hidden @ self.readout

    def learn(self, dlogits: NDArray) -> None:
        """Go back through the last forward pass, and take one step of gradient descent."""
        dhidden = dlogits @ self.readout.T
        dcell, dweight = np.zeros_like(dhidden), np.zeros_like(self.weight)
        recurrent = self.weight[:, 8:].mT.copy()
        for seen, gates, old_cell, squashed in reversed(self.history):
            admit, retain, emit, candidate = gates
            dsquashed = dhidden * emit
            dcell += self.act.tanh_backward_from_output(dsquashed, squashed, out=dsquashed)
            grads = np.stack(
                [dcell * candidate, dcell * old_cell, dhidden * squashed, dcell * admit]
            )
            self.act.sigmoid_backward_from_output(grads[:3], gates[:3], out=grads[:3])
            self.act.tanh_backward_from_output(grads[3], candidate, out=grads[3])
            dweight += seen.T @ grads
            self.bias -= RATE * grads.sum(axis=1, keepdims=True)
            dhidden = (grads @ recurrent).sum(axis=0)
            dcell *= retain
        self.weight -= RATE * dweight
        self.readout -= RATE * self.hidden.T @ dlogits


def train(act: ModuleType, epochs: int) -> NDArray:
    """Return the test images' logits."""
    model = LSTM(act)
    for images, labels in batches(epochs):
        logits = model.forward(images)
        _, dlogits = act.softmax_cross_entropy(logits, labels, out=logits)
        model.learn(dlogits)
    return model.forward(TEST_IMAGES)


def main(epochs: int = 10) -> float:
    print(HEADING)
    logits = race(
        f"{epochs} epochs, matmuls included",
        lambda: train(fastact, epochs),
        lambda: train(in_numpy, epochs),
        tolerance=1e-2,  # training magnifies differences in rounding
    )
    return accuracy(logits)


if __name__ == "__main__":
    print(f"\nBoth classify {main():.1%} of the test images correctly.")
