"""Whole training steps in PyTorch, each with its own functions and with fastact's in their place.

Run as `python benches/steps.py`. It prints the table of docs/pytorch.md.
"""

import argparse
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

import fastact.torch
from timing import Call, race

OWN = SimpleNamespace(
    relu=torch.relu,
    gelu=functional.gelu,
    attend=partial(functional.scaled_dot_product_attention, is_causal=True),
    cross_entropy=functional.cross_entropy,
    binary_cross_entropy=functional.binary_cross_entropy_with_logits,
)


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    return fastact.softmax(query @ key.mT, scale=key.shape[-1] ** -0.5, causal=True) @ value


# What a row swaps, in words and as functions.
LOSS = (
    "The loss",
    {
        "cross_entropy": fastact.torch.cross_entropy,
        "binary_cross_entropy": fastact.torch.binary_cross_entropy_with_logits,
    },
)
RELU = "`relu`", {"relu": fastact.relu}
GELU = "`gelu`", {"gelu": fastact.gelu}
ATTENTION = "Fused attention, for `softmax`", {"attend": _attend}


class Recommender(nn.Module):
    def __init__(self, items: int) -> None:
        super().__init__()
        self.users, self.scores = nn.Embedding(256, 32), nn.Linear(32, items)
        self.liked = (torch.rand(256, items) < 0.01).float()

    def forward(self, use: SimpleNamespace) -> Tensor:
        return use.binary_cross_entropy(self.scores(self.users.weight), self.liked)


class Transformer(nn.Module):
    def __init__(self, vocabulary: int, width: int, tokens: int) -> None:
        super().__init__()
        self.text = torch.randint(vocabulary, (2, tokens + 1))
        self.embed, self.head = nn.Embedding(vocabulary, width), nn.Linear(width, vocabulary)
        sizes = (width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)
        self.blocks = nn.ModuleList(
            nn.ModuleList(nn.Linear(*size) for size in sizes) for _ in range(2)
        )

    def forward(self, use: SimpleNamespace) -> Tensor:
        h = self.embed(self.text[:, :-1])
        norm = partial(functional.layer_norm, normalized_shape=h.shape[-1:])
        for project, merge, up, down in self.blocks:
            heads = project(norm(h)).unflatten(-1, (3, 4, -1)).permute(2, 0, 3, 1, 4)
            h = h + merge(use.attend(*heads).transpose(1, 2).flatten(2))
            h = h + down(use.gelu(up(norm(h))))
        return use.cross_entropy(self.head(norm(h)).flatten(0, 1), self.text[:, 1:].flatten())


class Convolutional(nn.Module):
    """It labels each image, or each pixel."""

    def __init__(self, classes: int, by_pixel: bool) -> None:
        super().__init__()
        self.images, self.by_pixel = torch.randn(16, 3, 32, 32), by_pixel
        self.labels = torch.randint(classes, (16, 32, 32) if by_pixel else (16,))
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Conv2d(channels, 32, 3, padding=1), nn.BatchNorm2d(32))
            for channels in (3, 32, 32)
        )
        self.head = nn.Conv2d(32, classes, 1)

    def forward(self, use: SimpleNamespace) -> Tensor:
        h = self.images
        for layer in self.layers:
            h = use.relu(layer(h))
        logits = self.head(h) if self.by_pixel else self.head(h.mean((2, 3), True)).flatten(1)
        return use.cross_entropy(logits, self.labels)


class Row(NamedTuple):
    model: str
    build: Callable[[], nn.Module]
    swapped: str
    functions: dict[str, Callable[..., Tensor]]


SMALL_VOCABULARY = partial(Transformer, 256, 256, 512)
ROWS = [
    Row("A recommender over 20,000 items", partial(Recommender, 20_000), *LOSS),
    Row("A transformer of width 64, 50,257 words", partial(Transformer, 50_257, 64, 128), *LOSS),
    Row("The same, of width 256", partial(Transformer, 50_257, 256, 128), *LOSS),
    Row("A CNN that sorts pixels into 150 classes", partial(Convolutional, 150, True), *LOSS),
    Row("A CNN that sorts images into 10", partial(Convolutional, 10, False), *RELU),
    Row("A transformer of width 256, 256 words", SMALL_VOCABULARY, *GELU),
    Row("The same", SMALL_VOCABULARY, *ATTENTION),
]


def saved_megabytes(model: nn.Module, use: SimpleNamespace) -> float:
    """What the graph keeps for the backward pass, less the parameters."""
    storages = {}

    def note(tensor: Tensor) -> Tensor:
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        model(use)
    for parameter in model.parameters():
        storages.pop(parameter.untyped_storage().data_ptr(), None)
    return sum(storage.nbytes() for storage in storages.values()) / 1e6


def measure(row: Row, races: int, threaded: bool) -> str:
    torch.manual_seed(0)
    model, uses = row.build(), (OWN, SimpleNamespace(**vars(OWN) | row.functions))
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    torch.testing.assert_close(*map(model, uses))

    def step(use: SimpleNamespace) -> None:
        optimizer.zero_grad()
        model(use).backward()
        optimizer.step()

    calls = [Call(partial(step, use)) for use in uses]
    best = [float("inf")] * 2
    for _ in range(races):  # each race gives both a few turns
        samples = race(calls, (), 0, threaded)
        best = [min(time, *samples[call]) for time, call in zip(best, calls, strict=True)]
    own, ours = (1e3 * time for time in best)
    kept = " → ".join(f"{saved_megabytes(model, use):.0f}" for use in uses)
    return f"| {row.model} | {row.swapped} | {own:.0f} → {ours:.0f} | {own / ours:.2f} | {kept} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-j", "--threads", type=int, default=1)
    parser.add_argument("--races", type=int, default=3, help="more, on a noisy machine")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    print(
        "| Model | Swapped | Step, ms | Speed-up | Kept for backward, MB |",
        "|---" * 5 + "|",
        sep="\n",
    )
    for row in ROWS:
        print(measure(row, options.races, options.threads > 1), flush=True)


if __name__ == "__main__":
    main()
