"""The name and the arguments of each operator, as they follow from the catalogue.

An operator takes its function's `arguments` but `out`: inputs as tensors, then scalars. Saved
programs hold these names and orders, so a change to the catalogue's can break them.
"""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import torch

from fastact.api import scalars
from fastact.api.call import Call
from fastact.catalogue import FUNCTIONS, Function
from fastact.catalogue.schema import Option

NAMESPACE = "fastact"
_NOT_SELECTED_BY_ARGUMENTS = "soft", "tally"


def _names() -> dict[Function, str]:
    """A form is named after the field that holds it, as in `logsumexp_signed`."""
    names = {}
    for function in FUNCTIONS:
        names[function] = function.name
        for field in fields(function):
            form = getattr(function, field.name)
            if isinstance(form, Function) and field.name not in _NOT_SELECTED_BY_ARGUMENTS:
                names[form] = f"{function.name}_{field.name}"
    return names


NAME = _names()
NAMED = {name: function for function, name in NAME.items()}


def operator(name: str) -> Any:
    return getattr(getattr(torch.ops, NAMESPACE), name).default


def gradient_name(loss: Function) -> str:
    """Of the operator that takes the gradient of the loss and then its arguments, for dlogits."""
    return f"{loss.name}_gradient"


def parameter_list(function: Function) -> str:
    """In the language of PyTorch's schemas."""
    inputs = [f"Tensor{'?' * operand.optional} {operand.key}" for operand in function.inputs]
    parameters = [f"float {parameter.name}" for parameter in function.parameters]
    options = [f"{_type_of(option)} {option.name}" for option in function.options]
    return ", ".join([*inputs, *parameters, *options])


def _type_of(option: Option) -> str:
    """An axis may also be a name, but only for labelled arrays."""
    kind = "int[]" if "tuple" in option.annotation else option.annotation.split()[0]
    kind = "SymInt" if option.name == "num_segments" else kind  # it varies as a length does
    return kind + "?" * ("None" in option.annotation)


def to_arguments(call: Call) -> list[Any]:
    """What its operator takes. The call's inputs are tensors."""
    function = call.function
    inputs = [call.arrays.get(operand.name) for operand in function.inputs]
    parameters = [parameter(call, each.name) for each in function.parameters]
    return [*inputs, *parameters, *(_option(call, option) for option in function.options)]


def to_call(function: Function, arguments: Sequence[Any]) -> Call:
    """Undoes `to_arguments`."""
    count = len(function.inputs)
    inputs = zip(function.inputs, arguments[:count], strict=True)
    arrays = {operand.name: value for operand, value in inputs if value is not None}
    options = dict(zip(function.scalars, as_scalars(arguments[count:]), strict=True))
    return Call(function, arrays, options, (None,) * len(function.outputs))


def as_scalars(arguments: Sequence[Any]) -> list[Any]:
    """An operator's other arguments, with the axes as the binder takes them."""
    return [(tuple(a) if len(a) != 1 else a[0]) if isinstance(a, list) else a for a in arguments]


def parameter(call: Call, name: str) -> float:
    """A compiler's symbol is fixed at its present value, and another value compiles anew."""
    value = call.options[name]
    if isinstance(value, torch.SymInt | torch.SymFloat):
        return float(value)
    return scalars.real_number(call.name, name, value)


def _option(call: Call, option: Option) -> Any:
    value, kind = call.options[option.name], _type_of(option)
    if value is None and kind.endswith("?"):
        return None
    if kind.startswith("SymInt"):
        return scalars.length(call.name, option.name, value)
    if kind == "bool":
        return scalars.flag(call.name, option.name, value)
    if option.name == "reduction":
        return scalars.reduction(call.name, value)
    if kind.startswith("int[]"):
        several = value if isinstance(value, tuple | list) else [value]
        return [scalars.integer(call.name, option.name, each) for each in several]
    return scalars.integer(call.name, option.name, value) if kind.startswith("int") else value
