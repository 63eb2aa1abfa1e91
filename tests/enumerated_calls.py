"""Every small call of each kind of function, valid or not: ranks 0 to 3, and lengths 1 to 3.

One operand at a time takes every shape, beside every shape of x and every choice of the options
that place operands. The other operands are absent, or have a shape that fits.
"""

import zlib
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

import fastact
from fastact.catalogue import FUNCTIONS, Axis, Extent, Kind, Role

SHAPES = [shape for rank in range(4) for shape in product((1, 2, 3), repeat=rank)]


def _kind_of(function):
    """All that decides where its operands lie."""
    operands = tuple(
        (o.role, o.extent, o.kind, o.fit, o.optional, bool(o.halves)) for o in function.operands
    )
    return function.axis, function.kernel.rowwise, operands


# The first function of each kind. Segments have a rule of their own, and not the placements.
_PLACED = [function for function in FUNCTIONS if function.axis is not Axis.SEGMENTS]
KINDS = [*{_kind_of(function): function for function in reversed(_PLACED)}.values()][::-1]


class EnumeratedCall(NamedTuple):
    name: str
    arrays: dict  # read-only, but for `out`
    options: dict

    def __call__(self, function=None):
        """The results, as a tuple. `function` stands in for the public one."""
        arguments = self.arrays | self.options
        if "out" in arguments:
            arguments["out"] = arguments["out"].copy()
        results = (function or getattr(fastact, self.name))(**arguments)
        results = results if isinstance(results, tuple) else (results,)
        return tuple(result for result in results if result is not None)

    def __repr__(self):
        shapes = {name: array.shape for name, array in self.arrays.items()}
        return f"{self.name} with shapes {shapes} and options {self.options}"


def enumerated_calls(function):
    """Floats are float64."""
    for x in _shapes_of_x(function):
        for options in _options(function, len(x)):
            for shapes in _shapes(function, x, options):
                yield EnumeratedCall(function.name, _arrays(function, shapes, options), options)


def _shapes_of_x(function):
    """Exchanging 2 with 3 in all of a call's shapes makes no new case, unless x is cut in two."""
    if function.axis is Axis.HALVES:
        return SHAPES
    return [shape for shape in SHAPES if next((n for n in shape if n != 1), 2) == 2]


def _options(function, ndim):
    axes = [*range(ndim - 1), -1, ndim]  # the last is out of range
    if function.axis in (Axis.SEVERAL, Axis.CHANNELS):
        axes += [None]
    if function.axis is Axis.SEVERAL:
        axes += combinations(range(ndim), 2)
    choices = {"axis": axes, "keepdims": [False, True], "reduction": ["mean", "none"]}
    names = [name for name in choices if name in function.scalars]
    for values in product(*map(choices.get, names)):
        options = dict(zip(names, values, strict=True))
        yield options
        if "causal" in function.scalars and options["axis"] in (0, -1, None):
            yield options | {"causal": True}


def _shapes(function, x, options):
    """The shape of each array that is given, by name."""
    fitting = {o.name: _fitting(function, o, x, options) for o in function.inputs if not o.optional}
    yield fitting
    if options.get("axis") == len(x) > 0 or options.get("causal"):
        return  # these options are refused, or place nothing
    varied = [o.name for o in function.inputs if o.role is not Role.PRINCIPAL]
    if len(function.outputs) == 1 or function.is_loss:
        varied += ["out"]
    for name, shape in product(varied, SHAPES):
        if len(shape) <= len(x) + 1 and shape != fitting.get(name):
            yield fitting | {name: shape}


def _fitting(function, operand, x, options):
    if operand.kind is Kind.INDEX:
        return tuple(n for axis, n in enumerate(x) if options["axis"] not in (axis, axis - len(x)))
    is_smaller = operand.extent is Extent.ROW or function.axis is Axis.HALVES
    return () if is_smaller and operand.role is not Role.PRINCIPAL else x


def _arrays(function, shapes, options):
    kinds = {operand.name: operand.kind for operand in function.inputs}
    arrays = {name: _values(name, kinds.get(name), shape) for name, shape in shapes.items()}
    if function.soft:
        logits, labels = shapes["logits"], shapes["labels"]
        axis = options["axis"]
        if axis < len(logits) > 0:
            if labels == logits:
                weights = _values("labels", Kind.FLOAT, labels)
                arrays["labels"] = _frozen(weights / weights.sum(axis, keepdims=True))
            else:
                arrays["labels"] = _frozen(arrays["labels"] % logits[axis])
    return arrays


@cache
def _values(name, kind, shape):
    """No two floats are alike, so an operand that lies along the wrong axis shows."""
    rng = np.random.default_rng([zlib.crc32(name.encode()), *shape])
    if kind is Kind.MASK:
        return _frozen(rng.random(shape) < 0.7)
    if kind is Kind.INDEX:
        return _frozen(rng.integers(6, size=shape))
    is_signed = name in ("x", "logits", "gate")
    return _frozen(rng.normal(size=shape) if is_signed else rng.uniform(0.1, 0.9, shape))


def _frozen(values):
    array = np.array(values)
    array.flags.writeable = False
    return array
