"""The C entry points that follow from the catalogue: their signatures, and the job of each.

A kernel has one entry point for each form that suits it. The templates of the header and of
entries.c only print what is worked out here.
"""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from catalogue import Axis, Extent, Fit, Function, Kernel, Kind, Operand, Role

TYPES = {"f32": "float", "f64": "double", "f16": "uint16_t", "bf16": "uint16_t"}
_OWN_TYPES = {Kind.MASK: "uint8_t", Kind.INDEX: "int64_t", Kind.PARTITION: "int64_t"}
_STORAGES = {
    Kind.FLOAT: "storage",
    Kind.WIDE: "compute_storage(storage)",
    Kind.MASK: "STORAGE_BOOL",
    Kind.INDEX: "STORAGE_I64",
}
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
    parameters: list[str] = field(default_factory=list)  # the kernel's others are 1
    nullable: bool = False  # its optional operands may be NULL, as a mask always may
    gives_total: bool = False  # of a loss

    def __post_init__(self) -> None:
        # C takes these as arrays alone, unless that leaves no way to pass one number.
        arrays = self.function.scalars_or_arrays
        names, given = [p.name for p in self.function.parameters], {o.name for o in self.operands}
        self.parameters = [name for name in names if name not in arrays]
        self.parameters = self.parameters or [name for name in names if name not in given]

    @property
    def kernel(self) -> Kernel:
        return self.function.kernel

    @property
    def row_axes_set(self) -> str:
        return " | ".join(_AXES[axis] for axis in self.row_axes) or "0"

    @property
    def family(self) -> str:
        """The name of the forward function, or of its kernel."""
        name = self.name if self.section == "segments" else self.kernel.name
        return name.partition("_backward")[0]

    @property
    def shape(self) -> tuple[str, ...]:
        """Of the job, which has three axes."""
        return ("1", "1", *self.sizes[:3])[-3:]

    def c_name(self, operand: Operand) -> str:
        return "mask" if operand.kind is Kind.MASK else self.renamed.get(operand.name, operand.name)

    @property
    def parameter_values(self) -> list[str]:
        return [p.name if p.name in self.parameters else "1" for p in self.kernel.parameters]

    @property
    def scalars(self) -> list[str]:
        return [
            *(f"size_t {name}" for name in (*self.sizes, *self.strides)),
            *(f"double {name}" for name in self.parameters),
            *(f"{kind} {name}" for name, kind in self.options.items()),
        ]

    @property
    def argument_names(self) -> list[str]:
        return [argument.split()[-1].lstrip("*") for argument in self.pointers("") + self.scalars]

    def pointers(self, real: str) -> list[str]:
        types = _OWN_TYPES | {Kind.WIDE: real.replace("uint16_t", "float")}
        return [
            "const " * (o.role is not Role.OUTPUT) + f"{types.get(o.kind, real)} *{self.c_name(o)}"
            for o in self.operands
        ] + ["double *loss"] * self.gives_total

    def signature(self, suffix: str) -> str:
        """The order is always inputs, outputs, sizes, parameters."""
        head, pointers = (
            f"fastact_status fastact_{self.name}_{suffix}(",
            self.pointers(TYPES[suffix]),
        )
        if len(self.name + "".join(pointers) + ", ".join(["", *self.scalars])) <= 95:
            return f"{head}{', '.join(pointers + self.scalars)})"
        # A tilde holds each type to its name while the line is wrapped.
        lines = [
            line
            for group, end in ((pointers, ","), (self.scalars, ")"))
            for line in textwrap.wrap(", ".join(a.replace(" ", "~") for a in group) + end, 104)
        ]
        return "\n    ".join([head, *lines]).replace("~", " ")

    def add(self, operand: Operand, how: str, *layout: str) -> None:
        name, slot = self.c_name(operand), self.kernel.slots[operand.name]
        storage = _STORAGES[operand.kind]
        statement = f"call_add_{how}(&call, {slot}, {name}, {storage}, {', '.join(layout)});"
        may_be_null = operand.kind is Kind.MASK or (self.nullable and operand.optional)
        self.placements[name] = f"if ({name}) " * may_be_null + statement

    def add_dense(self, operand: Operand) -> None:
        left_out = {Extent.ROW: self.row_axes, Extent.COLUMN: {0, 1, 2} - {*self.row_axes}}
        spans = (axis for axis in range(3) if axis not in left_out.get(operand.extent, ()))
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


def _dense(function: Function) -> Entry:
    operands = [operand for operand in function.operands if not operand.optional]
    entry = Entry(function.name, "axis", function, operands, ("outer", "len", "inner"), (1,))
    for operand in operands:
        entry.add_dense(operand)
    return entry


def _segments(function: Function) -> Entry:
    operands = [o for o in function.operands if not o.optional or o.name == "offsets"]
    sizes = "outer", "len", "inner", "segments"
    entry = Entry(function.name, "segments", function, operands, sizes, (1,))
    for operand in operands:
        if operand.extent is Extent.ROW:
            entry.add(operand, "by_segment", "segments")
        elif operand.kind is Kind.FLOAT:
            entry.add_dense(operand)
    return entry


def _on_matrices(function: Function, operands: list[Operand], suffix: str) -> Entry:
    """A causal mask needs to know where one matrix ends and the next begins. So does a product."""
    is_causal, is_product = "causal" in function.scalars, any(o.own_symbol for o in operands)
    sizes = ("batch",) * (is_causal or is_product) + ("rows", "cols")
    section = "product" if is_product else suffix
    entry = Entry(f"{function.name}_{suffix}", section, function, operands, sizes, (2,))
    entry.options, entry.nullable = {"causal": "int"} if is_causal else {}, True
    for operand in operands:
        (entry.add_dense if operand.extent is Extent.ROW else entry.add_strided)(operand)
    for operand in operands:
        may_be_shared = operand.optional or (is_product and operand.role is Role.PRINCIPAL)
        if "batch" in sizes and may_be_shared and operand.extent is Extent.ENTRY:
            entry.strides.append(f"{entry.c_name(operand)}_batch_stride")
            entry.add(operand, "batched", f"{entry.c_name(operand)}_stride", entry.strides[-1])
    return entry


def _rowwise(function: Function) -> Iterator[Entry]:
    yield _dense(function)
    operands = list(function.kernel.operands)
    masked = [operand for operand in operands if operand.kind is Kind.MASK or not operand.optional]
    if function.mask:
        yield _on_matrices(function, masked, "masked")
    every = (function.signed or function).operands
    if masked != operands:
        yield _on_matrices(function, [o for o in every if not o.own_symbol], "full")
    for operand in (operand for operand in every if operand.own_symbol):
        yield _on_matrices(function, list(every), operand.name)


def _loss(function: Function) -> Iterator[Entry]:
    kernel = function.kernel
    has_indices = any(operand.kind is Kind.INDEX for operand in kernel.operands)

    def entry(name: str, section: str, operands: list[Operand], *layout: Any) -> Entry:
        made = Entry(name, section, function, operands, *layout)
        made.renamed = {"loss": "losses"} | ({} if has_indices else {"labels": "targets"})
        made.options = ({"ignore_index": "int64_t"} if has_indices else {}) | {"mean": "int"}
        return made

    if function.axis is Axis.ONE:
        logits, labels, *_, losses, dlogits = kernel.operands
        operands = [logits, labels, losses._replace(kind=Kind.FLOAT), dlogits]
        simple = entry(kernel.name, "loss", operands, ("rows", "classes"), (2,))
        simple.parameters = ["label_smoothing"]
        for operand in operands:
            simple.add_dense(operand)
        yield simple

    # Both losses take their weights alike: one for each class, and one for each sample.
    operands = [
        o._replace(optional=True) if o.role is Role.OUTPUT else o
        for o in function.operands
        if not o.or_scalar
    ]
    name = kernel.name + "_full" * (function.axis is Axis.ONE)
    full = entry(name, "full loss", operands, ("outer", "classes", "inner"), (1,))
    full.parameters = [parameter.name for parameter in function.parameters]
    full.nullable = full.gives_total = True
    for operand in operands:
        extent = Extent.ROW if operand.fit is Fit.LEADING else Extent.COLUMN
        full.add_dense(operand._replace(extent=extent) if operand.nonnegative else operand)
    yield full


def entries(forms: tuple[Function, ...]) -> Iterator[Entry]:
    firsts: dict[Kernel, Function] = {}
    for form in forms:
        firsts.setdefault(form.kernel, form)
    for function in firsts.values():
        if function.axis is Axis.CHANNELS:
            yield from _per_channel(function)
        elif function.is_loss:
            yield from _loss(function)
        else:
            yield from (_rowwise if function.kernel.rowwise else _elementwise)(function)
    yield from (_segments(form) for form in forms if form.axis is Axis.SEGMENTS)
