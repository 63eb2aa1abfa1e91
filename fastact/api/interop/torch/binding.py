"""Lets the binder take plain tensors, if it is compiled and can read those of this PyTorch."""

from importlib import import_module
from typing import Any

import torch

from fastact import dispatch
from fastact.api.interop.torch import autograd, memory


def _bind() -> Any:
    compiled = import_module("fastact.compiled.binding.tensors")
    if not compiled.can_view(torch.Tensor):
        return None
    return compiled.Tensors(
        torch, autograd.record, memory.may_write, memory.note_written, memory.bfloat16
    )


TENSORS = _bind() if dispatch.COMPILED else None
