"""What a real model gives its attention's softmax, mask included. The first use downloads it."""

from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel, AutoTokenizer

TEXT = (Path(__file__).parents[1] / "docs" / "losses.md").read_text("utf-8")


@cache
def _load(name: str) -> tuple:
    model = AutoModel.from_pretrained(name, attn_implementation="eager")
    return model, AutoTokenizer.from_pretrained(name)


def scores(name: str, shape: tuple[int, ...]) -> NDArray:
    """For the shape (heads, tokens, tokens). The heads are drawn from all layers."""
    (model, tokenizer), (heads, tokens, _) = _load(name), shape
    text = tokenizer(TEXT, truncation=True, max_length=tokens, return_tensors="pt")
    watched = patch("torch.nn.functional.softmax", wraps=torch.nn.functional.softmax)
    with watched as softmax, torch.no_grad():
        model(**text)
    every_head = np.concatenate([call.args[0][0].numpy() for call in softmax.call_args_list])
    return np.random.default_rng(0).choice(every_head, heads, replace=False)
