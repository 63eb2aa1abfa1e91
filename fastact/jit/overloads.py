"""What a call of a public function becomes inside `@njit` code, given its arguments' types."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import register_jitable

from fastact.catalogue import KERNEL, ROW_KERNEL
from fastact.jit import arrays
from fastact.jit.compiler import define
from fastact.jit.scalars import inlined

Given = dict[str, Any]  # the types of the arguments that the caller gave, other than None


def implementation(function: Callable[..., Any], arguments: Any, keywords: Any) -> Any:
    name = function.__name__
    # Numba cannot compile keyword-only parameters, and has no use for annotations.
    signature = inspect.Signature(
        [
            inspect.Parameter(p.name, p.POSITIONAL_OR_KEYWORD, default=p.default)
            for p in inspect.signature(function).parameters.values()
        ]
    )
    given = {
        argument: kind
        for argument, kind in signature.bind(*arguments, **keywords).arguments.items()
        if isinstance(kind, types.Type) and not isinstance(kind, types.NoneType | types.Omitted)
    }
    body, names = (_rows if name in ROW_KERNEL else _elementwise)(name, given)
    return define(name, str(signature)[1:-1], body, np=np, **names)


def _elementwise(name: str, given: Given) -> tuple[str, dict[str, Any]]:
    kernel = KERNEL[_with_approximation(name, given)]
    sources = [*kernel.inputs, *given.keys() & {"bias"}]
    parameters = [parameter.name for parameter in kernel.parameters]
    real = _real_type(name, given, sources)
    _require_numbers(name, given, parameters)
    if name == "prelu" and ("axis" in given or _ndim(given["x"]) > 2 > _ndim(given["weight"]) > 0):
        raise TypingError("prelu: in @njit code, leave out axis and give weight x's dimensions")
    if not any(isinstance(given.get(argument), types.Array) for argument in [*sources, "out"]):
        if "out" in given:
            raise TypingError(f"{name}: out must be an array, and so must an input")
        return f"run({_tuple(sources + parameters)})", {"run": inlined(kernel.name, real)}

    _check_out(name, given, real, max(_ndim(given[s]) for s in sources), len(kernel.outputs))
    fresh = f"np.empty(common_shape({_tuple(sources)}), np.{real})"
    several = len(kernel.outputs) > 1
    outputs = ["*out" if several else "out"] if "out" in given else [fresh] * len(kernel.outputs)
    operands = _tuple(outputs + [_converted(given, s, real) for s in sources + parameters])
    body = f"run({operands})[{f':{len(kernel.outputs)}' if several else 0}]"
    return body, {"run": arrays.elementwise_call(kernel), "common_shape": arrays.common_shape}


def _rows(name: str, given: Given) -> tuple[str, dict[str, Any]]:
    kernel = ROW_KERNEL[name]
    x = "y" if "y" in given else "x"
    if not _ndim(given[x]):
        raise TypingError(f"{name}: {x} must be an array with at least one dimension")
    real = _real_type(name, given, [x, *given.keys() & {"grad"}])
    _check_out(name, given, real, given[x].ndim, 1)
    _require_numbers(name, given, ["scale", "temperature"])
    if not isinstance(given.get("axis", types.intp), types.Integer):
        raise TypingError(f"{name}: in @njit code, axis must be an integer")
    operands = {
        "x": _converted(given, x, real),
        "out": "out" if "out" in given else f"np.empty({x}.shape, np.{real})",
    }
    if "grad" in given:
        operands["grad"] = _converted(given, "grad", real)
    if kernel.parameters:
        operands["scale"] = f"checked_scale(scale, temperature, np.{real})"
    if "where" in given:
        if getattr(given["where"], "dtype", None) != types.boolean:
            raise TypingError(f"{name}: where must be a boolean array")
        operands["mask"] = "where"
    if "causal" in given:
        operands["visible"] = f"visible({x}.shape, axis, causal)"
    body = f"run({_tuple(list(operands.values()))}, checked_axis(axis, {x}.ndim))[1]"
    return body, {"run": arrays.rows_call(kernel, tuple(operands)), **_ROW_HELPERS}


def _checked_axis(axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise np.exceptions.AxisError("axis is out of bounds")
    return axis - ndim if axis >= 0 else axis


def _checked_scale(scale: float, temperature: float, real: Any) -> Any:
    if not (temperature > 0 and 0 < real(scale / temperature) < np.inf):
        raise ValueError("scale, temperature and their ratio must be finite and positive")
    return real(scale / temperature)


def _visible(shape: tuple[int, ...], axis: int, causal: bool) -> Any:
    """How many entries each row sees, as a column."""
    if causal and (len(shape) < 2 or (axis != -1 and axis != len(shape) - 1)):
        raise ValueError("causal needs two dimensions or more, and axis to be the last")
    queries = shape[len(shape) - 2] if causal else 1
    counts = np.empty((queries, 1), np.int64)
    for row in range(queries):
        counts[row, 0] = shape[axis] - queries + 1 + row
    return counts


_ROW_HELPERS = {
    "checked_axis": register_jitable(_checked_axis),
    "checked_scale": register_jitable(_checked_scale),
    "visible": register_jitable(_visible),
}


def _with_approximation(name: str, given: Given) -> str:
    form = getattr(given["approximate"], "literal_value", None) if "approximate" in given else False
    if form not in ("none", False, "tanh", True):
        raise TypingError(f"{name}: approximate must be the constant 'none', 'tanh' or a boolean")
    family, *rest = name.split("_")
    return "_".join([family, "tanh", *rest]) if form in ("tanh", True) else name


def _real_type(name: str, given: Given, sources: list[str]) -> types.Float:
    """Numba's literals are float64, so a scalar counts only as the function's own input."""
    elements = {
        source: getattr(given.get(source), "dtype", given.get(source)) for source in sources
    }
    for source, element in elements.items():
        if not _is_real(element) or not isinstance(given[source], types.Array | type(element)):
            raise TypingError(f"{name}: {source} must be float32, float64, integer or boolean")
    deciding = [source for source in sources if isinstance(given[source], types.Array)]
    deciding = deciding or [source for source in sources if source in ("x", "y", "gate")]
    single = all(elements[source] == types.float32 for source in deciding)
    return types.float32 if single else types.float64


def _is_real(kind: Any) -> bool:
    return isinstance(kind, types.Integer | types.Boolean) or kind in (types.float32, types.float64)


def _require_numbers(name: str, given: Given, parameters: list[str]) -> None:
    for parameter in given.keys() & parameters:
        if not _is_real(given[parameter]):
            raise TypingError(f"{name}: {parameter} must be a real number")


def _check_out(name: str, given: Given, real: types.Float, ndim: int, count: int) -> None:
    if "out" not in given:
        return
    outs = given["out"].types if isinstance(given["out"], types.BaseTuple) else [given["out"]]
    if len(outs) != count or not all(
        isinstance(out, types.Array) and out.mutable and (out.dtype, out.ndim) == (real, ndim)
        for out in outs
    ):
        raise TypingError(f"{name}: out must be {count} writable {ndim}-D array(s) of {real}")


def _converted(given: Given, argument: str, real: types.Float) -> str:
    if not isinstance(given.get(argument), types.Array):
        return f"np.{real}({argument})"
    return argument if given[argument].dtype == real else f"{argument}.astype(np.{real})"


def _ndim(kind: Any) -> int:
    return kind.ndim if isinstance(kind, types.Array) else 0


def _tuple(expressions: list[str]) -> str:
    return f"({', '.join(expressions)},)"
