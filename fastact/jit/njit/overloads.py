"""What a call of a public function becomes inside `@njit` code, given its arguments' types.

It is a few lines of source, written from the function's entry in the catalogue. They follow the
rules of fastact.api: types are checked here, and values and shapes when the code runs.
"""

import inspect
from collections.abc import Callable
from typing import Any

from numba import types

from fastact.catalogue import Axis, Extent, Function, Kind, Operand, Role
from fastact.jit.compiler import define, jitable
from fastact.jit.internals import caller_has_fastmath
from fastact.jit.njit.arguments import Arguments
from fastact.jit.njit.arrays import array_call
from fastact.jit.njit.helpers import HELPERS
from fastact.jit.njit.scalars import inlined


def implementation(
    function: Function, public: Callable[..., Any], positional: Any, keywords: Any
) -> Any:
    """`public` may have fewer arguments than the catalogue, and another name for the first."""
    # Numba cannot compile keyword-only parameters, and has no use for annotations.
    signature = inspect.Signature(
        [
            inspect.Parameter(p.name, p.POSITIONAL_OR_KEYWORD, default=p.default)
            for p in inspect.signature(public).parameters.values()
            if p.kind is not p.VAR_KEYWORD
        ]
    )
    first, own_first = next(iter(signature.parameters)), function.arguments[0]
    arguments = Arguments(function, signature.bind(*positional, **keywords), {first: own_first})
    preamble = [f"{own_first} = {first}"] * (first != own_first)
    for parameter in function.parameters:
        if parameter.name not in signature.parameters:
            preamble += [f"{parameter.name} = {parameter.default}"]

    def written(form: Function, *lines: str, **names: Any) -> Any:
        writer = Writer(form, arguments)
        body = [*preamble, *lines, *writer.lines]
        return define(function.name, str(signature)[1:-1], body, **HELPERS, **writer.names, **names)

    form = arguments.function
    if not form.soft:
        return written(form)
    logits, labels = (operand.name for operand in form.inputs[:2])
    if not arguments.ndim(labels) == arguments.ndim(logits) > 0:
        return written(form)
    # A column of indices has as many dimensions as probabilities do.
    by_index = f"return by_index({', '.join(signature.parameters)})"
    switch = f"if {labels}.shape != {logits}.shape: {by_index}"
    return written(form.soft, switch, by_index=jitable(written(form)))


class Writer:
    """It writes the `lines` of a function's body, which use the global `names`."""

    def __init__(self, function: Function, arguments: Arguments) -> None:
        self.function, self.arguments, self.real = function, arguments, arguments.real
        present = {operand.name for operand in arguments.inputs}
        self.inputs = [operand for operand in function.inputs if operand.name in present]
        self.lines: list[str] = []
        self.names: dict[str, Any] = {}
        self.joint = [o.name for o in self.inputs if o.role in (Role.PRINCIPAL, Role.PEER)]
        self.ndim = max(map(arguments.ndim, self.joint))
        self.row_ndim = 1  # how many axes a row spans
        if not self.ndim and function.axis not in (Axis.NONE, Axis.CHANNELS):
            raise arguments.refuse(f"{function.principal} must be an array with an axis")
        if function.kernel.rowwise or any(arguments.is_array(name) for name in present):
            self.on_arrays()
        elif "out" in arguments.given:
            raise arguments.refuse("out must be an array, and so must an input")
        else:
            names = (*(o.name for o in self.inputs), *(p.name for p in function.parameters))
            self.names["run"] = inlined(function.kernel, names, self.real, caller_has_fastmath())
            self.lines += [f"return run({_tuple(*names)})"]

    def fail_if(self, condition: str, fault: str) -> None:
        self.lines += [f"if {condition}: raise ValueError({f'{self.function.name}: {fault}'!r})"]

    def on_arrays(self) -> None:
        self.lines += [f"shape_ = common_shape({_tuple(*self.joint)})"]
        scalars = self.parameters() | self.options()
        outputs = self.outputs()
        sources = {operand.key: self.source(operand, outputs) for operand in self.inputs}
        if self.function.is_loss:
            self.loss(sources, outputs, scalars)
        else:
            self.run(self.function, sources | outputs | scalars)
            self.lines += [f"return {', '.join(outputs.values())}"]

    def run(self, function: Function, operands: dict[str, str]) -> None:
        name, has_axis = function.kernel.name, "axis" in self.arguments.given
        self.names[f"run_{name}"] = array_call(function, tuple(operands), has_axis)
        scalars = "".join(f"{v}, " for v in operands.values() if v.endswith("_scalar"))
        call = f"run_{name}({_tuple(*operands.values())}, shape_, axes_)"
        self.lines += [f"{scalars}= {call}" if scalars else call]

    def loss(
        self, sources: dict[str, str], outputs: dict[str, str], scalars: dict[str, str]
    ) -> None:
        function, real, reduction = self.function, f"np.{self.real}", self.reduction()
        if reduction != "none" and self.arguments.ndim("grad"):
            raise self.arguments.refuse('grad is an array, so it needs reduction="none"')
        ignores = "ignore_index" in self.arguments.given
        if ignores and not isinstance(self.arguments.given["ignore_index"], types.Integer):
            raise self.arguments.refuse("ignore_index must be an integer")
        if function.inputs[1].kind is not Kind.INDEX:
            self.fail_if(f"{ignores}", "ignore_index needs labels that are indices")
        scalars["ignores"] = f"np.int64({ignores})"
        scalars["ignore_index"] = f"np.int64({'ignore_index' if ignores else 0})"

        key = function.kernel.row_results[0].key
        if key not in outputs:
            is_one_row = self.row_ndim == self.ndim
            outputs[key] = self.new(key, "collapsed(shape_, axes_)", 0 if is_one_row else self.ndim)
        sums = outputs[key]
        total = f"np.float64({sums})" if sums.endswith("_scalar") else f"total({sums})"
        self.run(function.tally or function, sources | {key: sums} | scalars)
        self.lines += [f"divisor_ = {total}"]
        self.fail_if("not divisor_ < inf", _BAD_TARGETS[function.inputs[1].kind, function.axis])
        self.lines += ["divisor_ = 1.0"] * (reduction != "mean")
        self.lines += [f"grad_ = {real}(grad_ / divisor_ if divisor_ else 0.0)"]
        self.run(function, sources | outputs | scalars)
        loss = f"{real}({total} / divisor_ if divisor_ else 0.0)"
        loss = outputs["loss"] if reduction == "none" else loss
        self.lines += [f"return {loss}, {outputs.get('dlogits')}"]

    def reduction(self) -> Any:
        return self.arguments.constant("reduction", "mean", "sum", "none")

    def parameters(self) -> dict[str, str]:
        exact: dict[str, str] = {"1": "1.0"}
        for name, _, domain, dividend, _ in self.function.kernel.parameters:
            before = next(reversed(exact))
            lowest = f"{before}_" if domain.lowest is None else domain.lowest
            allowed = f"{lowest} <= {name}_ <= {domain.highest}"
            allowed += "" if domain.has_zero else f" and {name}_"
            if dividend:
                value = f"{exact[dividend]} / {exact[before]} if {before}_ else inf"
                label, allowed = f"{dividend} / {before}", f"{allowed} or not {before}_"
            elif self.arguments.is_array(name) or name in self.arguments.nones & {"grad"}:
                label, value = name, "1.0"
            else:
                label, value = name, f"np.float64({name})"
            self.lines += [f"{name}_ = np.{self.real}({value})"]
            self.fail_if(f"not ({allowed})", f"{label} must be {domain.text}")
            exact[name] = value
        return {name: f"{name}_" for name in exact if name != "1"}

    def axes(self) -> str:
        """The set that `axis` names, as a constant wherever that is known."""
        rule, ndim = self.function.axis, self.ndim
        axis: Any = self.arguments.given.get("axis")
        if rule is Axis.NONE and ndim > 1 and set(self.inputs) & set(self.function.kernel.extras):
            return "last_long_axis(shape_)"
        if rule is Axis.NONE or (rule is Axis.SEVERAL and "axis" in self.arguments.nones):
            self.row_ndim = ndim
            return f"{(1 << ndim) - 1}"
        if axis is None and (rule is Axis.CHANNELS or "axis" not in self.arguments.nones):
            return f"{1 << ndim >> 1}"
        is_tuple = isinstance(axis, types.BaseTuple) and rule is Axis.SEVERAL
        if not all(isinstance(each, types.Integer) for each in (axis if is_tuple else [axis])):
            raise self.arguments.refuse("in @njit code, axis must be an integer")
        axes, names = "0", [f"axis[{i}]" for i in range(len(axis))] if is_tuple else ["axis"]
        for name in names:
            axes = f"add_axis({axes}, {name}, {ndim})"
        self.row_ndim = len(names)
        if self.row_ndim < ndim:
            return axes
        self.lines += [axes]
        return f"{(1 << ndim) - 1}"

    def options(self) -> dict[str, str]:
        function, ndim, x = self.function, self.ndim, self.function.principal
        axes = self.axes()
        self.lines += [f"axes_ = {axes}"]
        if function.axis is Axis.HALVES:
            self.lines += ["shape_ = halved(shape_, axes_)"]
        for operand in self.inputs:
            if function.axis is Axis.CHANNELS and operand.extent is Extent.ROW:
                name, own = operand.name, self.arguments.ndim(operand.name)
                if "axis" in self.arguments.given and own > 1:
                    raise self.arguments.refuse(f"with axis, {name} must be 1-D")
                if "axis" not in self.arguments.given and own == 1 < ndim - 1:
                    fault = f"say which axis of x the 1-D {name} lies along"
                    self.fail_if(f"len({name}) != 1", fault)
        if "causal" not in self.arguments.given:
            return {}
        fault = f"causal needs {x} to have two dimensions or more, and axis to be the last"
        self.fail_if(f"causal and ({ndim} < 2 or axes_ != {1 << ndim >> 1})", fault)
        return {"visible": "visible(shape_, causal)"} if ndim > 1 else {}

    def new(self, name: str, shape: str, ndim: int) -> str:
        """The variable for a new result. A scalar needs no memory."""
        variable = f"{name}_array" if ndim else f"{name}_scalar"
        value = f"np.empty({shape}, np.{self.real})" if ndim else f"np.{self.real}(0)"
        self.lines += [f"{variable} = {value}"]
        return variable

    def shape_of(self, output: Operand) -> tuple[str, int]:
        if output.extent is Extent.ENTRY:
            return f"{self.function.principal}.shape" if output.halves else "shape_", self.ndim
        if self.function.axis is Axis.CHANNELS:
            weight = next(operand.name for operand in self.inputs if operand.extent is Extent.ROW)
            return f"np.shape({weight})", self.arguments.ndim(weight)
        if self.arguments.constant("keepdims", False, True):
            return "collapsed(shape_, axes_)", self.ndim
        ndim = max(self.ndim - self.row_ndim, 0)
        return f"without(shape_, axes_, {(0,) * ndim})", ndim

    def outputs(self) -> dict[str, str]:
        outputs, out = self.function.outputs, self.arguments.given.get("out")
        variables: dict[str, str] = {}
        if self.function.is_loss:
            loss, *outputs = outputs  # type: ignore[assignment]
            if self.reduction() == "none":
                variables[loss.key] = self.new(loss.key, *self.shape_of(loss))
        is_tuple = isinstance(out, types.BaseTuple)
        kinds: Any = [None] * len(outputs) if out is None else list(out) if is_tuple else [out]
        if len(kinds) != len(outputs):
            raise self.arguments.refuse(f"out must hold {len(outputs)} array(s)")
        given: list[str] = []
        for index, (output, kind) in enumerate(zip(outputs, kinds, strict=True)):
            shape, ndim = self.shape_of(output)
            if kind is None or isinstance(kind, types.NoneType):
                variables[output.key] = self.new(output.key, shape, ndim)
                continue
            is_writable = isinstance(kind, types.Array) and kind.mutable
            if not is_writable or (kind.dtype, kind.ndim) != (self.real, ndim):
                raise self.arguments.refuse(f"out must be a writable {ndim}-D array of {self.real}")
            name = variables[output.key] = f"{output.key}_out"
            self.lines += [f"{name} = out[{index}]" if is_tuple else f"{name} = out"]
            self.fail_if(f"{name}.shape != {shape}", "out must have the result's shape")
            self.fail_if(f"overlaps_itself({name})", "out overlaps itself")
            for other in given:
                self.fail_if(f"overlaps({name}, {other})", "out overlaps the other array in out")
            given.append(name)
        return variables

    def source(self, operand: Operand, outputs: dict[str, str]) -> str:
        """The variable for an input that has been checked, and has the type that the loop takes."""
        name = value = operand.name
        wanted = {Kind.MASK: types.boolean, Kind.INDEX: types.int64}.get(operand.kind, self.real)
        element, is_array = self.arguments.element(name), self.arguments.is_array(name)
        if operand.kind is Kind.MASK and element != wanted:
            self.fail_if(f"np.any(np.asarray({name}) >> 1)", f"{name} must be boolean or 0 and 1")
        if operand.kind is Kind.INDEX and element in (types.float32, types.float64, types.uint64):
            value, element, is_array = f"whole_numbers(np.asarray({name}))", wanted, True
        is_narrowed = is_array and (element, wanted) == (types.float64, types.float32)
        if name == "sample_weight" and is_narrowed and self.reduction() == "mean":
            value = f"in_range({name})"

        as_wanted = "np.bool_" if operand.kind is Kind.MASK else f"np.{wanted}"
        given = [variable for variable in outputs.values() if variable.endswith("_out")]
        if not is_array:
            value = f"{as_wanted}({value})"
        elif element != wanted:
            value = f"{value}.astype({as_wanted})"
        elif given and value == name:
            clashes = " or ".join(f"clashes({name}, {output})" for output in given)
            value = f"{name}.copy() if {clashes} else {name}"
        self.lines += [f"{name}_in = {value}"]
        if operand.nonnegative:
            valid = f"are_nonnegative({name}_in)" if is_array else f"0 <= {name}_in < inf"
            self.fail_if(f"not {valid}", f"{name} must be finite and not negative")
        return f"{name}_in"


_BAD_TARGETS = {
    (Kind.INDEX, Axis.ONE): "a label is neither a class nor ignore_index",
    (Kind.FLOAT, Axis.ONE): "labels has the shape of logits, so each row must be probabilities",
    (Kind.FLOAT, Axis.NONE): "targets must lie from 0 to 1",
}


def _tuple(*expressions: str) -> str:
    return f"({', '.join(expressions)},)"
