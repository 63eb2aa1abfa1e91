"""fastact from Python, and the plainer forms of itself that it must not lose to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np

import fastact
import operands
from case import ARGUMENTS, ELEMENTWISE, Case, K
from operands import Operands
from timing import Call

WEIGHTS = {
    "softmax_cross_entropy": ("weight", "sample_weight"),
    "sigmoid_cross_entropy": ("pos_weight", "sample_weight"),
    "logsumexp": ("b",),
}


def keywords(case: Case, data: Operands) -> dict[str, object]:
    """Only the keywords that a user would write, since each costs time in a small call."""
    options: dict[str, object] = {}
    if case.alone:
        options["grad"] = None
    elif case.out != "no out":
        options["out"] = data.outs if len(data.outs) > 1 else data.out
    if case.function == "geglu_tanh":
        options["approximate"] = "tanh"
    if case.weighted:
        options |= dict(zip(WEIGHTS[case.function], data.weights, strict=True))
    if case.smoothing:
        options["label_smoothing"] = case.smoothing
    if case.function == "prelu":
        options |= {"axis": -1} if data.x.ndim > 2 and data.second.ndim == 1 else {}
    elif case.takes("axis") and case.axis != -1:
        options["axis"] = case.axis
    if case.scale != 1:
        options["scale"] = case.scale
    if case.bias:
        options["bias"] = data.bias
    if case.mask == "causal":
        options["causal"] = True
    if case.mask == "where":
        options["where"] = data.keep
    if case.mask == "additive":
        options["bias"] = data.additive_mask
    return options


def bound(case: Case, data: Operands) -> Callable[[], object]:
    public = getattr(fastact, case.public_name)
    arguments, options = (*data.inputs, *ARGUMENTS.get(case.function, ())), keywords(case, data)
    # Passing keywords from a dict adds 100 ns, so the usual calls are spelt out as users do.
    match arguments, options:
        case [first], {"out": out, **others} if not others:
            return lambda: public(first, out=out)
        case [first, second], {"out": out, **others} if not others:
            return lambda: public(first, second, out=out)
    return partial(public, *arguments, **options)


def function(case: Case, data: Operands) -> Iterator[Call]:
    yield Call(bound(case, data))


def ufunc_arguments(case: Case, data: Operands) -> tuple[object, ...]:
    return (*data.inputs, *map(data.x.dtype.type, case.parameters), data.out)


def ufunc(case: Case, data: Operands) -> Iterator[Call]:
    if case.function in ELEMENTWISE:
        compiled = getattr(import_module("fastact.ufuncs"), case.name)
        yield Call(partial(compiled, *ufunc_arguments(case, data)))


def ufunc_of_slopes(case: Case, data: Operands) -> Iterator[Call]:
    slopes = operands.normal(case.shape, case, 0.25, seed=2)
    yield Call(partial(import_module("fastact.ufuncs").leaky_relu, data.x, slopes, data.out))


def prelu_of_slopes(case: Case, data: Operands) -> Iterator[Call]:
    slopes = operands.normal(case.shape, case, 0.25, seed=2)
    yield Call(lambda: fastact.prelu(data.x, slopes, out=data.out))


def serial(case: Case, data: Operands) -> Iterator[Call]:
    @contextmanager
    def one_thread() -> Iterator[None]:
        fastact.set_num_threads(1)
        yield
        fastact.set_num_threads(case.threads)

    if case.threads > 1:
        yield Call(bound(case, data), setting=one_thread)


def in_pieces(case: Case, data: Operands) -> Iterator[Call]:
    """A forward pass in calls that are too small for streaming stores."""
    step = 128 * K // case.shape[-1]
    pieces = [
        bound(case, Operands(data.x[row : row + step], (data.out[row : row + step],)))
        for row in range(0, len(data.x), step)
    ]

    def run() -> object:
        for piece in pieces:
            piece()
        return data.out

    yield Call(run)


def as_float32(case: Case, data: Operands) -> Iterator[Call]:
    wider = replace(case, dtype="float32")
    yield Call(bound(wider, operands.make(wider)), checked=False)


def in_c_order(case: Case, data: Operands) -> Iterator[Call]:
    plain = replace(case, layout="", others="")
    yield Call(bound(plain, operands.make(plain)), checked=False)


def unmasked(case: Case, data: Operands) -> Iterator[Call]:
    yield Call(bound(replace(case, mask="", bias=False), data), checked=False)


def plain_values(case: Case, data: Operands) -> Iterator[Call]:
    plain = replace(case, values="")
    yield Call(bound(plain, replace(operands.make(plain), outs=data.outs)), checked=False)


def its_logsumexp(case: Case, data: Operands) -> Iterator[Call]:
    yield Call(lambda: fastact.logsumexp(data.x, case.axis), checked=False)


def with_a_temporary(case: Case, data: Operands) -> Iterator[Call]:
    """The bias is added in a pass of its own, into a buffer that exists already."""
    spare = operands.empty(case.shape, case.dtype)
    rest = bound(replace(case, bias=False), replace(data, x=spare))
    yield Call(lambda: (np.add(data.x, data.bias, spare), rest())[1])


def reduced_by_ufunc(case: Case, data: Operands) -> Iterator[Call]:
    yield Call(partial(import_module("fastact.ufuncs").logaddexp.reduce, data.x, case.axis))


def reduced_by_numpy(case: Case, data: Operands) -> Iterator[Call]:
    yield Call(partial(np.logaddexp.reduce, data.x, case.axis))


def scipy_style(case: Case, data: Operands) -> Iterator[Call]:
    yield Call(special_call(fastact.special, case, data))


def special_call(module: object, case: Case, data: Operands) -> Callable[[], object]:
    """One element stands for a Python float."""
    name = {"sigmoid": "expit", "log_sigmoid": "log_expit"}.get(case.function, case.function)
    function, x = getattr(module, name), data.x.item() if case.size == 1 else data.x
    if case.weighted:
        return lambda: function(x, b=data.weights[0])
    return lambda: function(x)
