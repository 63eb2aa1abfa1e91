"""The terms in which the catalogue describes a kernel, and the public function in front of it."""

import sys
from collections.abc import Container
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from math import inf
from typing import Any, NamedTuple

MAX_POSITIONS = 0x7F000000  # of a row's entries, that a float32 lane can tell apart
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


class Parameter(NamedTuple):
    """A scalar that the formula takes."""

    name: str
    default: float | None  # None: the caller must give it
    domain: Domain = Domain.FINITE
    # If this is set, the parameter is no argument. It is the named parameter, or "1", divided by
    # the parameter before it, neither of them rounded yet. A divisor of 0 makes it infinite.
    dividend: str = ""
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
    COLUMN = auto()  # a position along the row, in every row alike


class Fit(Enum):
    """Which axes an operand has, if it has fewer than its extent."""

    TRAILING = auto()  # the last ones, as in NumPy
    LEADING = auto()
    KEPT = auto()  # the last ones of x, with length 1 along the row


class Kind(Enum):
    FLOAT = auto()  # of the call's type
    WIDE = auto()  # of its compute type, on which it has no say
    MASK = auto()  # bool: False leaves an entry out
    INDEX = auto()  # int64: a position in the row
    PARTITION = auto()  # integers that say where segments lie. No kernel sees them


class Operand(NamedTuple):
    """An array that is read or written."""

    name: str
    role: Role = Role.INPUT
    extent: Extent = Extent.ENTRY
    kind: Kind = Kind.FLOAT
    optional: bool = False
    fit: Fit = Fit.TRAILING
    nonnegative: bool = False  # and finite
    signed_unless_mean: bool = False  # only a mean needs it `nonnegative`; otherwise just finite
    in_divisor: bool = False  # a weight that a mean's divisor holds too, so that its scale cancels
    floats_only: bool = False  # booleans and integer arrays are refused, as likely meant for a mask
    distribution: bool = False  # probabilities that sum to 1 over a row, which cannot have length 1
    or_scalar: bool = False  # it stands in for the parameter of its name, which is then 1
    unused: bool = False  # the formula never sees it
    additive: bool = False  # a plain sum over its row, so the sums over parts of a row add up
    shifts: str = ""  # it is added to the principal times this: "1", a parameter, or minus one
    selects: str = ""  # the row algorithm that takes the kernel's own place if this is given
    own_symbol: bool = False  # C's "_full" entry was released without it, so another one takes it
    halves: tuple[str, ...] = ()  # the kernel's operands that this array holds, along `axis`
    doc: str = ""

    @property
    def key(self) -> str:
        """A name that no parameter has."""
        return self.name + "_array" * self.or_scalar

    @property
    def orders_results(self) -> bool:
        """Whether an input has a say in the memory order of a new result."""
        return not self.optional and self.extent is Extent.ENTRY and self.role is not Role.TARGET


def gradient(name: str, **fields: Any) -> Operand:
    """An output of a backward function. Those come in the order of the forward's inputs."""
    return Operand(f"d{name}", Role.OUTPUT, **fields)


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
    gives_logarithms: bool = False  # so an entry that `causal` hides gets -inf, not 0
    takes_probabilities: bool = False  # as its principal, where 0 then weighs nothing, not -inf
    is_common: bool = False  # a row kernel that gets more copies, each tuned for one case
    alias_of: str = ""  # the formula, if it has another name
    identity: float | None = None  # where its ufunc starts a reduction, which may go in any order

    @property
    def formula(self) -> str:
        return self.alias_of or self.name

    def algorithm(self, given: Container[str]) -> tuple[str, bool]:
        """For the operands with these keys: the row algorithm, and whether it writes entries."""
        present = [
            operand for operand in self.operands if operand.key in given and not operand.unused
        ]
        name = next((operand.selects for operand in present if operand.selects), self.formula)
        return name, any(o.role is Role.OUTPUT and o.extent is Extent.ENTRY for o in present)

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

    @cached_property
    def extras(self) -> tuple[Operand, ...]:
        """The optional inputs that have a value for each entry."""
        inputs = self.operands[: self.first_output]
        return tuple(o for o in inputs if o.optional and o.extent is Extent.ENTRY)

    @cached_property
    def formula_operands(self) -> tuple[Operand, ...]:
        """What a row formula takes: see fastact.formulas.rows.access."""
        return tuple(
            o
            for o in self.operands
            if not (o.unused or o.kind is Kind.MASK or o in self.row_parameters)
            and (o.optional or o not in self.row_results)
        )

    @cached_property
    def row_parameters(self) -> tuple[Operand, ...]:
        """The operands that give a parameter one value for each row."""
        return tuple(
            o for o in self.operands if o.or_scalar and o.extent is Extent.ROW and not o.unused
        )

    @cached_property
    def row_results(self) -> tuple[Operand, ...]:
        """What a row formula returns."""
        return tuple(o for o in self.operands[self.first_output :] if o.extent is Extent.ROW)

    @property
    def takes_bias(self) -> bool:
        return any(operand.role is Role.BIAS for operand in self.operands)


class Axis(Enum):
    """What a function's `axis` means."""

    NONE = auto()  # it has no such argument. A row kernel may then take any axes for its rows
    ONE = auto()  # the axis along a row
    SEVERAL = auto()  # likewise, or a tuple of them, or None for all
    HALVES = auto()  # the axis along which arrays with `halves` are cut
    CHANNELS = auto()  # that of a 1-D per-row operand. Rows span all that it broadcasts over
    SEGMENTS = auto()  # the axis that is cut into rows. A per-row operand has one value for each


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
    own_operands: tuple[Operand, ...] = ()  # if they differ from the kernel's
    approximated: "Function | None" = None  # what `approximate="tanh"` selects
    soft: "Function | None" = None  # what a loss becomes when its targets have the logits' shape
    alone: "Function | None" = None  # what `grad=None` selects: the loss without its gradient
    signed: "Function | None" = None  # what `return_sign=True` selects
    complete: "Function | None" = None  # a backward function with all of its kernel's results
    # Of a loss: each row's part of the mean's divisor, or NaN if its targets are invalid. Its
    # kernel has the same slots.
    tally: "Function | None" = None
    # If autograd starts from the result, as PyTorch's does: "y", and the inputs it needs besides.
    saves: tuple[str, ...] = ()

    @property
    def forms(self) -> tuple["Function", ...]:
        """Itself, and all that it may become."""
        fields = self.approximated, self.soft, self.alone, self.signed, self.complete, self.tally
        others = filter(None, fields)
        return tuple(dict.fromkeys([self, *(form for other in others for form in other.forms)]))

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        return self.own_operands or self.kernel.operands

    @cached_property
    def inputs(self) -> tuple[Operand, ...]:
        return tuple(operand for operand in self.operands if operand.role is not Role.OUTPUT)

    @cached_property
    def outputs(self) -> tuple[Operand, ...]:
        return self.operands[len(self.inputs) :]

    @cached_property
    def takes_arrays_as_given(self) -> bool:
        """Whether its required operands are the kernel's, and need no axes put in."""
        required = (operand for operand in self.operands if not operand.optional)
        return not self.own_operands and all(o.extent is Extent.ENTRY for o in required)

    @cached_property
    def scalars_or_arrays(self) -> tuple[str, ...]:
        return tuple(o.name for o in self.inputs if o.or_scalar and o.name in self.scalars)

    @cached_property
    def principal(self) -> str:
        return next(operand.name for operand in self.operands if operand.role is Role.PRINCIPAL)

    @cached_property
    def deciding(self) -> tuple[str, ...]:
        """The inputs that have a say in the type of the result."""
        return tuple(
            o.name for o in self.inputs if o.kind is Kind.FLOAT and o.role is not Role.TARGET
        )

    @cached_property
    def floats_only(self) -> tuple[str, ...]:
        return tuple(operand.name for operand in self.inputs if operand.floats_only)

    @cached_property
    def mask(self) -> str | None:
        return next((operand.name for operand in self.inputs if operand.kind is Kind.MASK), None)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """Those that are arguments. On segments, a kernel's parameters keep their defaults."""
        own = () if self.axis is Axis.SEGMENTS else self.kernel.parameters
        return tuple(p for p in own if not p.dividend)

    @cached_property
    def scalars(self) -> tuple[str, ...]:
        return tuple(scalar.name for scalar in self.parameters + self.options)

    @cached_property
    def arguments(self) -> tuple[str, ...]:
        """In the order in which the public function hands them on.

        One that may be an array or a scalar stands twice. It is handed on as the scalar.
        """
        return (*(operand.name for operand in self.inputs), *self.scalars, "out")

    @cached_property
    def is_loss(self) -> bool:
        """Its first output is reduced, `out` receives the second, and `grad` is parameter 0."""
        return any(operand.role is Role.TARGET for operand in self.operands)
