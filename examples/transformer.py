"""The forward pass of one GPT-2 block, with random weights. Needs NumPy alone.

`causal=` and `scale=` fold the attention mask and scaling into softmax, and `bias=` folds a layer's
bias into gelu. Those steps gain much. The whole block gains little, because it is mostly matmul.
On a busy machine BLAS's threads make that last time erratic; OPENBLAS_NUM_THREADS=1 steadies it.
"""

from functools import partial
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

import fastact
import in_numpy
from race import HEADING, race

HEAD_WIDTH = 64
rng = np.random.default_rng(0)


def normal(*shape: int, spread: float = 1.0) -> NDArray:
    return np.float32(rng.normal(0, spread, shape))


def layer_norm(x: NDArray) -> NDArray:
    x = x - x.mean(axis=-1, keepdims=True)
    x /= np.sqrt(np.vecdot(x, x)[:, None] / x.shape[-1] + 1e-5)
    return x


class Block:
    def __init__(self, width: int) -> None:
        self.project = normal(width, 3 * width, spread=0.02)
        self.merge = normal(width, width, spread=0.02)
        self.expand = normal(width, 4 * width, spread=0.02)
        self.expand_bias = normal(4 * width)
        self.contract = normal(4 * width, width, spread=0.02)

    def __call__(self, act: ModuleType, x: NDArray) -> NDArray:
        """Transform x, of shape (tokens, width), with the functions of fastact or in_numpy."""
        projected = (layer_norm(x) @ self.project).reshape(len(x), 3, -1, HEAD_WIDTH)
        query, key, value = projected.transpose(1, 2, 0, 3)
        scores = query @ key.mT
        act.softmax(scores, scale=HEAD_WIDTH**-0.5, causal=True, out=scores)
        x = x + (scores @ value).swapaxes(0, 1).reshape(x.shape) @ self.merge

        hidden = layer_norm(x) @ self.expand
        act.gelu_tanh(hidden, bias=self.expand_bias, out=hidden)
        return x + hidden @ self.contract


def main(tokens: int = 256, heads: int = 12) -> None:
    width = heads * HEAD_WIDTH
    block, x = Block(width), normal(tokens, width)
    scores, hidden = normal(heads, tokens, tokens), normal(tokens, 4 * width)
    weights, activated = np.empty_like(scores), np.empty_like(hidden)

    def attention(act: ModuleType) -> NDArray:
        return act.softmax(scores, scale=HEAD_WIDTH**-0.5, causal=True, out=weights)

    def activation(act: ModuleType) -> NDArray:
        return act.gelu_tanh(hidden, bias=block.expand_bias, out=activated)

    print(f"{tokens} tokens, {heads} heads; fastact may use {fastact.get_num_threads()} thread(s)")
    print(HEADING)
    for title, job in {
        "scale, causal mask and softmax": attention,
        "bias and gelu": activation,
        "the whole block": partial(block, x=x),
    }.items():
        race(title, partial(job, fastact), partial(job, in_numpy), tolerance=1e-4)


if __name__ == "__main__":
    main()
