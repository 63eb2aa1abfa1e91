"""A call as a node of PyTorch's autograd graph. The catalogue says which function is its backward.

A node's own cost decides whether it beats PyTorch's, so it works on plain lists of arguments.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad

from fastact.api.call import Call, Results
from fastact.api.entry import way_into
from fastact.api.interop.torch import gradients, operands, schemas
from fastact.api.interop.torch.watchers import PLAIN_TENSORS, is_transformed
from fastact.catalogue import BACKWARDS, Function

_PLAIN = {*PLAIN_TENSORS, type(None), float, int}
_CONSTANT = {type(None), float, int, bool, str}


def check(call: Call) -> None:
    """Refuse what cannot be recorded."""
    if any(out is not None for out in call.out):
        raise ValueError(
            f"{call.name}: out does not work with autograd, but an argument requires grad. Drop"
            " out, or call it under torch.no_grad()"
        )
    if call.function.is_loss:
        _check_grad_of_loss(call.name, call.arrays.get("grad"), schemas.parameter(call, "grad"))


def _check_grad_of_loss(name: str, as_array: Any, as_number: Any) -> None:
    if as_array is not None or as_number != 1:
        raise ValueError(
            f"{name}: grad must be 1 or None while autograd records, since it scales dlogits"
            " but not the loss. Use (scale * loss).backward() instead"
        )


def no_forward_mode(subject: str) -> Exception:
    return NotImplementedError(
        f"{subject} has a tangent, but fastact has no forward mode. Use backward mode, or"
        " PyTorch's own function"
    )


def run(call: Call) -> Results:
    """The general way in, for a call that has passed `check`."""
    for name, value in call.arrays.items():
        if operands.is_plain_data(value):
            call = call.with_arrays(**{name: deepcopy(value)})  # nothing would notice a change
        elif not isinstance(value, Tensor):
            raise TypeError(
                f"{call.name}: {name} must be a tensor or a plain array, since another argument"
                f" requires grad, not {type(value).__name__}"
            )
    for name in (parameter.name for parameter in call.function.parameters):
        call = call.with_options(**{name: schemas.parameter(call, name)})
    function, arguments, count = call.function, call.arguments(), len(call.function.inputs)
    results = _apply((function, arguments[count:], None), *arguments[:count])
    return results if len(call.out) > 1 else (results,)


def record(function: Function, arguments: list[Any]) -> Any:
    """The binder's way in, for plain tensors. None leaves the call to `run`."""
    count = len(function.inputs)
    inputs, rest = arguments[:count], arguments[count:]
    if not (_PLAIN.issuperset(map(type, inputs)) and _CONSTANT.issuperset(map(type, rest))):
        return None
    if is_transformed() or (function.is_loss and rest[0] != 1):
        return None
    return _apply((function, rest, None), *inputs)


def record_operator(function: Function, *arguments: Any) -> Any:
    """An operator's way in."""
    count = len(function.inputs)
    inputs, rest = arguments[:count], [*schemas.as_scalars(arguments[count:]), None]

    def attach(results: Any) -> Any:
        if function.is_loss:
            _check_grad_of_loss(function.name, inputs[function.arguments.index("grad")], rest[0])
        return _apply((function, rest, results), *inputs)

    return _run_and_attach(schemas.NAME[function], arguments, attach)


def record_gradient_operator(name: str, *arguments: Any) -> Any:
    return _run_and_attach(name, arguments, lambda dx: without_derivative(name, dx, *arguments))


def without_derivative(name: str, gradient: Tensor, *sources: Any) -> Tensor:
    """The gradient, with a node that raises if it is differentiated by what it depends on."""
    return bare_apply(FirstDerivative)((name, gradient), *sources)


def _run_and_attach(name: str, arguments: Sequence[Any], attach: Callable[[Any], Any]) -> Any:
    """As PyTorch's own operators do it, so that each of nested `torch.func` levels gets a node.

    `torch.library.register_autograd` would not work under `torch.func.grad`.
    """
    tensors = [value for value in arguments if isinstance(value, Tensor)]
    if any(forward_ad.unpack_dual(tensor).tangent is not None for tensor in tensors):
        raise no_forward_mode(f"{name}: an input")
    with torch._C._AutoDispatchBelowAutograd():
        results = schemas.operator(name)(*arguments)
    if not (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)):
        return results
    with enable_single_level_autograd_function():
        return attach(results)


def bare_apply(node: Any) -> Callable[..., Any]:
    """The node's `apply`, less a wrapper in Python that is only there for `torch.func`."""
    apply: Callable[..., Any] = super(torch.autograd.Function, node).apply
    return apply


class FastactFunction(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, call: tuple[Function, list[Any], Any], *inputs: Any) -> Any:
        """`call` holds the function, its other arguments, and its results if it has run."""
        function, rest, results = call
        if results is None:
            results = way_into(function)(*inputs, *rest)
        saved, constants = gradients.to_save(function, inputs, results), {}
        for index, value in enumerate(saved):
            if value is not None and not isinstance(value, Tensor):
                saved[index], constants[index] = None, value
        if type(results) is tuple and (function.is_loss or function in BACKWARDS):
            context.mark_non_differentiable(results[1])  # a sign, or dlogits
            context.set_materialize_grads(False)
        context.save_for_backward(*saved)
        context.call = function, rest, constants
        return results

    @staticmethod
    def backward(context: Any, grad: Tensor | None, *_: Tensor) -> Results:
        function, rest, constants = context.call
        saved, wanted = list(context.saved_tensors), context.needs_input_grad[1:]
        for index, value in constants.items():
            saved[index] = value
        if grad is None:
            return None, *[None] * len(wanted)
        return None, *gradients.of_inputs(function, grad, saved, rest, wanted)


class FirstDerivative(torch.autograd.Function):  # type: ignore[misc]
    """Without it, a second derivative would silently take the first for a constant."""

    @staticmethod
    def forward(context: Any, call: tuple[str, Tensor], *_: Any) -> Tensor:
        context.function_name, gradient = call
        return gradient

    @staticmethod
    def backward(context: Any, _: Tensor) -> None:
        raise gradients.no_second_derivative(context.function_name)


_apply = bare_apply(FastactFunction)
