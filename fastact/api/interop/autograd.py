"""A call as a node of PyTorch's autograd graph. The catalogue says which function is its backward.

A node's own cost decides whether it beats PyTorch's, so it works on plain lists of arguments.
"""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastact.api.call import Call, Results
from fastact.api.entry import way_into
from fastact.api.interop.gradients import no_second_derivative, of_inputs, to_save
from fastact.api.scalars import real_number
from fastact.catalogue import BACKWARDS, Function

_PLAIN = {Tensor, torch.nn.Parameter, type(None), float, int}
_CONSTANT = {type(None), float, int, bool, str}
_DATA = (np.generic, list, tuple, int, float)


def run(call: Call) -> Results:
    if any(out is not None for out in call.out):
        raise ValueError(
            f"{call.name}: out does not work with autograd, but an argument requires grad. Drop"
            " out, or call it under torch.no_grad()"
        )
    for name, value in call.arrays.items():
        if type(value) is np.ndarray or isinstance(value, _DATA):
            call = call.with_arrays(**{name: deepcopy(value)})  # nothing would notice a change
        elif not isinstance(value, Tensor):
            raise TypeError(
                f"{call.name}: {name} must be a tensor or a plain array, since another argument"
                f" requires grad, not {type(value).__name__}"
            )
    for name in (parameter.name for parameter in call.function.parameters):
        call = call.with_options(**{name: real_number(call.name, name, call.options[name])})
    if call.function.is_loss and ("grad" in call.arrays or call.options["grad"] != 1):
        raise ValueError(
            f"{call.name}: grad must be 1 or None while autograd records, since it scales dlogits"
            " but not the loss. Use (scale * loss).backward() instead"
        )
    arguments, count = call.arguments(), len(call.function.inputs)
    results = FastactFunction.apply(call.function, arguments[count:], *arguments[:count])
    return results if len(call.out) > 1 else (results,)


def record(function: Function, arguments: list[Any]) -> Any:
    """The binder's way in, for plain tensors. None leaves the call to `run`."""
    count = len(function.inputs)
    inputs, rest = arguments[:count], arguments[count:]
    if not (_PLAIN.issuperset(map(type, inputs)) and _CONSTANT.issuperset(map(type, rest))):
        return None
    if function.is_loss and rest[0] != 1:
        return None
    return FastactFunction.apply(function, rest, *inputs)


class FastactFunction(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, function: Function, rest: list[Any], *inputs: Any) -> Any:
        results = way_into(function)(*inputs, *rest)
        saved, constants = list(inputs), {}
        for index, value in enumerate(inputs):
            if value is not None and not isinstance(value, Tensor):
                saved[index], constants[index] = None, value
        if type(results) is tuple and (function.is_loss or function in BACKWARDS):
            context.mark_non_differentiable(results[1])  # a sign, or dlogits
            context.set_materialize_grads(False)
            if function.is_loss:
                saved.append(to_save(results[1]))
        context.save_for_backward(*saved)
        context.call = function, rest, constants
        return results

    @staticmethod
    def backward(context: Any, grad: Tensor | None, *_: Tensor) -> Results:
        function, rest, constants = context.call
        saved, wanted = list(context.saved_tensors), context.needs_input_grad[2:]
        for index, value in constants.items():
            saved[index] = value
        if grad is None:
            return None, None, *[None] * len(wanted)
        if not torch.is_grad_enabled():
            return None, None, *of_inputs(function, grad, saved, rest, wanted)
        with torch.no_grad():
            gradients = of_inputs(function, grad, saved, rest, wanted)
        guarded = (FirstDerivative.apply(function.name, each, grad, *saved) for each in gradients)
        return None, None, *guarded


class FirstDerivative(torch.autograd.Function):  # type: ignore[misc]
    """Without it, a second derivative would silently take the first for a constant."""

    @staticmethod
    def forward(context: Any, name: str, gradient: Tensor | None, *_: Any) -> Tensor | None:
        context.function_name = name
        return None if gradient is None else gradient.clone()

    @staticmethod
    def backward(context: Any, _: Tensor) -> None:
        raise no_second_derivative(context.function_name)
