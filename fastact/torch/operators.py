"""Each loss as a pair of operators, for traces and modes.

Whether fastact or PyTorch computes a loss depends on its values, which a trace does not have. So
the forward operator decides when it runs, and its second result tells the backward one.
"""

from typing import Any

import torch
from torch import Tensor

from fastact.api.interop.torch import fakes, operators, schemas
from fastact.api.interop.torch.promotion import compute_type
from fastact.torch import passes
from fastact.torch.losses import Loss

ARE_AVAILABLE = hasattr(torch.library, "register_autograd")  # from PyTorch 2.4


def register(name: str, loss: Loss) -> None:
    count = loss.tensor_count

    def forward(input: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
        results = passes.forward(loss, False, input, *others)
        results = results if results and loss.is_usual(input, *others) else None
        value = results[0] if results else passes.own_forward(loss, input, *others)
        return fakes.as_promised(value, input), torch.tensor(bool(results), device="cpu")

    def fake_forward(input: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
        shape = loss.terms(input) if others[count - 1] == "none" else ()
        value = fakes.empty_beside(input, shape, compute_type(input.dtype))
        return value, input.new_empty((), dtype=torch.bool)

    def backward(grad: Tensor, is_ours: Tensor, input: Tensor, *others: Any) -> Tensor:
        way = passes.backward if is_ours else passes.own_backward
        return fakes.as_promised(way(loss, grad, input, *others), input)

    def fake_backward(grad: Tensor, is_ours: Tensor, input: Tensor, *others: Any) -> Tensor:
        return fakes.empty_beside(input, input.shape, input.dtype)

    def save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
        ctx.save_for_backward(output[1], *inputs[:count])
        ctx.scalars = inputs[count:]

    def differentiate(context: Any, grad: Tensor, _: Any) -> tuple[Tensor | None, ...]:
        arguments = [*context.saved_tensors, *context.scalars]
        gradient = schemas.operator(f"{name}_backward")(grad, *arguments)
        return gradient, *[None] * (len(context.needs_input_grad) - 1)

    operators.define(name, loss.parameters, 2, forward, fake_forward)
    parameters = f"Tensor grad, Tensor is_ours, {loss.parameters}"
    operators.define_gradient(f"{name}_backward", parameters, backward, fake_backward)
    torch.library.register_autograd(
        f"{schemas.NAMESPACE}::{name}", differentiate, setup_context=save, lib=operators.LIBRARY
    )
