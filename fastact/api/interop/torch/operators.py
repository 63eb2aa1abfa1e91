"""Every function of the catalogue as an operator, `torch.ops.fastact.NAME`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from fastact.api.entry import way_into
from fastact.api.interop.torch import autograd, batching, fakes, gradients, schemas
from fastact.catalogue import FUNCTIONS, Function

# The operators last as long as this does.
LIBRARY = torch.library.Library(schemas.NAMESPACE, "FRAGMENT")

_TAGS = (
    torch.Tag.pt2_compliant_tag,
    getattr(torch.Tag, "needs_exact_strides", torch.Tag.needs_fixed_stride_order),
)


def register() -> None:
    for function in schemas.NAME:
        _register_function(function)
    for function in FUNCTIONS:
        if function.is_loss:
            _register_gradient_of(function)


def define(
    name: str, parameters: str, results: int, kernel: Callable[..., Any], fake: Callable[..., Any]
) -> None:
    returned = "Tensor" if results == 1 else f"({', '.join(['Tensor'] * results)})"
    LIBRARY.define(f"{name}({parameters}) -> {returned}", tags=_TAGS)
    LIBRARY.impl(name, partial(_unrecorded, kernel), "CompositeExplicitAutograd")
    if "num_segments" in parameters and hasattr(torch.library, "register_fake"):
        # Only such a fake may make up a length that depends on the values.
        torch.library.register_fake(f"{schemas.NAMESPACE}::{name}", fake, lib=LIBRARY)
    else:  # Fake tensors use this too. `register_fake` would read the stack's source each time.
        LIBRARY.impl(name, fake, "Meta")


def _unrecorded(kernel: Callable[..., Any], *arguments: Any) -> Any:
    """The operator has its node already, but fastact's functions would add another."""
    if not torch.is_grad_enabled():
        return kernel(*arguments)
    with torch.no_grad():
        return kernel(*arguments)


def define_gradient(
    name: str, parameters: str, kernel: Callable[..., Any], fake: Callable[..., Any]
) -> None:
    """An operator that a loss's backward pass calls, and that is no function of the catalogue."""
    define(name, parameters, 1, kernel, fake)
    LIBRARY.impl(name, partial(autograd.record_gradient_operator, name), "Autograd")
    _register_vmap(name, partial(batching.one_by_one, schemas.operator(name)))


def _register_function(function: Function) -> None:
    name, count = schemas.NAME[function], len(function.inputs)
    principal = function.arguments.index(function.principal)

    def kernel(*arguments: Any) -> Any:
        scalars = schemas.as_scalars(arguments[count:])
        results = way_into(function)(*arguments[:count], *scalars, None)
        if isinstance(results, Tensor):
            return fakes.as_promised(results, arguments[principal])
        return tuple(fakes.as_promised(result, arguments[principal]) for result in results)

    def fake(*arguments: Any) -> Any:
        results = fakes.results(schemas.to_call(function, arguments))
        return tuple(results) if results[1:] else results[0]

    define(name, schemas.parameter_list(function), len(function.outputs), kernel, fake)
    LIBRARY.impl(name, partial(autograd.record_operator, function), "Autograd")
    _register_vmap(name, partial(batching.as_one_call, function))


def _register_gradient_of(loss: Function) -> None:
    """A traced backward pass cannot read the number that scales dlogits, so this takes a tensor."""
    name, count = schemas.gradient_name(loss), len(loss.inputs)

    def kernel(grad: Tensor, *arguments: Any) -> Tensor:
        rest = [*schemas.as_scalars(arguments[count:]), None]
        dlogits = gradients.compute_dlogits(loss, grad, list(arguments[:count]), rest)
        return fakes.as_promised(dlogits, arguments[0])

    def fake(grad: Tensor, *arguments: Any) -> Tensor:
        return fakes.results(schemas.to_call(loss, arguments))[1]

    define_gradient(name, f"Tensor grad_loss, {schemas.parameter_list(loss)}", kernel, fake)


def _register_vmap(name: str, rule: Callable[..., Any]) -> None:
    if hasattr(torch.library, "register_vmap"):  # from PyTorch 2.5
        torch.library.register_vmap(f"{schemas.NAMESPACE}::{name}", rule, lib=LIBRARY)
