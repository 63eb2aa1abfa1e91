"""The C entry points that follow from the catalogue: their signatures, and the job of each.

A kernel has one entry point for each form that suits it. The templates of the header and of
entries.c only print what is worked out here.
"""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

from catalogue import Axis, Extent, Function, Kernel, Kind, Operand, Role, Source

TYPES = {"f32": "float", "f64": "double", "f16": "uint16_t", "bf16": "uint16_t"}
_OWN_TYPES = {Kind.MASK: "uint8_t", Kind.INDEX: "int64_t"}
_AXES = ("FIRST", "MIDDLE", "LAST")


@dataclass
class Entry:
    """One signature, in all four types."""

    name: str
    section: str
    function: Function
    operands: list[Operand]
    sizes: tuple[str, ...]
    row_axes: tuple[int, ...] = ()
    placements: dict[str, str] = field(default_factory=dict)  # a statement for each operand
    strides: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)  # C type by name; they are Job's fields
    renamed: dict[str, str] = field(default_factory=dict)

    @property
    def kernel(self) -> Kernel:
        return self.function.kernel

    @property
    def row_axes_set(self) -> str:
        return " | ".join(_AXES[axis] for axis in self.row_axes) or "0"

    def c_name(self, operand: Operand) -> str:
        return "mask" if operand.kind is Kind.MASK else self.renamed.get(operand.name, operand.name)

    @property
    def parameters(self) -> list[str]:
        """Without a bias, scale / temperature is one number, so C has no temperature."""
        return [p.name for p in self.function.parameters if p.name != "temperature"]

    @property
    def parameter_values(self) -> list[str]:
        return [
            p.name if p.source is Source.ARGUMENT and p.name in self.parameters else "1"
            for p in self.kernel.parameters
        ]

    @property
    def scalars(self) -> list[str]:
        return [
            *(f"size_t {name}" for name in (*self.sizes, *self.strides)),
            *(f"double {name}" for name in self.parameters),
            *(f"{kind} {name}" for name, kind in self.options.items()),
        ]

    @property
    def argument_names(self) -> list[str]:
        return [*map(self.c_name, self.operands), *(scalar.split()[1] for scalar in self.scalars)]

    def pointers(self, real: str) -> list[str]:
        return [
            "const " * (o.role is not Role.OUTPUT)
            + f"{_OWN_TYPES.get(o.kind, real)} *{self.c_name(o)}"
            for o in self.operands
        ]

    def signature(self, suffix: str) -> str:
        """The order is always inputs, outputs, sizes, parameters."""
        head, pointers = (
            f"fastact_status fastact_{self.name}_{suffix}(",
            self.pointers(TYPES[suffix]),
        )
        if len(self.name + "".join(pointers) + ", ".join(["", *self.scalars])) <= 95:
            return f"{head}{', '.join(pointers + self.scalars)})"
        # A tilde holds each type to its name while the line is wrapped.
        scalars = textwrap.wrap(", ".join(scalar.replace(" ", "~") for scalar in self.scalars), 100)
        return "\n    ".join([head, f"{', '.join(pointers)},", *scalars]).replace("~", " ") + ")"

    def add(self, operand: Operand, how: str, *layout: str) -> None:
        name, slot = self.c_name(operand), self.kernel.slots[operand.name]
        size = f"sizeof *{name}" if operand.kind in _OWN_TYPES else "item_bytes(storage)"
        statement = f"call_add_{how}(&call, {slot}, {name}, {size}, {', '.join(layout)});"
        self.placements[name] = f"if ({name}) " * (operand.kind is Kind.MASK) + statement

    def add_dense(self, operand: Operand) -> None:
        spans = (a for a in range(3) if operand.extent is Extent.ENTRY or a not in self.row_axes)
        self.add(operand, "dense", " | ".join(_AXES[axis] for axis in spans))

    def add_strided(self, operand: Operand) -> None:
        self.strides.append(f"{self.c_name(operand)}_stride")
        self.add(operand, "strided", self.strides[-1])


def _elementwise(function: Function) -> Iterator[Entry]:
    kernel = function.kernel
    required = [operand for operand in kernel.operands if not operand.optional]
    gated = any(operand.role is Role.PEER for operand in kernel.operands[kernel.principal :])
    if not gated:
        yield Entry(kernel.name, "contiguous", function, required, ("n",))
    if gated or kernel.takes_bias:
        name, section = (kernel.name, "gated") if gated else (f"{kernel.name}_bias", "bias")
        entry = Entry(name, section, function, list(kernel.operands), ("rows", "cols"))
        for operand in kernel.operands:
            if operand.role is Role.BIAS:
                entry.add(operand, "dense", "LAST")
            else:
                entry.add_strided(operand)
        yield entry


def _per_channel(function: Function) -> Iterator[Entry]:
    for suffix in "", "_bias":
        operands = [operand for operand in function.operands if suffix or not operand.optional]
        sizes = "outer", "channels", "inner"
        entry = Entry(function.name + suffix, "channels", function, operands, sizes, (0, 2))
        for operand in operands:
            entry.add_dense(operand._replace(extent=Extent.ROW) if operand.optional else operand)
        yield entry


def _dense(name: str, section: str, function: Function, sizes: tuple[str, ...], axis: int) -> Entry:
    operands = [operand for operand in function.operands if not operand.optional]
    entry = Entry(name, section, function, operands, sizes, (axis,))
    if function.is_loss:
        soft = function.target_check is not None
        entry.renamed = {"loss": "losses"} | ({"labels": "targets"} if soft else {})
        entry.options = ({} if soft else {"ignore_index": "int64_t"}) | {"mean": "int"}
    for operand in operands:
        entry.add_dense(operand)
    return entry


def _on_matrices(function: Function, operands: list[Operand], name: str, section: str) -> Entry:
    """Only a causal mask needs to know where one matrix ends and the next begins."""
    batched = "causal" in function.scalars
    sizes = ("batch",) * batched + ("rows", "cols")
    entry = Entry(name, section, function, operands, sizes, (2,))
    entry.options = {"causal": "int"} if batched else {}
    for operand in operands:
        (entry.add_dense if operand.extent is Extent.ROW else entry.add_strided)(operand)
    for operand in operands:
        if batched and operand.optional and operand.extent is Extent.ENTRY:  # it may be shared
            entry.strides.append(f"{entry.c_name(operand)}_batch_stride")
            entry.add(operand, "batched", f"{entry.c_name(operand)}_stride", entry.strides[-1])
    return entry


def _rowwise(function: Function) -> Iterator[Entry]:
    yield _dense(function.name, "axis", function, ("outer", "len", "inner"), 1)
    extras = [o for o in function.operands if o.optional and o.kind is not Kind.MASK]
    if function.kernel.takes_mask:
        operands = [operand for operand in function.operands if operand not in extras]
        yield _on_matrices(function, operands, f"{function.name}_masked", "masked")
    if extras:
        name = "_".join([function.name, *(operand.name for operand in extras)])
        yield _on_matrices(function, list(function.operands), name, "extras")


def entries(forms: tuple[Function, ...]) -> Iterator[Entry]:
    for function in {form.kernel: form for form in forms}.values():
        if function.axis is Axis.CHANNELS:
            yield from _per_channel(function)
        elif function.is_loss:
            yield _dense(function.kernel.name, "loss", function, ("rows", "classes"), 2)
        else:
            yield from (_rowwise if function.kernel.rowwise else _elementwise)(function)
