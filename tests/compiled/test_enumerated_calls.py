"""The binder and the general way agree on every small call, in its values or in its refusal."""

import sys
from functools import partial

import numpy as np
import pytest

import fastact
from enumerated_calls import KINDS, enumerated_calls
from fastact.api import entry
from fastact.catalogue import Role


def outcome(call):
    try:
        return call()
    except ValueError as error:
        return repr(error)


def bypass_binder(function, monkeypatch):
    module = sys.modules[f"fastact.functions.{function.module}"]
    monkeypatch.setattr(module, f"_{function.name}", partial(entry.general_way, function))


def described(results):
    return [(type(r), r.dtype, r.shape, r.tobytes()) for r in results]


@pytest.mark.thorough
@pytest.mark.parametrize("function", KINDS, ids=lambda function: function.name)
def test_both_ways_end_the_same(function, monkeypatch):
    if "cython" not in fastact.available_backends():
        pytest.skip("the cython backend is not installed")
    calls = list(enumerated_calls(function))
    with fastact.use_backend("cython"), monkeypatch.context() as patch:
        patch.setattr(entry, "proceed", lambda call: (None,) * len(call.out))
        quick = [call() for call in calls]  # no results, where the binder declines
    with fastact.use_backend("cython"):
        bypass_binder(function, monkeypatch)
        general = [outcome(call) for call in calls]

    for call, bound, expected in zip(calls, quick, general, strict=True):
        if bound:
            assert not isinstance(expected, str), f"the binder takes {call}, despite {expected}"
            assert described(bound) == described(expected), call
        elif not isinstance(expected, str):
            assert is_left_to_general_way(call, function), f"the binder declines {call}"
    assert any(quick)
    assert any(isinstance(expected, str) for expected in general)


def is_left_to_general_way(call, function):
    """A valid call is, if x is a scalar row or must broadcast, or if a parameter is a 0-d array."""
    x = call.arrays[function.principal]
    peers = [call.arrays.get(o.name, x).shape for o in function.inputs if o.role is Role.PEER]
    parameters = [call.arrays.get(name, x) for name in function.scalars_or_arrays]
    is_scalar_row = function.kernel.rowwise and "axis" in call.options and x.ndim == 0
    return (
        is_scalar_row
        or x.shape != np.broadcast_shapes(x.shape, *peers)
        or any(parameter.ndim == 0 for parameter in parameters)
    )
