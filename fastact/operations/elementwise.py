"""Activations and gated functions, forward and backward."""

import numpy as np

from fastact.backends.protocol import Array
from fastact.catalogue import KERNEL
from fastact.operations import checks, launch
from fastact.operations.base import Call, Geometry, Operation
from fastact.operations.dtypes import float_operands
from fastact.operations.memory import output


class Elementwise(Operation):
    """Its inputs broadcast together, as a ufunc's do. A bias broadcasts to them."""

    def __init__(self, kernel: str, name: str = "") -> None:
        self.kernel = KERNEL[kernel]
        self.name = name or kernel
        self.arrays = self.kernel.inputs + (("bias",) if self.kernel.takes_bias else ())
        self.options = tuple(parameter.name for parameter in self.kernel.parameters)
        self.results = self.kernel.outputs
        self.principal = next(name for name in self.arrays if name != "grad")

    def compute(self, call: Call) -> tuple[Array, ...]:
        arrays, dtype = float_operands(call)
        parameters = checks.parameter_values(call, self.kernel.parameters, dtype)
        bias = arrays.pop("bias", None)
        inputs = list(arrays.values())
        shape = checks.common_shape(call, {name: array.shape for name, array in arrays.items()})
        if bias is not None:
            checks.check_broadcasts(call, "bias", bias, shape)
        outputs = tuple(output(call, i, shape, dtype, inputs) for i in range(len(self.results)))
        launch.elementwise(self.kernel, inputs, bias, outputs, parameters, dtype)
        return outputs

    def geometry(self, call: Call) -> Geometry:
        ndim = max(np.ndim(call.arrays[name]) for name in self.kernel.inputs)
        return Geometry(ndim, call.trailing(ndim), (tuple(range(ndim)),) * len(self.results))
