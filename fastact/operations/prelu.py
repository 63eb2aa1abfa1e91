"""prelu, whose slopes are an array, and whose backward pass sums a gradient for them."""

import numpy as np

from fastact.backends.protocol import Array
from fastact.catalogue import KERNEL, ROW_KERNEL
from fastact.operations import checks, launch
from fastact.operations.base import Call, Geometry, Operation, Placement, spread
from fastact.operations.checks import Shape
from fastact.operations.dtypes import DType, float_operands
from fastact.operations.memory import output


class Prelu(Operation):
    name = "prelu"
    kernel = KERNEL[name]
    arrays = ("x", "weight", "bias")
    options = ("axis",)

    def compute(self, call: Call) -> tuple[Array, ...]:
        arrays, dtype, weight = _operands(call)
        x = arrays["x"]
        y = output(call, 0, x.shape, dtype, [x])
        launch.elementwise(self.kernel, [x, weight], arrays.get("bias"), [y], (), dtype)
        return (y,)

    def geometry(self, call: Call) -> Geometry:
        ndim = np.ndim(call.x)
        weight = _placement(call, np.shape(call.arrays["weight"]), ndim)
        results = (tuple(range(ndim)), weight)[: len(self.results)]
        return Geometry(ndim, {**call.trailing(ndim), "weight": weight}, results)


class PreluBackward(Operation):
    name = "prelu_backward"
    kernel = ROW_KERNEL[name]
    arrays = ("grad", "x", "weight", "bias")
    options = ("axis",)
    results = ("dx", "dweight")

    def compute(self, call: Call) -> tuple[Array, ...]:
        arrays, dtype, weight = _operands(call)
        x = arrays["x"]
        dx = output(call, 0, x.shape, dtype, [arrays["grad"], x])
        dweight = output(call, 1, arrays.pop("weight").shape, dtype)
        # Each slope's row is all that it broadcasts over. Adding axes of length 1 never copies.
        row_axes = tuple(axis for axis, length in enumerate(weight.shape) if length == 1)
        operands = {**arrays, "factor": weight, "out": dx, "result": dweight.reshape(weight.shape)}
        launch.rows(self.kernel, operands, row_axes, dtype)
        return dx, dweight

    geometry = Prelu.geometry


def _operands(call: Call) -> tuple[dict[str, Array], DType, Array]:
    """The arrays, their type, and the weight with as many dimensions as x."""
    arrays, dtype = float_operands(call)
    x, weight = arrays["x"], arrays["weight"]
    for name in arrays.keys() - {"x", "weight"}:
        checks.check_broadcasts(call, name, arrays[name], x.shape)
    placement = _placement(call, weight.shape, x.ndim)
    if weight.ndim > max(x.ndim, 1) or any(
        length != 1 and (axis is None or length != x.shape[axis])
        for axis, length in zip(placement, weight.shape, strict=True)
    ):
        along = "" if call.options["axis"] is None else f" along axis {call.options['axis']}"
        raise ValueError(
            f"{call.name}: weight of shape {weight.shape} does not fit x of shape {x.shape}{along}"
        )
    return arrays, dtype, spread(weight, placement, x.ndim)


def _placement(call: Call, weight: Shape, ndim: int) -> Placement:
    if call.options["axis"] is not None:
        axis = checks.one_axis(call, call.options["axis"], ndim)
        if len(weight) > 1:
            raise ValueError(f"{call.name}: with axis, weight must be 1-D, not of shape {weight}")
        return (axis,) * len(weight)
    if ndim > 2 and len(weight) == 1 and weight[0] > 1:
        raise ValueError(
            f"{call.name}: say which axis of x the 1-D weight lies along:"
            " axis=1 as in PyTorch, or axis=-1 as in ONNX"
        )
    return tuple(axis if axis >= 0 else None for axis in range(ndim - len(weight), ndim))
