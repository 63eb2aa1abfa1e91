"""Random valid calls of any function, made from its entry in the catalogue."""

from typing import NamedTuple

import numpy as np

import fastact
from fastact.catalogue import Axis, Domain, Extent, Kind, Role


class RandomCall(NamedTuple):
    name: str
    arrays: dict
    options: dict
    axes: dict  # for each array, the axis of x that each of its own runs along

    def __call__(self, **replacements):
        results = getattr(fastact, self.name)(**self.arrays | self.options | replacements)
        return results if isinstance(results, tuple) else (results,)


def random_call(function, rng, max_ndim=3):
    """Optional operands come and go, and those that may broadcast often lack leading axes."""
    ndim = int(rng.integers(1, max_ndim + 1))
    shape = tuple(int(n) for n in rng.choice([2, 4, 4, 6], ndim))  # equal ones hide a transposition
    options, row_axes = _options(function, ndim, rng)
    if function.soft and rng.random() < 0.5:
        function, options = function.soft, options | {"ignore_index": None}

    arrays, axes = {}, {}
    for operand in function.inputs:
        if operand.optional and rng.random() < 0.4:
            continue
        own = [a for a in range(ndim) if operand.extent is Extent.ENTRY or a not in row_axes]
        if operand.role not in (Role.PRINCIPAL, Role.TARGET) and function.axis is not Axis.CHANNELS:
            own = own[rng.integers(len(own)) :] if own and rng.random() < 0.5 else own
        halved = () if operand.halves or function.axis is not Axis.HALVES else row_axes
        lengths = [shape[a] // 2 if a in halved else shape[a] for a in own]
        if operand.kind is Kind.MASK:
            values = rng.random(lengths) < 0.8
        elif operand.kind is Kind.INDEX:
            values = rng.integers(shape[-1], size=lengths)
        else:
            values = rng.normal(0, 2, lengths)
        arrays[operand.name], axes[operand.name] = np.asarray(values), own

    if function.target_check:
        weights = np.exp(arrays["labels"]) * arrays.get("where", True)
        arrays["labels"] = weights / weights.sum(-1, keepdims=True).clip(1e-9)
    if "keepdims" in options and len(function.inputs) > 2:
        options["keepdims"] = False  # the gradient above has none of the summed axes
    return RandomCall(function.name, arrays, options, axes)


def _options(function, ndim, rng):
    options = {
        p.name: float(rng.uniform(0.1, 0.9) + (p.domain is Domain.NOT_BELOW_PREVIOUS))
        for p in function.parameters
    }
    axis = int(rng.integers(ndim))
    row_axes = {axis} if function.axis is not Axis.NONE else {ndim - 1}
    if function.axis is not Axis.NONE:
        options["axis"] = axis - ndim * int(rng.integers(2))
    if function.axis is Axis.CHANNELS:
        row_axes = set(range(ndim)) - row_axes
    if function.axis is Axis.SEVERAL and rng.random() < 0.3:
        row_axes = {a for a in range(ndim) if a == axis or rng.random() < 0.5}
        options["axis"] = None if len(row_axes) == ndim else tuple(row_axes)
    choices = {
        "causal": [False, ndim > 1 and row_axes == {ndim - 1}],
        "keepdims": [False, True],
        "reduction": ["mean", "sum", "none"],
        "ignore_index": [None, 1],
    }
    for name in filter(choices.__contains__, function.scalars):
        options[name] = choices[name][rng.integers(len(choices[name]))]
    if function.approximated:
        options["approximate"] = ["none", "tanh"][rng.integers(2)]
    return options, row_axes
