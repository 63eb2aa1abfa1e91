"""Inside @njit code, small calls of every kind give Python's values and refusals.

Numba compiles once for each signature, which is a choice of ranks and constants, and all of them
would take a quarter of an hour. So a signature is taken if it has a feature that no earlier one
had, and then all its calls run: every length, and every axis.
"""

from collections import defaultdict
from functools import cache

import pytest

import fastact
from enumerated_calls import KINDS, enumerated_calls
from example_calls import assert_close
from fastact.catalogue import Axis, Extent, Fit, Role

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.usefixtures("njit_extension")

CONSTANTS = "keepdims", "reduction", "grad"
WEIGHTS_AND_MASKS = {"weight", "sample_weight", "pos_weight", "where"}
BY_DEFAULT = {("glu", 2), ("prelu", 1), ("softmax", 0)}
SLOWEST_TO_COMPILE = {"softmax", "softmax_entropy", "softmax_cross_entropy", "logsumexp_backward"}


def signature_of(call):
    ranks = tuple((name, array.ndim) for name, array in call.arrays.items())
    options = tuple((k, v if k in CONSTANTS else type(v)) for k, v in call.options.items())
    return ranks, options


def is_mean(signature):
    return ("reduction", "mean") in signature[1]


def features_of(function, signature):
    """What the signature exercises, in terms that other functions may share."""
    ranks, options = map(dict, signature)
    ndim = ranks.pop(function.principal)
    placing = function.axis, options.get("axis"), options.get("keepdims")
    yield function.name, ndim
    yield *placing, options.get("reduction"), options.get("causal"), ndim
    operands = {o.name: o for o in function.inputs} | {"out": function.outputs[-1]}
    for name, rank in ranks.items():
        operand = operands[name]
        if operand.role is Role.OUTPUT:
            yield operand.extent, bool(operand.halves), options.get("keepdims"), rank, ndim
        elif (operand.extent, operand.fit) == (Extent.ENTRY, Fit.TRAILING):
            is_peer, is_halved = operand.role is Role.PEER, function.axis is Axis.HALVES
            yield is_peer, is_halved, rank, ndim
        elif options.get("axis") is type(None) and function.axis is Axis.SEVERAL:
            yield operand.extent, operand.fit, *placing, rank == ndim
        elif options.get("axis") is not tuple or ndim == 3:  # with fewer, two axes are all of them
            yield operand.role, operand.extent, operand.fit, *placing, rank, ndim


@cache
def chosen_calls():
    """For each function's name and rank of x, the calls of each signature that is taken."""
    chosen, seen = defaultdict(list), set()
    for function in KINDS:
        by_signature = defaultdict(list)
        for call in enumerated_calls(function):
            # The terms of a loss show where a weight or a mask lies, at half the compile time.
            if function.is_loss and call.arrays.keys() & WEIGHTS_AND_MASKS:
                call = call._replace(options=call.options | {"grad": None})
            by_signature[signature_of(call)].append(call)
        # A mean comes last: it takes no array as `grad`, and is the slowest to compile.
        for signature, calls in sorted(by_signature.items(), key=lambda item: is_mean(item[0])):
            if new := set(features_of(function, signature)) - seen:
                seen |= new
                ndim = dict(signature[0])[function.principal]
                chosen[function.name, ndim].append(calls)
    return chosen


def compiled(call):
    """A stand-in for the public function, which takes every call with this one's signature."""
    constants = {name: call.options[name] for name in CONSTANTS if name in call.options}
    variables = [name for name in call.arrays | call.options if name not in constants]
    arguments = [f"{name}={name}" for name in variables]
    arguments += [f"{name}={value!r}" for name, value in constants.items()]
    source = f"lambda {', '.join(variables)}: fastact.{call.name}({', '.join(arguments)})"
    function, refusals = numba.njit(eval(source)), []

    def stand_in(**given):
        if not refusals:  # Numba would try to compile it again for each call
            try:
                return function(*(given[name] for name in variables))
            except numba.TypingError as error:
                assert f"{call.name}: " in str(error), "it is not fastact that refuses"
                refusals.append(error)
        raise ValueError(refusals[0])

    return stand_in


def outcome(call, function=None):
    """The results, or None if the call is refused."""
    try:
        return call(function)
    except ValueError:
        return None


def marks_of(name, ndim):
    if (name, ndim) in BY_DEFAULT:
        return []
    if name in SLOWEST_TO_COMPILE and ndim >= 2:
        return [pytest.mark.thorough, pytest.mark.exhaustive]
    return [pytest.mark.thorough]


@pytest.mark.parametrize(
    ("name", "ndim"),
    [pytest.param(f.name, n, marks=marks_of(f.name, n)) for f in KINDS for n in range(4)],
)
def test_njit_agrees_with_python(name, ndim):
    signatures = chosen_calls()[name, ndim]
    assert signatures
    for calls in signatures:
        inside_njit = compiled(calls[0])
        for call in calls:
            with fastact.use_backend(fastact.available_backends()[0]):
                expected = outcome(call)
            got = outcome(call, inside_njit)
            assert (got is None) == (expected is None), call
            if expected is not None:
                try:
                    assert_close(got, expected)
                except AssertionError as error:
                    raise AssertionError(call) from error
