"""scikit-learn's bundled 8 x 8 digits, and what the MLP and the LSTM both need to learn them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

_digits = load_digits()
TRAIN_IMAGES, TEST_IMAGES, TRAIN_LABELS, TEST_LABELS = train_test_split(
    np.float32(_digits.images / 8 - 1), _digits.target, train_size=1280, random_state=0
)


def batches(epochs: int, size: int = 64) -> Iterator[tuple[NDArray, NDArray]]:
    rng = np.random.default_rng(0)
    for _ in range(epochs):
        for batch in rng.permutation(len(TRAIN_LABELS)).reshape(-1, size):
            yield TRAIN_IMAGES[batch], TRAIN_LABELS[batch]


def initial_weights(*shape: int) -> NDArray:
    """Random, but the same for the same shape, so that every run starts alike."""
    return np.float32(np.random.default_rng(shape).normal(0, shape[-2] ** -0.5, shape))


def accuracy(test_logits: NDArray) -> float:
    return np.mean(test_logits.argmax(axis=1) == TEST_LABELS)
