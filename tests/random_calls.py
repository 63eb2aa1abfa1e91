"""Random valid calls of any function, made from its entry in the catalogue."""

from typing import NamedTuple

import numpy as np

import fastact
from fastact.catalogue import ACTIVATION, Axis, Domain, Extent, Fit, Kind, Role


class RandomCall(NamedTuple):
    name: str
    arrays: dict
    options: dict
    axes: dict  # for each array, the axis of x that each of its own runs along

    def __call__(self, **replacements):
        results = getattr(fastact, self.name)(**self.arrays | self.options | replacements)
        results = results if isinstance(results, tuple) else (results,)
        return tuple(result for result in results if result is not None)


def random_call(function, rng, max_ndim=3):
    """Optional operands come and go, and those that may broadcast often lack leading axes."""
    ndim = int(rng.integers(1, max_ndim + 1))
    shape = tuple(int(n) for n in rng.choice([2, 4, 4, 6], ndim))  # equal ones hide a transposition
    options, row_axes = _options(function, ndim, rng)
    if function.axis is Axis.SEGMENTS:
        return _on_segments(function, shape, options, rng)
    if is_soft := function.soft and rng.random() < 0.5:
        function, options = function.soft, options | {"ignore_index": None}

    arrays, axes = {}, {}
    for operand in function.inputs:
        if operand.optional and rng.random() < 0.4:
            continue
        if operand.or_scalar:
            if options.get("reduction", "none") != "none" or options[operand.name] is None:
                continue
            del options[operand.name]
        is_kept = operand.extent is Extent.ROW and options.get("keepdims")
        operand = operand._replace(fit=Fit.KEPT) if is_kept else operand
        own = _own_axes(function, operand, ndim, row_axes, rng)
        halved = () if operand.halves or function.axis is not Axis.HALVES else row_axes
        lengths = [shape[a] // 2 if a in halved else shape[a] for a in own]
        if operand.fit is Fit.KEPT:
            lengths = [1 if a in row_axes else shape[a] for a in own]
        if operand.kind is Kind.MASK:
            values = rng.random(lengths) < 0.8
        elif operand.kind is Kind.INDEX:
            values = rng.integers(shape[min(row_axes)], size=lengths)
        elif operand.nonnegative or operand.role is Role.TARGET or is_bounded(function):
            values = rng.uniform(0.1, 0.9, lengths)
        else:
            values = rng.normal(0, 2, lengths)
        if np.ndim(values) == 0 and operand.or_scalar:
            options[operand.name] = float(values)
        else:
            arrays[operand.name], axes[operand.name] = np.asarray(values), own

    if function.name.startswith("logdiffexp"):
        arrays["a"], arrays["b"] = abs(arrays["a"]) + 0.1, -abs(arrays["b"])
        arrays = {name: np.asarray(array) for name, array in arrays.items()}
    if is_soft:
        weights = np.exp(arrays["labels"]) * arrays.get("where", True)
        arrays["labels"] = weights / weights.sum(options["axis"], keepdims=True).clip(1e-9)
    return RandomCall(function.name, arrays, options, axes)


def _on_segments(function, shape, options, rng):
    """The axis of the offsets, or of the segments, is none of x's."""
    axis, count = options["axis"] % len(shape), 3
    ids = rng.integers(count, size=shape[axis])
    ids = np.sort(ids) if rng.random() < 0.5 else ids
    if rng.random() < 0.6:
        arrays, axes = {"segment_ids": ids}, {"segment_ids": [axis]}
        options |= {"num_segments": count} if "num_segments" in function.scalars else {}
    else:
        arrays, axes = {"offsets": np.sort(ids).searchsorted(range(count + 1))}, {"offsets": [None]}
    for operand in (operand for operand in function.inputs if operand.kind is Kind.FLOAT):
        own = [None if a == axis and operand.extent is Extent.ROW else a for a in range(len(shape))]
        if operand.role is not Role.PRINCIPAL and rng.random() < 0.3:
            own = own[rng.integers(len(own)) :]
        values = rng.normal(0, 2, [count if a is None else shape[a] for a in own])
        arrays[operand.name], axes[operand.name] = values, own
    return RandomCall(function.name, arrays, options, axes)


def is_bounded(function):
    activation = ACTIVATION.get(function.name.removesuffix("_backward"))
    return activation and activation.domain[0] == 0


def _own_axes(function, operand, ndim, row_axes, rng):
    if operand.extent is Extent.COLUMN:
        return list(row_axes)
    has_all = operand.extent is Extent.ENTRY or operand.fit is Fit.KEPT
    own = [axis for axis in range(ndim) if has_all or axis not in row_axes]
    is_whole = operand.role in (Role.PRINCIPAL, Role.TARGET) or function.axis is Axis.CHANNELS
    if is_whole or not own or rng.random() < 0.5:
        return own
    cut = rng.integers(len(own))
    return own[: cut + 1] if operand.fit is Fit.LEADING else own[cut:]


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
    if function.signed:
        options["return_sign"] = bool(rng.integers(2))
    if function.alone and rng.random() < 0.2:
        options["grad"] = None
    if function.approximated:
        options["approximate"] = ["none", "tanh"][rng.integers(2)]
    return options, row_axes
