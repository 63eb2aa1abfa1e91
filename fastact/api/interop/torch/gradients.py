"""What a node of the autograd graph saves, and what it gives each of its inputs.

Autograd may adopt any gradient as a `.grad`, so each has memory that nobody else holds. It sums
each over the axes that its input lacks, and then rounds it to that input's type.

The backward functions are called as a user would call them. So under a trace they become operators,
and with `create_graph` they get nodes that refuse a second derivative.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fastact.api.entry import as_call, way_into
from fastact.api.interop.torch import operands, schemas, watchers
from fastact.catalogue import BACKWARDS, FROM_OUTPUT, FUNCTION, Function
from fastact.functions.activations import identity

_LARGE_BYTES = 128 << 10  # below this, a copy costs hardly more than avoiding it

# Both are private to PyTorch. Without either, `_is_spare` says no, which costs only a copy.
_count_owners = getattr(torch._C, "_storage_Use_Count", None)
_keeps_graph = getattr(torch._C._autograd, "_get_current_graph_task_keep_graph", None)


def to_save(function: Function, inputs: Sequence[Any], results: Any) -> list[Any]:
    """The inputs, and then any dlogits that may be used again.

    If the function `saves` its result, that stands for x, and a shape for each other tensor.
    """
    saved = list(inputs)
    if function.saves:
        saved[0] = results
        for index in range(1, len(saved)):
            if saved[index] is not None and function.inputs[index].name not in function.saves:
                saved[index] = getattr(saved[index], "shape", ())
    elif function.is_loss and type(results) is tuple and type(dlogits := results[1]) is Tensor:
        # A large one becomes a second owner of its memory, so `_is_spare` can see the first go.
        saved.append(dlogits.detach() if dlogits.nbytes >= _LARGE_BYTES else dlogits)
    return saved


def of_inputs(
    function: Function, grad: Tensor, saved: list[Any], rest: list[Any], wanted: tuple[bool, ...]
) -> list[Tensor | None]:
    """`saved` is from `to_save`, and `rest` holds the forward's other arguments."""
    if grad.layout is not torch.strided:  # as from an embedding with sparse=True
        grad = grad.to_dense()
    wants_others = True in wanted[1:]
    if function.is_loss:
        results = _of_logits(function, grad, saved, rest)
    elif function.saves:
        results = _from_output(function, grad, saved, rest)
    elif forms := BACKWARDS.get(function):
        wants_all = wants_others and True in wanted[1 : len(forms[-1].outputs)]
        results = way_into(forms[-1 if wants_all else 0])(grad, *saved, *rest)
    else:
        raise no_second_derivative(function.name)
    # They come in the order of the inputs, which begins with the principal.
    gradients = list(results) if type(results) is tuple else [results]
    for index in range(len(gradients), len(wanted)):
        if wants_others and wanted[index]:
            gradients.append(_of_shift(function, index, gradients[0], grad, saved, rest, wanted[0]))
        else:
            gradients.append(None)
    if wants_others or type(results) is tuple:  # an input that is no tensor must get None
        return [
            each if is_wanted else None for each, is_wanted in zip(gradients, wanted, strict=True)
        ]
    return gradients


def no_second_derivative(name: str) -> Exception:
    return NotImplementedError(
        f"{name}: fastact has no second derivatives. Use PyTorch's own function where you need one"
    )


def _from_output(function: Function, grad: Tensor, saved: list[Any], rest: list[Any]) -> Tensor:
    backward = FROM_OUTPUT[function]
    others = [
        saved[function.arguments.index(operand.name)] if operand.name in function.saves else None
        for operand in backward.inputs[2:]
    ]
    return way_into(backward)(grad, saved[0], *others, *rest)


def _of_shift(
    function: Function,
    index: int,
    dx: Tensor,
    grad: Tensor,
    saved: list[Any],
    rest: list[Any],
    is_dx_wanted: bool,
) -> Tensor:
    """The gradient of an input that is added to x, or to a multiple of x, such as a bias."""
    name, factor = function.inputs[index].name, function.inputs[index].shifts
    if not factor:
        raise NotImplementedError(
            f"{function.name}: {name} requires grad, but fastact has no gradient for it."
            f" Pass {name}.detach()"
        )
    gradient = dx
    if factor != "1" and rest[place := function.scalars.index(factor.lstrip("-"))] != 1:
        # Dividing dx would round twice. Given the output, the factor does nothing but scale dx.
        gradient = _from_output(function, grad, saved, [*rest[:place], 1.0, *rest[place + 1 :]])
    if factor.startswith("-"):
        return -gradient
    if gradient is not dx or not is_dx_wanted:
        return gradient
    if type(dx) is not Tensor:  # it is traced, and the compiler drops a copy that is needless
        return dx.clone()
    will_be_summed = getattr(saved[index], "shape", saved[index]).numel() != dx.numel()
    return dx if will_be_summed else _copy(dx)


def _of_logits(loss: Function, grad: Tensor, saved: list[Any], rest: list[Any]) -> Tensor:
    """Unless the forward's will do, it is made anew, so that `grad` comes before the rounding."""
    count = len(loss.inputs)
    if torch.is_grad_enabled() or not watchers.may_read(grad):
        call = operands.as_tensors(as_call(loss, *saved[:count], *rest))
        return schemas.operator(schemas.gradient_name(loss))(grad, *schemas.to_arguments(call))
    if len(saved) > count and not grad.ndim and grad.item() == 1:
        dlogits = saved[count]
        return dlogits if dlogits.nbytes >= _LARGE_BYTES and _is_spare(dlogits) else _copy(dlogits)
    return compute_dlogits(loss, grad, saved[:count], rest)


def compute_dlogits(loss: Function, grad: Tensor, inputs: list[Any], rest: list[Any]) -> Tensor:
    """`grad` takes the place of the loss's own, which is the first of `rest`."""
    factor = 1.0 if grad.ndim else grad.item()
    if grad.ndim or not abs(factor) < 1e38:  # only an array may hold an overflowed loss scale
        inputs[loss.arguments.index("grad")], factor = grad, 1.0
    return way_into(FUNCTION[loss.name])(*inputs, factor, *rest[1:])[1]


def is_graph_kept() -> bool:
    """Whether the backward pass that is running may be run again."""
    return _keeps_graph is None or bool(_keeps_graph())


def _is_spare(saved: Tensor) -> bool:
    """Whether neither the caller nor a later backward pass can see this tensor's memory."""
    if _count_owners is None or is_graph_kept():
        return False
    storage = saved.untyped_storage()
    return bool(_count_owners(storage._cdata) == 2)  # the tensor, and `storage`


def _copy(tensor: Tensor) -> Tensor:
    """`clone` starts sooner. `identity` reuses the memory of freed results, with no page faults."""
    return tensor.clone() if tensor.nbytes < _LARGE_BYTES else identity(tensor)
