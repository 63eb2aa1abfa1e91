"""The terms in which the catalogue describes a kernel, and the public function in front of it."""

import sys
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

MAX_POSITIONS = 0x7F000000  # of a row's entries, that a float32 lane can tell apart
PROBABILITY_TOLERANCE = 0.01  # how far from 1 a row of them may sum
_LARGEST = sys.float_info.max


class Domain(Enum):
    """What a scalar parameter may be, once rounded to the compute type. NaN is never allowed."""

    FINITE = "finite", -_LARGEST, _LARGEST
    POSITIVE = "finite and positive", 0.0, _LARGEST, False
    NONNEGATIVE = "finite and not negative", 0.0, _LARGEST
    NONZERO = "finite and not zero", -_LARGEST, _LARGEST, False
    FRACTION = "from 0 to 1", 0.0, 1.0
    ANY = "a number", -inf, inf
    NOT_BELOW_PREVIOUS = "a number no smaller than the parameter before it", None, inf

    def __init__(self, text: str, lowest: float | None, highest: float, zero: bool = True) -> None:
        self.text, self.lowest, self.highest, self.has_zero = text, lowest, highest, zero


class Source(Enum):
    """Where a parameter's value comes from."""

    ARGUMENT = auto()
    QUOTIENT = auto()  # of the two parameters before it, divided before any is rounded
    REDUCTION = auto()  # what a loss's reduction multiplies each row by


class Parameter(NamedTuple):
    """A scalar that the formula takes."""

    name: str
    default: float | None  # None: the caller must give it
    domain: Domain = Domain.FINITE
    source: Source = Source.ARGUMENT
    doc: str = ""


class Role(Enum):
    PRINCIPAL = auto()  # the input whose axes the other operands follow
    PEER = auto()  # broadcasts together with the principal, as in a ufunc
    INPUT = auto()  # broadcasts to the principal
    BIAS = auto()  # likewise, and an elementwise loop adds it to the principal
    TARGET = auto()  # of a loss: it does not broadcast, and has no say in the result's type
    OUTPUT = auto()


class Extent(Enum):
    """What an operand has one value for. Under `Axis.CHANNELS`, a row is a channel."""

    ENTRY = auto()
    ROW = auto()


class Kind(Enum):
    FLOAT = auto()  # of the call's type
    WIDE = auto()  # of its compute type
    MASK = auto()  # bool: False leaves an entry out
    INDEX = auto()  # int64: a position in the row


class Operand(NamedTuple):
    """An array that is read or written."""

    name: str
    role: Role = Role.INPUT
    extent: Extent = Extent.ENTRY
    kind: Kind = Kind.FLOAT
    optional: bool = False
    additive: bool = False  # a plain sum over its row, so the sums over parts of a row add up
    halves: tuple[str, ...] = ()  # the kernel's operands that this array holds, along `axis`
    doc: str = ""


@dataclass(frozen=True, eq=False)
class Kernel:
    """One compiled loop, around the function of fastact.formulas that has its name.

    An operand's place in `operands`, where inputs come first, is its slot in a job.
    """

    name: str
    operands: tuple[Operand, ...]
    parameters: tuple[Parameter, ...] = ()
    rowwise: bool = False
    smooth: bool = False  # needs exp, log or erf
    counts_positions: bool = False  # so MAX_POSITIONS applies
    alias_of: str = ""  # the formula, if it has another name

    @property
    def formula(self) -> str:
        return self.alias_of or self.name

    @cached_property
    def first_output(self) -> int:
        return sum(operand.role is not Role.OUTPUT for operand in self.operands)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """Those that must be given."""
        return tuple(o.name for o in self.operands[: self.first_output] if not o.optional)

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        return tuple(operand.name for operand in self.operands[self.first_output :])

    @cached_property
    def slots(self) -> dict[str, int]:
        return {operand.name: slot for slot, operand in enumerate(self.operands)}

    @cached_property
    def principal(self) -> int:
        return [operand.role for operand in self.operands].index(Role.PRINCIPAL)

    @cached_property
    def leader(self) -> int:
        """The slot of an operand that never broadcasts, and so has the job's shape."""
        return self.principal if self.rowwise else self.first_output

    @cached_property
    def per_row(self) -> tuple[int, ...]:
        """The slots of the operands that have one value for each row."""
        return tuple(slot for slot, o in enumerate(self.operands) if o.extent is Extent.ROW)

    @property
    def takes_bias(self) -> bool:
        return any(operand.role is Role.BIAS for operand in self.operands)

    @property
    def takes_mask(self) -> bool:
        return any(operand.kind is Kind.MASK for operand in self.operands)


class Axis(Enum):
    """What a function's `axis` means."""

    NONE = auto()  # it has no such argument; a row kernel takes the last axis
    ONE = auto()  # the axis along a row
    SEVERAL = auto()  # likewise, or a tuple of them, or None for all
    HALVES = auto()  # the axis along which arrays with `halves` are cut
    CHANNELS = (
        auto()
    )  # the axis of a 1-D per-row operand. Its rows span all that it broadcasts over


class Option(NamedTuple):
    """An argument that shapes the job, and that no formula sees."""

    name: str
    default: Any
    annotation: str
    doc: str


@dataclass(frozen=True, eq=False)
class Function:
    """A public function. tools/generate.py writes it into fastact/functions/MODULE.py."""

    name: str
    module: str
    kernel: Kernel
    doc: str
    axis: Axis = Axis.NONE
    options: tuple[Option, ...] = ()
    positional: tuple[str, ...] = ()  # what else, after the required arrays, needs no keyword
    split_operands: tuple[Operand, ...] = ()  # if they differ from the kernel's
    approximated: "Function | None" = None  # what `approximate="tanh"` selects
    soft: "Function | None" = None  # what a loss becomes when its targets have the logits' shape
    target_check: Kernel | None = None  # gives 1 for each row of valid targets

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        return self.split_operands or self.kernel.operands

    @cached_property
    def inputs(self) -> tuple[Operand, ...]:
        return tuple(operand for operand in self.operands if operand.role is not Role.OUTPUT)

    @cached_property
    def outputs(self) -> tuple[Operand, ...]:
        return self.operands[len(self.inputs) :]

    @cached_property
    def principal(self) -> str:
        return next(operand.name for operand in self.operands if operand.role is Role.PRINCIPAL)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(p for p in self.kernel.parameters if p.source is Source.ARGUMENT)

    @cached_property
    def scalars(self) -> tuple[str, ...]:
        return tuple(scalar.name for scalar in self.parameters + self.options)

    @cached_property
    def arguments(self) -> tuple[str, ...]:
        """In the order in which the public function hands them on."""
        return (*(operand.name for operand in self.inputs), *self.scalars, "out")

    @cached_property
    def is_loss(self) -> bool:
        """Its first output is then reduced, and `out` receives the second."""
        return any(operand.role is Role.TARGET for operand in self.operands)
