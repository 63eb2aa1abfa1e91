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
from fastact.api.scalars import real_number
from fastact.catalogue import BACKWARDS, FUNCTION, Function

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
    arguments, count = call.arguments(), len(call.function.inputs)
    results = FastactFunction.apply(call.function, arguments[count:], *arguments[:count])
    return results if len(call.out) > 1 else (results,)


def record(function: Function, arguments: list[Any]) -> Any:
    """The binder's way in, for plain tensors. None leaves the call to `run`."""
    count = len(function.inputs)
    inputs, rest = arguments[:count], arguments[count:]
    if _PLAIN.issuperset(map(type, inputs)) and _CONSTANT.issuperset(map(type, rest)):
        return FastactFunction.apply(function, rest, *inputs)
    return None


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
            saved += results[1:] * function.is_loss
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
            return None, None, *_gradients(function, grad, saved, rest, wanted)
        with torch.no_grad():
            gradients = _gradients(function, grad, saved, rest, wanted)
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
        raise _no_second_derivative(context.function_name)


def _no_second_derivative(name: str) -> Exception:
    return NotImplementedError(
        f"{name}: fastact has no second derivatives. Use PyTorch's own function where you need one"
    )


def _gradients(
    function: Function, grad: Tensor, saved: list[Any], rest: list[Any], wanted: tuple[bool, ...]
) -> list[Tensor | None]:
    """One for each input. Autograd itself sums each over the axes that its input lacks."""
    if function.is_loss:
        results = [_of_loss(function, grad, saved, rest)]
    elif forms := BACKWARDS.get(function):
        backward = forms[-1] if any(wanted[1:]) else forms[0]
        results = way_into(backward)(grad, *saved, *rest)
        results = list(results) if type(results) is tuple else [results]
    else:
        raise _no_second_derivative(function.name)
    # They come in the order of the inputs, which begins with the principal.
    gradients: list[Tensor | None] = [*results, *[None] * (len(wanted) - len(results))]
    for index in range(len(results), len(wanted)):
        if wanted[index]:
            gradients[index] = _of_shift(function, index, results[0], rest)
    return gradients


def _of_shift(function: Function, index: int, of_principal: Tensor, rest: list[Any]) -> Tensor:
    name, factor = function.inputs[index].name, function.inputs[index].shifts
    if not factor:
        raise NotImplementedError(
            f"{function.name}: {name} requires grad, but fastact has no gradient for it."
            f" Pass {name}.detach()"
        )
    size = dict(zip(function.scalars, rest, strict=False)).get(factor.lstrip("-"), 1)
    return of_principal if factor == "1" else of_principal / (-size if "-" in factor else size)


def _of_loss(function: Function, grad: Tensor, saved: list[Any], rest: list[Any]) -> Tensor:
    """Unless the forward's will do, it is made anew, so that `grad` comes before the rounding."""
    count, place = len(function.inputs), function.arguments.index("grad")
    inputs, factor = saved[:count], 1.0 if grad.ndim else grad.item()
    as_array = grad.ndim or not abs(factor) < 1e38
    if saved[count:] and not as_array and factor == rest[0] and inputs[place] is None:
        return saved[count]
    inputs[place], factor = (grad, 1.0) if as_array else (None, factor)
    return way_into(FUNCTION[function.name])(*inputs, factor, *rest[1:])[1]
