"""The few lines of source that a call becomes, written from the function's entry in the catalogue.

They follow the rules of fastact.api: types are checked here, and values and shapes when they run.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from typing import Any

from numba import types

from fastact.catalogue import Axis, Extent, Function, Kind, Operand, Role
from fastact.jit.njit.arguments import Arguments
from fastact.jit.njit.arrays import array_call
from fastact.jit.njit.places import Axes, Table, as_bits, rank_at, tabulate
from fastact.jit.njit.scalars import inlined
from fastact.jit.njit.shapes import shape_at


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
        self.tables: dict[str, Table] = {}
        takes_a_scalar = function.axis is not Axis.HALVES and not (
            function.is_loss and function.axis is Axis.ONE
        )
        if not self.ndim and not takes_a_scalar:
            raise arguments.refuse(f"{function.principal} must be an array with an axis")
        if function.kernel.rowwise or any(arguments.is_array(name) for name in present):
            self.on_arrays()
        elif "out" in arguments.given:
            raise arguments.refuse("out must be an array, and so must an input")
        else:
            names = (*(o.name for o in self.inputs), *(p.name for p in function.parameters))
            # Whatever this caller's options, it may itself be inlined into one with `fastmath`.
            self.names["run"] = inlined(function.kernel, names, self.real, fenced=True)
            self.lines += [f"return run({_tuple(*names)})"]

    def fail_if(self, condition: str, fault: str) -> None:
        self.lines += [f"if {condition}: raise ValueError({f'{self.function.name}: {fault}'!r})"]

    @contextmanager
    def indented(self) -> Iterator[None]:
        start = len(self.lines)
        yield
        self.lines[start:] = [f"    {line}" for line in self.lines[start:]]

    def on_arrays(self) -> None:
        self.lines += [f"shape_ = common_shape({_tuple(*self.joint)})"]
        scalars = self.parameters()
        self.place()
        scalars |= self.causal()
        outputs = self.outputs()
        sources = {operand.key: self.source(operand, outputs) for operand in self.inputs}
        self.finish(sources, outputs, scalars)

    def finish(
        self, sources: dict[str, str], outputs: dict[str, str], scalars: dict[str, str]
    ) -> None:
        """Each maps the keys of operands to their variables."""
        self.run(self.function, sources | outputs | scalars)
        self.lines += [f"return {', '.join(outputs.values())}"]

    def run(self, function: Function, operands: dict[str, str]) -> None:
        name = f"run_{function.kernel.name}_{len(self.names)}"
        tables = tuple((key, self.tables.get(key)) for key in operands)
        self.names[name] = array_call(function, tables)
        scalars = "".join(f"{v}, " for v in operands.values() if v.endswith("_scalar"))
        call = f"{name}({_tuple(*operands.values())}, shape_, axes_)"
        self.lines += [f"{scalars}= {call}" if scalars else call]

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

    def place(self) -> None:
        function, arguments = self.function, self.arguments
        axes, choices = self.axes()
        self.lines += [f"axes_ = {axes}"]
        if function.axis is Axis.HALVES:
            self.lines += ["shape_ = halved(shape_, axes_)"]
        ranks = {operand.name: arguments.ndim(operand.name) for operand in self.inputs}
        keepdims = arguments.constant("keepdims", False, True)
        self.tables = tabulate(function, ranks, choices, keepdims)

    def axes(self) -> tuple[str, Sequence[Axes]]:
        """The set of axes that a row spans, and all the sets that `axis` may turn out to name.

        The first is a constant wherever it is known.
        """
        rule, ndim = self.function.axis, self.ndim
        every, axis = tuple(range(ndim)), self.arguments.given.get("axis")
        if rule is Axis.NONE and ndim > 1 and set(self.inputs) & set(self.function.kernel.extras):
            return "last_long_axis(shape_)", [None]
        is_none = "axis" in self.arguments.nones
        if rule is Axis.NONE or (is_none and rule in (Axis.SEVERAL, Axis.CHANNELS)):
            self.row_ndim = ndim
            return f"{as_bits(every)}", [None]
        if axis is None and not is_none:
            return f"{as_bits(every[-1:])}", [every[-1:]]
        is_tuple = isinstance(axis, types.BaseTuple) and rule is Axis.SEVERAL
        kinds: Any = axis if is_tuple else [axis]
        if not all(isinstance(kind, types.Integer) for kind in kinds):
            raise self.arguments.refuse("in @njit code, axis must be an integer")
        if not ndim and not is_tuple and rule is not Axis.CHANNELS:
            self.lines += ["add_axis(0, axis, 1)"]  # a scalar is a row of one entry
            return "0", [()]
        if len(kinds) > ndim:
            raise self.arguments.refuse(f"axis names more axes than {self.function.principal} has")
        axes, self.row_ndim = "0", len(kinds)
        for name in [f"axis[{i}]" for i in range(len(kinds))] if is_tuple else ["axis"]:
            axes = f"add_axis({axes}, {name}, {ndim})"
        if self.row_ndim == ndim:
            self.lines += [axes]
            axes = f"{as_bits(every)}"
        return axes, [*combinations(every, self.row_ndim)]

    def causal(self) -> dict[str, str]:
        ndim, x = self.ndim, self.function.principal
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
        table = self.tables[output.key]
        self.names[f"shape_of_{output.key}"] = shape_at(table)
        return f"shape_of_{output.key}(shape_, axes_)", rank_at(table) or 0

    def outputs(self) -> dict[str, str]:
        return self.room_for(self.function.outputs)

    def room_for(self, outputs: Sequence[Operand]) -> dict[str, str]:
        """The variables for the results that `out` may receive."""
        out = self.arguments.given.get("out")
        variables: dict[str, str] = {}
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

        as_wanted = "np.bool_" if operand.kind is Kind.MASK else f"np.{wanted}"
        given = [variable for variable in outputs.values() if variable.endswith("_out")]
        if not is_array:
            value = f"{as_wanted}({value})"
        elif element != wanted:
            value = f"{value}.astype({as_wanted})"
        elif value == name and name not in self.arguments.sequences:
            value = f"borrowed({name})"
            if clashes := " or ".join(f"clashes({name}, {output})" for output in given):
                value = f"{name}.copy() if {clashes} else {value}"
        self.lines += [f"{name}_in = {value}"]
        self.check_values(operand)
        return f"{name}_in"

    def check_values(self, operand: Operand) -> None:
        if operand.nonnegative:
            name, is_array = operand.name, self.arguments.is_array(operand.name)
            valid = f"are_nonnegative({name}_in)" if is_array else f"0 <= {name}_in < inf"
            self.fail_if(f"not {valid}", f"{name} must be finite and not negative")


def _tuple(*expressions: str) -> str:
    return f"({', '.join(expressions)},)"
