"""The softmax family, sparsemax, hardmax and logsumexp, forward and backward."""

import numpy as np

from fastact.backends.protocol import Array
from fastact.catalogue import ROW_KERNEL, Domain, Parameter
from fastact.operations import checks, launch
from fastact.operations.base import Call, Geometry, Operation, Placement, spread
from fastact.operations.checks import Shape
from fastact.operations.dtypes import DType, as_array, float_operands
from fastact.operations.memory import output

_SCALING = (
    Parameter("scale", 1.0, Domain.POSITIVE),
    Parameter("temperature", 1.0, Domain.POSITIVE),
)


class Rows(Operation):
    """Maps each row to a row of the same length."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.kernel = ROW_KERNEL[name]
        self.principal = "y" if name.endswith("_from_output") else "x"
        self.arrays = ("grad", self.principal) if "_backward" in name else ("x",)
        self.options = ("axis",)
        if self.kernel.takes_mask:
            self.arrays += ("where",)
        if self.kernel.takes_causal:
            self.options += ("scale", "temperature", "causal")

    def compute(self, call: Call) -> tuple[Array, ...]:
        arrays, dtype = float_operands(call, "where")
        x = arrays[self.principal]
        axes = self._axes(call, x.ndim)
        operands = {"x": x, **_mask(call, x.shape)}
        if "grad" in arrays:
            checks.check_broadcasts(call, "grad", arrays["grad"], x.shape)
            operands["grad"] = arrays["grad"]
        if self.name == "hardmax" and axes:
            checks.check_positions(call, x.shape[axes[0]], dtype)
        parameters = [_scale(call, dtype)] if self.kernel.parameters else []
        operands["out"] = output(call, 0, x.shape, dtype, list(arrays.values()))
        launch.rows(self.kernel, operands, axes, dtype, parameters, checks.flag(call, "causal"))
        return (operands["out"],)

    def geometry(self, call: Call) -> Geometry:
        ndim = np.ndim(call.x)
        axes = self._axes(call, ndim)
        if checks.flag(call, "causal"):
            axes = (ndim - 2, ndim - 1)
        return Geometry(ndim, call.trailing(ndim), (tuple(range(ndim)),), axes)

    def _axes(self, call: Call, ndim: int) -> tuple[int, ...]:
        axes = checks.row_axes(call, ndim, several=self.kernel.takes_mask)
        if checks.flag(call, "causal") and (ndim < 2 or axes != (ndim - 1,)):
            raise ValueError(
                f"{self.name}: causal needs {self.principal} to have two dimensions or more,"
                " and axis to be the last"
            )
        return axes


class LogSumExp(Operation):
    name = "logsumexp"
    kernel = ROW_KERNEL[name]
    arrays = ("x", "where")
    options = ("axis", "keepdims")

    def compute(self, call: Call) -> tuple[Array, ...]:
        arrays, dtype = float_operands(call, "where")
        x = arrays["x"]
        axes = checks.row_axes(call, x.ndim)
        mask = _mask(call, x.shape)
        shape = _shape(x, _reduced(x.ndim, axes, checks.flag(call, "keepdims")))
        firsts = x[*(slice(1 if axis in axes else None) for axis in range(x.ndim)), ...]
        result = output(call, 0, shape, dtype, [firsts.reshape(shape)] if x.size else [])
        per_row = result.reshape(_shape(x, _reduced(x.ndim, axes, True)))
        launch.rows(self.kernel, {"x": x, **mask, "result": per_row}, axes, dtype)
        return (result,)

    def geometry(self, call: Call) -> Geometry:
        ndim = np.ndim(call.x)
        axes = checks.row_axes(call, ndim)
        result = _reduced(ndim, axes, checks.flag(call, "keepdims"))
        return Geometry(ndim, call.trailing(ndim), (result,), axes)


class LogSumExpBackward(Operation):
    name = "logsumexp_backward"
    kernel = ROW_KERNEL[name]
    arrays = ("grad", "x", "where")
    options = ("axis", "keepdims")

    def compute(self, call: Call) -> tuple[Array, ...]:
        arrays, dtype = float_operands(call, "where")
        grad, x = arrays["grad"], arrays["x"]
        axes = checks.row_axes(call, x.ndim)
        mask = _mask(call, x.shape)
        forward = self._forward_result(call, grad.ndim, x.ndim, axes)
        checks.check_broadcasts(call, "grad", grad, _shape(x, forward))
        factor = spread(grad, forward[len(forward) - grad.ndim :], x.ndim)
        dx = output(call, 0, x.shape, dtype, [x])
        launch.rows(self.kernel, {"x": x, **mask, "factor": factor, "out": dx}, axes, dtype)
        return (dx,)

    def geometry(self, call: Call) -> Geometry:
        ndim, grad_ndim = np.ndim(call.x), np.ndim(call.arrays["grad"])
        axes = checks.row_axes(call, ndim)
        forward = self._forward_result(call, grad_ndim, ndim, axes)
        arrays = {**call.trailing(ndim), "grad": forward[len(forward) - grad_ndim :]}
        return Geometry(ndim, arrays, (tuple(range(ndim)),), axes)

    @staticmethod
    def _forward_result(call: Call, grad_ndim: int, ndim: int, axes: tuple[int, ...]) -> Placement:
        # A gradient with all of x's dimensions can only have come from keepdims.
        return _reduced(ndim, axes, checks.flag(call, "keepdims") or grad_ndim == ndim)


def _reduced(ndim: int, axes: tuple[int, ...], keepdims: bool) -> Placement:
    kept = [None if axis in axes else axis for axis in range(ndim)]
    return tuple(axis for axis in kept if keepdims or axis is not None)


def _shape(x: Array, placement: Placement) -> Shape:
    return tuple(1 if axis is None else x.shape[axis] for axis in placement)


def _mask(call: Call, shape: Shape) -> dict[str, Array]:
    if "where" not in call.arrays:
        return {}
    mask = as_array(call, "where", call.arrays["where"])
    if mask.dtype != bool:
        raise TypeError(f"{call.name}: where must be boolean, not {mask.dtype}")
    checks.check_broadcasts(call, "where", mask, shape)
    return {"mask": mask}


def _scale(call: Call, dtype: DType) -> float:
    scale, temperature = checks.parameter_values(call, _SCALING, dtype)
    checks.check_domain(call, "scale / temperature", scale / temperature, Domain.POSITIVE, dtype)
    return scale / temperature
