"""Eager PyTorch: its own kernels, forward and backward, with `out=` and without autograd."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch._C import _nn as nn  # what torch.nn.functional calls, and it takes `out`

from case import BETA, CAP, LOSSES, SLOPE, THRESHOLD, Case
from contestants import pytorch_losses
from contestants.adapters import in_memory_order, numpy_copier, staged
from fastact.catalogue import GATES
from operands import Operands
from timing import Call

aten = torch.ops.aten
SELU = (1.6732632423543772, 1.0507009873554805, 1)

# Each writes to y, or to d in a backward pass, and returns it. Row functions take the axis last.
FORWARD: dict[str, Callable] = {
    "step": lambda x, y: torch.gt(x, 0, out=y),
    "identity": lambda x, y: y.copy_(x),
    "linear": lambda x, y: torch.mul(x, SLOPE, out=y),
    "relu": lambda x, y: torch.clamp_min(x, 0, out=y),
    "relu6": lambda x, y: torch.clamp(x, 0, 6, out=y),
    "relu_squared": lambda x, y: torch.clamp_min(x, 0, out=y).mul_(y),
    "leaky_relu": lambda x, y: nn.leaky_relu(x, 0.01, out=y),
    "threshold": lambda x, y: torch.threshold(x, THRESHOLD, 0, out=y),
    "hard_tanh": lambda x, y: torch.clamp(x, -1, 1, out=y),
    "hard_sigmoid": lambda x, y: nn.hardsigmoid(x, out=y),
    "hard_swish": lambda x, y: nn.hardswish(x, out=y),
    "hard_shrink": lambda x, y: torch.hardshrink(x, 0.5, out=y),
    "soft_shrink": lambda x, y: nn.softshrink(x, 0.5, out=y),
    "softsign": lambda x, y: torch.div(x, torch.abs(x, out=y).add_(1), out=y),
    "exponential": lambda x, y: torch.exp(x, out=y),
    "elu": lambda x, y: nn.elu(x, out=y),
    "selu": lambda x, y: nn.elu(x, *SELU, out=y),
    "celu": lambda x, y: nn.elu(x, out=y),
    "sigmoid": lambda x, y: torch.sigmoid(x, out=y),
    "tanh": lambda x, y: torch.tanh(x, out=y),
    "tanh_shrink": lambda x, y: torch.sub(x, torch.tanh(x, out=y), out=y),
    "silu": lambda x, y: nn.silu(x, out=y),
    "swish": lambda x, y: torch.mul(x, BETA, out=y).sigmoid_().mul_(x),
    "mish": lambda x, y: nn.mish(x, out=y),
    "gelu": lambda x, y: nn.gelu(x, out=y),
    "gelu_tanh": lambda x, y: nn.gelu(x, approximate="tanh", out=y),
    "softplus": lambda x, y: nn.softplus(x, out=y),
    "log_sigmoid": lambda x, y: nn.log_sigmoid(x, out=y),
    "softcap": lambda x, y: torch.mul(x, 1 / CAP, out=y).tanh_().mul_(CAP),
    "logit": lambda x, y: torch.logit(x, out=y),
    "log1mexp": lambda x, y: torch.neg(x, out=y).expm1_().neg_().log_(),
    "softplus_inverse": lambda x, y: torch.expm1(x, out=y).log_(),
    "glu": lambda x, y, axis: nn.glu(x, axis, out=y),
    "softmax": lambda x, y, axis: torch._softmax(x, axis, False, out=y),
    "log_softmax": lambda x, y, axis: torch._log_softmax(x, axis, False, out=y),
    "softmin": lambda x, y, axis: torch._softmax(torch.neg(x, out=y), axis, False, out=y),
    "logsumexp": lambda x, y, axis: torch.logsumexp(x, axis, out=y),
    "hardmax": lambda x, y, axis: y.zero_().scatter_(axis, x.max(axis, keepdim=True).indices, 1),
}

_threshold = aten.threshold_backward.grad_input
_leaky_relu = aten.leaky_relu_backward.grad_input
_hard_tanh = aten.hardtanh_backward.grad_input
_hard_sigmoid = aten.hardsigmoid_backward.grad_input
_hard_shrink = aten.hardshrink_backward.grad_input
_elu = aten.elu_backward.grad_input
_sigmoid = aten.sigmoid_backward.grad_input
_tanh = aten.tanh_backward.grad_input
_silu = aten.silu_backward.grad_input
_gelu = aten.gelu_backward.grad_input
_softplus = aten.softplus_backward.grad_input
_glu = aten.glu_backward.grad_input
_softmax = torch._softmax_backward_data
_log_softmax = torch._log_softmax_backward_data

FROM_OUTPUT: dict[str, Callable] = {
    "relu": lambda g, y, d: _threshold(g, y, 0, grad_input=d),
    "leaky_relu": lambda g, y, d: _leaky_relu(g, y, 0.01, True, grad_input=d),
    "elu": lambda g, y, d: _elu(g, 1, 1, 1, True, y, grad_input=d),
    "selu": lambda g, y, d: _elu(g, *SELU, True, y, grad_input=d),
    "sigmoid": lambda g, y, d: _sigmoid(g, y, grad_input=d),
    "tanh": lambda g, y, d: _tanh(g, y, grad_input=d),
    "softmax": lambda g, y, d, axis: _softmax(g, y, axis, y.dtype, grad_input=d),
    "log_softmax": lambda g, y, d, axis: _log_softmax(g, y, axis, y.dtype, out=d),
    "softmin": lambda g, y, d, axis: _softmax(g, y, axis, y.dtype, grad_input=d).neg_(),
}


def _by_way_of_output(function: str) -> Callable:
    """PyTorch's only backward kernel for these takes y, so from x it must compute that first."""
    forward, backward = FORWARD[function], FROM_OUTPUT[function]
    return lambda g, x, d, *axis: backward(g, forward(x, d, *axis), d, *axis)


BACKWARD: dict[str, Callable] = {
    "step": lambda g, x, d: d.zero_(),
    "identity": lambda g, x, d: d.copy_(g),
    "linear": lambda g, x, d: torch.mul(g, SLOPE, out=d),
    "relu": FROM_OUTPUT["relu"],
    "relu6": lambda g, x, d: _hard_tanh(g, x, 0, 6, grad_input=d),
    "relu_squared": lambda g, x, d: torch.clamp_min(x, 0, out=d).add_(d).mul_(g),
    "leaky_relu": FROM_OUTPUT["leaky_relu"],
    "threshold": lambda g, x, d: _threshold(g, x, THRESHOLD, grad_input=d),
    "hard_tanh": lambda g, x, d: _hard_tanh(g, x, -1, 1, grad_input=d),
    "hard_sigmoid": lambda g, x, d: _hard_sigmoid(g, x, grad_input=d),
    "hard_swish": lambda g, x, d: aten.hardswish_backward.default(g, x),
    "hard_shrink": lambda g, x, d: _hard_shrink(g, x, 0.5, grad_input=d),
    "soft_shrink": lambda g, x, d: _hard_shrink(g, x, 0.5, grad_input=d),
    "softsign": lambda g, x, d: torch.div(g, torch.abs(x, out=d).add_(1).mul_(d), out=d),
    "exponential": lambda g, x, d: torch.exp(x, out=d).mul_(g),
    "elu": lambda g, x, d: _elu(g, 1, 1, 1, False, x, grad_input=d),
    "selu": lambda g, x, d: _elu(g, *SELU, False, x, grad_input=d),
    "celu": lambda g, x, d: _elu(g, 1, 1, 1, False, x, grad_input=d),
    "tanh_shrink": lambda g, x, d: torch.tanh(x, out=d).mul_(d).mul_(g),
    "silu": lambda g, x, d: _silu(g, x, grad_input=d),
    "swish": lambda g, x, d: _silu(g, torch.mul(x, BETA, out=d), grad_input=d),
    "mish": lambda g, x, d: aten.mish_backward.default(g, x),
    "gelu": lambda g, x, d: _gelu(g, x, grad_input=d),
    "gelu_tanh": lambda g, x, d: _gelu(g, x, approximate="tanh", grad_input=d),
    "softplus": lambda g, x, d: _softplus(g, x, 1, 20, grad_input=d),
    "log_sigmoid": lambda g, x, d: torch.neg(x, out=d).sigmoid_().mul_(g),
    "softcap": lambda g, x, d: _tanh(g, torch.mul(x, 1 / CAP, out=d).tanh_(), grad_input=d),
    "logit": lambda g, x, d: aten.logit_backward.grad_input(g, x, grad_input=d),
    "log1mexp": lambda g, x, d: torch.div(g, torch.expm1(x, out=d), out=d),
    "softplus_inverse": lambda g, x, d: torch.div(g, torch.neg(x, out=d).expm1_(), out=d).neg_(),
    "glu": lambda g, x, d, axis: _glu(g, x, axis, grad_input=d),
    "logsumexp": lambda g, x, d, axis: FORWARD["softmax"](x, d, axis).mul_(g.unsqueeze(axis)),
    "hardmax": lambda g, x, d, axis: d.zero_(),
} | {
    function: _by_way_of_output(function)
    for function in ("sigmoid", "tanh", "softmax", "log_softmax", "softmin")
}


def weighted_logsumexp(x: Tensor, b: Tensor, spare: Tensor, axis: int) -> Tensor:
    top = x.amax(axis, keepdim=True)
    return torch.sub(x, top, out=spare).exp_().mul_(b).sum(axis).log_().add_(top.squeeze(axis))


def softmax_entropy(x: Tensor, y: Tensor, axis: int) -> Tensor:
    log_p = x.log_softmax(axis)
    return torch.sum(log_p.exp().mul_(log_p), axis, out=y).neg_()


def softmax_entropy_backward(g: Tensor, x: Tensor, d: Tensor, axis: int) -> Tensor:
    """It is softmax's backward, for the gradient -g log(p)."""
    log_p = x.log_softmax(axis)
    p = log_p.exp()
    return _softmax(log_p.mul_(-g.unsqueeze(axis)), p, axis, p.dtype, grad_input=d)


def prelu_backward(g: Tensor, x: Tensor, weight: Tensor, *_: Tensor) -> tuple[Tensor, Tensor]:
    dx, terms = aten._prelu_kernel_backward.default(g, x, weight)
    return dx, terms.sum_to_size(weight.shape)


def _gated(activation: str, direction: str) -> Callable:
    forward, backward = FORWARD[activation], BACKWARD[activation]
    if direction == "forward":
        return lambda gate, up, y: forward(gate, y).mul_(up)
    return lambda g, gate, up, dgate, dup: (
        backward(g, gate, dgate).mul_(up),
        forward(gate, dup).mul_(g),
    )


FORWARD["prelu"] = lambda x, weight, y: aten._prelu_kernel.default(x, weight)
FORWARD["logaddexp"] = lambda a, b, y: torch.logaddexp(a, b, out=y)
BACKWARD["logaddexp"] = lambda g, a, b, da, db: (
    torch.sub(a, b, out=da).sigmoid_().mul_(g),
    torch.sub(g, da, out=db),
)
FORWARD["logdiffexp"] = lambda a, b, y: torch.sub(b, a, out=y).expm1_().neg_().log_().add_(a)
BACKWARD["logdiffexp"] = lambda g, a, b, da, db: (
    torch.div(g, torch.sub(b, a, out=da).expm1_(), out=da).neg_(),
    torch.sub(g, da, out=db),
)
FORWARD["softmax_entropy"], BACKWARD["softmax_entropy"] = softmax_entropy, softmax_entropy_backward
BACKWARD["prelu"] = prelu_backward
for name in GATES.keys() - {"glu"}:
    FORWARD[name], BACKWARD[name] = _gated(GATES[name], "forward"), _gated(GATES[name], "backward")
OPERATIONS = {"forward": FORWARD, "backward": BACKWARD, "from_output": FROM_OUTPUT}
# These read x again after they have written to their output, or give one of another shape.
NEED_A_SPARE = ("softsign", "tanh_shrink", "swish", "logsumexp")


def _tensor(array: NDArray) -> Tensor:
    if array.dtype == "bfloat16":
        return torch.from_numpy(array.view("int16")).view(torch.bfloat16)
    return torch.from_numpy(array)


def _copier(target: NDArray, source: NDArray) -> Callable[[], object]:
    if min(source.strides, default=0) < 0:  # which a tensor cannot have
        return numpy_copier(target, source)
    return partial(_tensor(target).copy_, _tensor(source))


def _first_step(case: Case, data: Operands, x: Tensor, y: Tensor) -> Callable[[], Tensor] | None:
    """What fastact fuses into its kernel, as one pass from x to y."""
    if case.bias:
        return partial(torch.add, x, _tensor(data.bias), out=y)
    if data.keep is not None:
        return partial(torch.add, _tensor(data.additive_mask), x, alpha=case.scale, out=y)
    return partial(torch.mul, x, case.scale, out=y) if case.scale != 1 else None


def _calls(case: Case, data: Operands) -> Iterator[Call]:
    if case.function in LOSSES:
        yield from pytorch_losses.calls(
            case, *map(_tensor, (*data.inputs, data.out, *data.weights))
        )
    operation = OPERATIONS[case.direction].get(case.function)
    if operation is None:
        return
    inputs, outs = [*map(_tensor, data.inputs)], [*map(_tensor, data.outs)]
    axis = [case.axis] if case.takes("axis") and case.function != "prelu" else []
    if case.others == "broadcast grad":
        inputs[0] = inputs[0].expand(case.shape)
    place = int(case.direction != "forward")  # of x
    x = inputs[place]
    spare = torch.empty(x.shape, dtype=x.dtype) if case.function in NEED_A_SPARE else outs[0]

    if case.weighted:
        yield Call(partial(weighted_logsumexp, x, _tensor(data.weights[0]), spare, case.axis))
    elif first_step := _first_step(case, data, x, spare):
        rest = partial(operation, *inputs[:place], spare, *inputs[place + 1 :], *outs, *axis)
        if case.direction == "backward" and case.scale != 1:
            yield Call(lambda: (first_step(), rest().mul_(case.scale))[1])
        else:
            yield Call(lambda: (first_step(), rest())[1])
    elif case.out == "no out":
        yield Call(lambda: operation(*inputs, *map(torch.empty_like, outs), *axis))
    else:
        yield Call(partial(operation, *inputs, *outs, *axis))


@in_memory_order
def calls(case: Case, data: Operands) -> Iterator[Call]:
    """Most of its kernels take strides, but a copy and a vectorised pass may be faster."""
    is_strided = not all(array.flags.c_contiguous for array in (*data.inputs, *data.outs))
    if is_strided:
        yield from staged(_calls, _copier, packs=True)(case, data)
    # Its row kernels and its gelu give wrong results in an `out` that is not in C order.
    needs_c_order = case.takes("axis") or "gelu" in GATES.get(case.function, case.function)
    if case.layout != "reversed" and (data.out.flags.c_contiguous or not needs_c_order):
        yield from staged(_calls, _copier)(case, data)
