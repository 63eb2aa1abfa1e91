"""glu, which gates one half of an array by the other."""

import numpy as np

from fastact.backends.protocol import Array
from fastact.catalogue import KERNEL
from fastact.operations import checks, launch
from fastact.operations.base import Call, Geometry, Operation
from fastact.operations.dtypes import float_operands
from fastact.operations.memory import output


class Glu(Operation):
    options = ("axis",)

    def __init__(self, name: str) -> None:
        self.name = name
        self.kernel = KERNEL[name]
        self.arrays = ("grad", "x") if "grad" in self.kernel.inputs else ("x",)

    def compute(self, call: Call) -> tuple[Array, ...]:
        arrays, dtype = float_operands(call)
        x = arrays["x"]
        axis = _even_axis(call, x.shape)
        inputs = _gate_and_up(x, axis)
        if "grad" in arrays:
            checks.check_broadcasts(call, "grad", arrays["grad"], inputs[0].shape)
            result = output(call, 0, x.shape, dtype, [x])
            inputs, outputs = [arrays["grad"], *inputs], _gate_and_up(result, axis)
        else:
            result = output(call, 0, inputs[0].shape, dtype, inputs)
            outputs = [result]
        launch.elementwise(self.kernel, inputs, None, outputs, (), dtype)
        return (result,)

    def geometry(self, call: Call) -> Geometry:
        ndim = np.ndim(call.x)
        axis = _even_axis(call, np.shape(call.x))
        return Geometry(ndim, call.trailing(ndim), (tuple(range(ndim)),), (axis,), halved=axis)


def _even_axis(call: Call, shape: checks.Shape) -> int:
    axis = checks.one_axis(call, call.options["axis"], len(shape))
    if shape[axis] % 2:
        raise ValueError(f"{call.name}: x must have an even length along axis {axis}: {shape}")
    return axis


def _gate_and_up(array: Array, axis: int) -> list[Array]:
    before, half = (slice(None),) * axis, array.shape[axis] // 2
    return [array[*before, half:], array[*before, :half]]
