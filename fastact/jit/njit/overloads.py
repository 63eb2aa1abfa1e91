"""What a call of a public function becomes inside `@njit` code, given its arguments' types.

It is a few lines of source, written from the function's entry in the catalogue. They follow the
rules of fastact.api: types are checked here, and values and shapes when the code runs.
"""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import TypingError, types
from numba.extending import register_jitable

from fastact.catalogue import Axis, Extent, Function, Kind, Operand, Role, Source
from fastact.jit.compiler import define
from fastact.jit.njit import arrays, overlap
from fastact.jit.njit.scalars import inlined


def implementation(
    function: Function, public: Callable[..., Any], arguments: Any, keywords: Any
) -> Any:
    # Numba cannot compile keyword-only parameters, and has no use for annotations.
    signature = inspect.Signature(
        [
            inspect.Parameter(p.name, p.POSITIONAL_OR_KEYWORD, default=p.default)
            for p in inspect.signature(public).parameters.values()
        ]
    )
    given = {
        argument: kind
        for argument, kind in signature.bind(*arguments, **keywords).arguments.items()
        if isinstance(kind, types.Type) and not isinstance(kind, types.NoneType | types.Omitted)
    }
    writer = Writer(function, given)
    writer.write()
    return define(function.name, str(signature)[1:-1], writer.lines, **_HELPERS, run=writer.run)


class Writer:
    """`given` has the types of the arguments that the caller gave, other than None."""

    def __init__(self, function: Function, given: dict[str, Any]) -> None:
        self.function, self.given = function, given
        if self.constant("approximate", False, "none", "tanh", True) in ("tanh", True):
            self.function = function.approximated or function
        self.kernel = self.function.kernel
        self.lines: list[str] = []
        self.run: Any = None
        self.inputs = [o for o in function.inputs if o.name in given or not o.optional]
        self.real = self.real_type()

    def refuse(self, fault: str) -> TypingError:
        return TypingError(f"{self.function.name}: {fault}")

    def fail_if(self, condition: str, fault: str) -> None:
        self.lines += [f"if {condition}: raise ValueError({f'{self.function.name}: {fault}'!r})"]

    def constant(self, name: str, default: Any, *others: Any) -> Any:
        value = getattr(self.given[name], "literal_value", None) if name in self.given else default
        if value not in (default, *others):
            raise self.refuse(f"{name} must be one of the constants {(default, *others)}")
        return value

    def is_array(self, name: str) -> bool:
        return isinstance(self.given.get(name), types.Array)

    def ndim(self, name: str) -> int:
        return self.given[name].ndim if self.is_array(name) else 0

    def real_type(self) -> Any:
        """Numba's literals are float64, so a scalar counts only as the function's own input."""
        elements = {}
        for operand in self.inputs:
            kind = self.given.get(operand.name)
            element = kind.dtype if self.is_array(operand.name) else kind  # type: ignore[union-attr]
            if operand.kind is Kind.MASK:
                if not isinstance(element, types.Boolean | types.Integer):
                    raise self.refuse(f"{operand.name} must be a boolean array, or one of 0 and 1")
            elif not _is_real(element):
                raise self.refuse(f"{operand.name} must be float32, float64, integer or boolean")
            else:
                elements[operand.name] = element
        deciding = [name for name in elements if self.is_array(name)] or [self.function.principal]
        floats = {elements[name] for name in deciding if isinstance(elements[name], types.Float)}
        return types.float32 if floats == {types.float32} else types.float64

    def write(self) -> None:
        function = self.function
        if function.is_loss or function.split_operands or any(o.additive for o in function.outputs):
            raise self.refuse("this function is not available inside @njit code")
        for parameter in function.parameters:
            if parameter.name in self.given and not _is_real(self.given[parameter.name]):
                raise self.refuse(f"{parameter.name} must be a real number")
        if self.kernel.rowwise and not self.ndim(function.principal):
            raise self.refuse(f"{function.principal} must be an array with at least one dimension")
        if any(self.is_array(operand.name) for operand in self.inputs):
            self.on_arrays()
        elif "out" in self.given:
            raise self.refuse("out must be an array, and so must an input")
        else:
            names = (*(o.name for o in self.inputs), *(p.name for p in function.parameters))
            self.run = inlined(self.kernel, names, self.real)
            self.lines += [f"return run({_tuple(*names)})"]

    def on_arrays(self) -> None:
        joint = [o.name for o in self.inputs if o.role in (Role.PRINCIPAL, Role.PEER)]
        ndim = max(map(self.ndim, joint))
        scalars = self.parameters() | self.options(ndim)
        self.lines += [f"shape_ = common_shape({_tuple(*joint)})"]
        outputs = self.outputs(ndim)
        sources = {operand.name: self.source(operand, outputs) for operand in self.inputs}
        operands = sources | outputs | scalars
        self.run = arrays.array_call(self.function, tuple(operands), ndim, "axis" in self.given)
        self.lines += [f"run({_tuple(*operands.values())}, shape_, axis_)"]
        results = [
            f"{name}[()]" if operand.extent is Extent.ROW and self.gives_scalar(ndim) else name
            for operand, name in zip(self.function.outputs, outputs.values(), strict=True)
        ]
        self.lines += [f"return {', '.join(results)}"]

    def gives_scalar(self, ndim: int) -> bool:
        return ndim == 1 and "out" not in self.given and not self.constant("keepdims", False, True)

    def parameters(self) -> dict[str, str]:
        names: list[str] = []
        for name, _, domain, source, _ in self.kernel.parameters:
            value = label = name
            if source is Source.QUOTIENT:
                value, label = (
                    " / ".join(f"np.float64({n})" for n in names[-2:]),
                    " / ".join(names[-2:]),
                )
            lowest = f"{names[-1]}_" if domain.lowest is None else domain.lowest
            allowed = f"{lowest} <= {name}_ <= {domain.highest}" + f" and {name}_" * (
                not domain.has_zero
            )
            self.lines += [f"{name}_ = np.{self.real}({value})"]
            self.fail_if(f"not ({allowed})", f"{label} must be {domain.text}")
            names.append(name)
        return {name: f"{name}_" for name in names}

    def options(self, ndim: int) -> dict[str, str]:
        if not isinstance(self.given.get("axis", types.intp), types.Integer):
            raise self.refuse("in @njit code, axis must be an integer")
        has_axis = "axis" in self.given or (
            self.kernel.rowwise and self.function.axis is not Axis.NONE
        )
        self.lines += [f"axis_ = checked_axis(axis, {ndim})" if has_axis else f"axis_ = {ndim - 1}"]
        for operand in self.inputs:
            if self.function.axis is Axis.CHANNELS and operand.extent is Extent.ROW:
                name, own = operand.name, self.ndim(operand.name)
                if has_axis and own > 1:
                    raise self.refuse(f"with axis, {name} must be 1-D")
                if not has_axis and own == 1 < ndim - 1:
                    self.fail_if(
                        f"len({name}) != 1", f"say which axis of x the 1-D {name} lies along"
                    )
        if "causal" not in self.given:
            return {}
        x = self.function.principal
        fault = f"causal needs {x} to have two dimensions or more, and axis to be the last"
        self.fail_if(f"causal and ({ndim} < 2 or axis_ != {ndim - 1})", fault)
        return {"visible": f"visible({self.function.principal}.shape, axis_, causal)"}

    def outputs(self, ndim: int) -> dict[str, str]:
        names = {operand.name: f"{operand.name}_" for operand in self.function.outputs}
        kinds = [None] * len(names)
        if out := self.given.get("out"):
            kinds = list(out) if isinstance(out, types.BaseTuple) else [out]
        for index, (operand, name) in enumerate(
            zip(self.function.outputs, names.values(), strict=True)
        ):
            shape, own = "shape_", ndim
            if operand.extent is Extent.ROW:
                keepdims = self.constant("keepdims", False, True)
                shape, own = (
                    f"{'collapsed' if keepdims else 'without'}(shape_, axis_)",
                    ndim - (not keepdims),
                )
            kind: Any = kinds[index] if len(kinds) == len(names) else out
            if kind is None or isinstance(kind, types.NoneType):
                self.lines += [f"{name} = np.empty({shape}, np.{self.real})"]
                continue
            if not (
                isinstance(kind, types.Array)
                and kind.mutable
                and (kind.dtype, kind.ndim) == (self.real, own)
            ):
                raise self.refuse(
                    f"out must be {len(names)} writable {own}-D array(s) of {self.real}"
                )
            self.lines += [
                f"{name} = out{f'[{index}]' if isinstance(out, types.BaseTuple) else ''}"
            ]
            self.fail_if(f"{name}.shape != {shape}", "out must have the result's shape")
            self.fail_if(f"overlaps_itself({name})", "out overlaps itself")
            for other in list(names.values())[:index]:
                self.fail_if(f"overlaps({name}, {other})", "out overlaps the other array in out")
        return names

    def source(self, operand: Operand, outputs: dict[str, str]) -> str:
        name = operand.name
        wanted = types.boolean if operand.kind is Kind.MASK else self.real
        kind = self.given[name]
        if operand.kind is Kind.MASK and getattr(kind, "dtype", kind) != wanted:
            self.fail_if(f"np.any(np.asarray({name}) >> 1)", f"{name} must be boolean or 0 and 1")
        as_wanted = "np.bool_" if operand.kind is Kind.MASK else f"np.{wanted}"
        if not self.is_array(name):
            return f"{as_wanted}({name})"
        if kind.dtype != wanted:
            return f"{name}.astype({as_wanted})"
        if "out" not in self.given:
            return name
        clashes = " or ".join(f"clashes({name}, {output})" for output in outputs.values())
        return f"({name}.copy() if {clashes} else {name})"


def _is_real(kind: Any) -> bool:
    return isinstance(kind, types.Integer | types.Boolean) or kind in (types.float32, types.float64)


def _tuple(*expressions: str) -> str:
    return f"({', '.join(expressions)},)"


def _checked_axis(axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise np.exceptions.AxisError("axis is out of bounds")
    return axis + ndim if axis < 0 else axis


def _visible(shape: tuple[int, ...], axis: int, causal: bool) -> Any:
    """How many entries each row sees, as a column."""
    queries = shape[len(shape) - 2] if causal else 1
    counts = np.empty((queries, 1), np.int64)
    for row in range(queries):
        counts[row, 0] = shape[axis] - queries + 1 + row
    return counts


_HELPERS = {
    "np": np,
    "inf": np.inf,
    "checked_axis": register_jitable(_checked_axis),
    "visible": register_jitable(_visible),
    **{name: getattr(arrays, name) for name in ("common_shape", "collapsed", "without")},
    **{name: getattr(overlap, name) for name in ("clashes", "overlaps", "overlaps_itself")},
}
