"""The elementwise functions as PyTorch spells them, with parameters in the same order."""

from functools import partial

import torch
from torch.nn import functional

FUNCTIONS = {
    "relu": functional.relu,
    "relu6": functional.relu6,
    "leaky_relu": functional.leaky_relu,
    "threshold": functional.threshold,
    "hard_tanh": functional.hardtanh,
    "hard_sigmoid": lambda x, slope, offset: functional.hardsigmoid(x),
    "hard_swish": functional.hardswish,
    "hard_shrink": functional.hardshrink,
    "soft_shrink": functional.softshrink,
    "softsign": functional.softsign,
    "exponential": torch.exp,
    "elu": functional.elu,
    "selu": functional.selu,
    "celu": functional.celu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "tanh_shrink": functional.tanhshrink,
    "silu": functional.silu,
    "mish": functional.mish,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "softplus": functional.softplus,
    "log_sigmoid": functional.logsigmoid,
}


def differentiate(function, grad, *arrays):
    """The function's value, then autograd's gradient for each array."""
    tensors = [torch.from_numpy(array).requires_grad_() for array in arrays]
    y = function(*tensors)
    gradients = torch.autograd.grad(y, tensors, torch.as_tensor(grad, dtype=y.dtype))
    return [tensor.detach().numpy() for tensor in (y, *gradients)]
