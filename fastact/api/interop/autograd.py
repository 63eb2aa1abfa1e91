"""A call as a node of PyTorch's autograd graph. The catalogue says which function is its backward."""

from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastact.api.call import Call, Proceed, Results
from fastact.catalogue import BACKWARDS, FUNCTION

_DATA = (np.generic, list, tuple, int, float)


def run(call: Call, proceed: Proceed) -> Results:
    if any(out is not None for out in call.out):
        raise ValueError(
            f"{call.name}: out does not work with autograd, but an argument requires grad. Drop"
            " out, or call it under torch.no_grad()"
        )
    tensors, constants = {}, {}
    for name, value in call.arrays.items():
        if isinstance(value, Tensor):
            tensors[name] = value
        elif type(value) is np.ndarray or isinstance(value, _DATA):
            constants[name] = deepcopy(value)  # nothing would notice a change before the backward pass
        else:
            raise TypeError(
                f"{call.name}: {name} must be a tensor or a plain array, since another argument"
                f" requires grad, not {type(value).__name__}"
            )
    recipe = call._replace(arrays=constants), proceed, tuple(tensors)
    results: Results = FastactFunction.apply(recipe, *tensors.values())
    return results


class FastactFunction(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, recipe: Any, *tensors: Tensor) -> Results:
        call, proceed, names = context.recipe = recipe
        context.set_materialize_grads(False)
        results = proceed(call._replace(arrays=call.arrays | dict(zip(names, tensors, strict=True))))
        if call.function.is_loss or call.function in BACKWARDS:
            context.mark_non_differentiable(*results[1:])  # a sign, or dlogits
        is_reusable = call.function.is_loss and "grad" not in names and call.options["grad"] == 1
        context.save_for_backward(*tensors, *(results[1:] if is_reusable else ()))
        return results  # type: ignore[no-any-return]

    @staticmethod
    def backward(context: Any, grad: Tensor, *_: Tensor) -> Results:
        call, proceed, names = context.recipe
        if grad is None and (call.function.is_loss or call.function in BACKWARDS):
            return (None,) * (1 + len(names))
        saved = context.saved_tensors
        call = call._replace(arrays=call.arrays | dict(zip(names, saved, strict=False)))
        wanted = [name for name, needs in zip(names, context.needs_input_grad[1:], strict=True) if needs]
        if not torch.is_grad_enabled():
            found = _gradients(call, proceed, grad, wanted, *saved[len(names) :])
            return None, *map(found.get, names)
        with torch.no_grad():
            found = _gradients(call, proceed, grad, wanted)
        return None, *(
            FirstDerivative.apply(call.name, found[name], grad, *saved) if name in found else None
            for name in names
        )


class FirstDerivative(torch.autograd.Function):  # type: ignore[misc]
    """Without it, a second derivative would silently take the first for a constant."""

    @staticmethod
    def forward(context: Any, name: str, gradient: Tensor, *_: Tensor) -> Tensor:
        context.function_name = name
        return gradient.clone()

    @staticmethod
    def backward(context: Any, _: Tensor) -> None:
        raise _no_second_derivative(context.function_name)


def _no_second_derivative(name: str) -> Exception:
    return NotImplementedError(
        f"{name}: fastact has no second derivatives. Use PyTorch's own function where you need one"
    )


def _gradients(
    call: Call, proceed: Proceed, grad: Tensor, wanted: list[str], *dlogits: Tensor
) -> dict[str, Tensor]:
    """Of the wanted inputs. Autograd itself sums each over the axes that its input lacks."""
    function, principal = call.function, call.function.principal
    if function.is_loss:
        found = {principal: _of_loss(call, proceed, grad, *dlogits)}
    elif forms := BACKWARDS.get(function):
        backward = forms[0] if wanted == [principal] else forms[-1]
        outputs = backward.outputs
        results = proceed(Call(backward, call.arrays | {"grad": grad}, call.options, (None,) * len(outputs)))
        found = {output.gradient_of: result for output, result in zip(outputs, results, strict=True)}
    else:
        raise _no_second_derivative(call.name)
    for name in wanted:
        if name not in found:
            found[name] = _of_shift(call, name, found[principal])
    return {name: found[name] for name in wanted}


def _of_shift(call: Call, name: str, of_principal: Tensor) -> Tensor:
    factor = next(operand.shifts for operand in call.function.inputs if operand.name == name)
    if not factor:
        raise NotImplementedError(
            f"{call.name}: {name} requires grad, but fastact has no gradient for it."
            f" Pass {name}.detach()"
        )
    size = float(call.options.get(factor.lstrip("-"), 1)) * (-1 if "-" in factor else 1)
    return of_principal if size == 1 else of_principal / size


def _of_loss(call: Call, proceed: Proceed, grad: Tensor, dlogits: Tensor | None = None) -> Tensor:
    """Unless the forward's will do, it is made anew, so that `grad` comes before the rounding."""
    if not grad.ndim and (factor := grad.item()) == 1 and dlogits is not None:
        return dlogits
    arrays = {name: array for name, array in call.arrays.items() if name != "grad"}
    if grad.ndim or not abs(factor) < 1e38:
        arrays["grad"], factor = grad, 1.0
    return proceed(Call(FUNCTION[call.name], arrays, call.options | {"grad": factor}, (None, None)))[1]
