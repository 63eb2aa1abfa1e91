"""What a node of the autograd graph gives each of its inputs.

Autograd may adopt any of these as a `.grad`, so each has memory that nobody else holds. It sums
each over the axes that its input lacks, and then rounds it to that input's type.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastact.api.entry import way_into
from fastact.api.interop.widening import Gradients, in_float32
from fastact.catalogue import BACKWARDS, FUNCTION, Extent, Function
from fastact.functions.activations import identity

_LARGE_BYTES = 128 << 10  # below this, a copy costs hardly more than avoiding it

# Both are private to PyTorch. Without either, `_is_spare` says no, which costs only a copy.
_count_owners = getattr(torch._C, "_storage_Use_Count", None)
_keeps_graph = getattr(torch._C._autograd, "_get_current_graph_task_keep_graph", None)


def of_inputs(
    function: Function, grad: Tensor, saved: list[Any], rest: list[Any], wanted: tuple[bool, ...]
) -> Gradients:
    """`saved` holds the forward's inputs, then any dlogits. `rest` is its other arguments."""
    if grad.layout is not torch.strided:  # as from an embedding with sparse=True
        grad = grad.to_dense()
    if function.is_loss:
        results = [_of_logits(function, grad, saved, rest)]
        return _by_input(function, results, saved, rest, wanted)
    if not (forms := BACKWARDS.get(function)):
        raise no_second_derivative(function.name)
    backward = forms[-1] if any(wanted[1:]) else forms[0]
    if grad.itemsize == 2 and _would_round_twice(function, saved, rest, wanted):
        compute = partial(_by_backward, function, backward, rest, wanted)
        return in_float32(compute, backward, [grad, *saved], rest)
    return _by_backward(function, backward, rest, wanted, grad, *saved)


def _by_backward(
    function: Function,
    backward: Function,
    rest: list[Any],
    wanted: tuple[bool, ...],
    grad: Tensor,
    *inputs: Any,
) -> Gradients:
    results = way_into(backward)(grad, *inputs, *rest)
    results = results if type(results) is tuple else [results]
    return _by_input(function, results, inputs, rest, wanted)


def _by_input(
    function: Function,
    results: Sequence[Tensor],
    inputs: Sequence[Any],
    rest: list[Any],
    wanted: tuple[bool, ...],
) -> Gradients:
    """The results come in the order of the inputs, which begins with the principal."""
    gradients: Gradients = [None] * len(wanted)
    for index, is_wanted in enumerate(wanted):
        if not is_wanted:
            continue
        if index < len(results):
            gradients[index] = results[index]
        elif (divisor := _divisor(function, index, rest)) != 1:
            gradients[index] = results[0] / divisor
        elif wanted[0] and inputs[index].numel() == results[0].numel():
            gradients[index] = _copy(results[0])  # no sum will set the two apart
        else:
            gradients[index] = results[0]
    return gradients


def no_second_derivative(name: str) -> Exception:
    return NotImplementedError(
        f"{name}: fastact has no second derivatives. Use PyTorch's own function where you need one"
    )


def _divisor(function: Function, index: int, rest: list[Any]) -> float:
    """What turns the principal's gradient into that of an input that shifts it, such as a bias."""
    name, factor = function.inputs[index].name, function.inputs[index].shifts
    if not factor:
        raise NotImplementedError(
            f"{function.name}: {name} requires grad, but fastact has no gradient for it."
            f" Pass {name}.detach()"
        )
    if factor == "1":
        return 1
    size: float = rest[function.scalars.index(factor.lstrip("-"))]
    return -size if "-" in factor else size


def _would_round_twice(
    function: Function, inputs: list[Any], rest: list[Any], wanted: tuple[bool, ...]
) -> bool:
    """Whether a gradient has yet to be divided or summed after the backward function gives it."""
    if not any(wanted[1:]) and len(function.kernel.inputs) == 1 and not function.kernel.rowwise:
        return False  # the commonest case, in which nothing can broadcast x
    shapes = {
        index: value.shape
        for index, value in enumerate(inputs)
        if hasattr(value, "shape") and function.inputs[index].extent is Extent.ENTRY
    }
    distinct = set(shapes.values())
    whole = distinct.pop() if len(distinct) == 1 else np.broadcast_shapes(*distinct)
    for index, shape in shapes.items():
        if wanted[index]:
            is_divided = function.inputs[index].shifts and abs(_divisor(function, index, rest)) != 1
            if is_divided or shape != whole:
                return True
    return False


def _of_logits(function: Function, grad: Tensor, saved: list[Any], rest: list[Any]) -> Tensor:
    """Unless the forward's will do, it is made anew, so that `grad` comes before the rounding."""
    count = len(function.inputs)
    inputs, factor = saved[:count], 1.0 if grad.ndim else grad.item()
    as_array = grad.ndim or not abs(factor) < 1e38
    if saved[count:] and not as_array and factor == 1:
        dlogits = saved[count]
        return dlogits if dlogits.nbytes >= _LARGE_BYTES and _is_spare(dlogits) else _copy(dlogits)
    if as_array:
        inputs[function.arguments.index("grad")], factor = grad, 1.0
    return way_into(FUNCTION[function.name])(*inputs, factor, *rest[1:])[1]


def to_save(dlogits: Tensor) -> Tensor:
    """A large one becomes a second owner of its memory, so `_is_spare` can see the first go."""
    return dlogits.detach() if dlogits.nbytes >= _LARGE_BYTES else dlogits


def _is_spare(saved: Tensor) -> bool:
    """Whether neither the caller nor a later backward pass can see this tensor's memory."""
    if _count_owners is None or _keeps_graph is None or _keeps_graph():
        return False
    storage = saved.untyped_storage()
    return bool(_count_owners(storage._cdata) == 2)  # the tensor, and `storage`


def _copy(tensor: Tensor) -> Tensor:
    """`clone` starts sooner. `identity` reuses the memory of freed results, with no page faults."""
    return tensor.clone() if tensor.nbytes < _LARGE_BYTES else identity(tensor)
