"""One row of a benchmark: what is computed, on what data, in what company."""

from dataclasses import dataclass, fields
from math import prod

from fastact.catalogue import ACTIVATION, ACTIVATIONS, FUNCTION, KERNEL, ROW_KERNEL, Extent

TYPES = ("float32", "float64", "float16", "bfloat16")
SUFFIXES = {"forward": "", "backward": "_backward", "from_output": "_backward_from_output"}
DIRECTIONS = tuple(SUFFIXES)

ELEMENTWISE = tuple(ACTIVATION)
SOFTMAX_FAMILY = ("softmax", "log_softmax", "softmin", "logsumexp")
ROWWISE = tuple(name for name in ROW_KERNEL if f"{name}_backward" in ROW_KERNEL)
LOSSES = ("softmax_cross_entropy", "sigmoid_cross_entropy")
_DENSE = [name for name in FUNCTION if not name.startswith("segment_")]  # see segments.py
FUNCTIONS = (*(name for name in _DENSE if "_backward" not in name), "geglu_tanh")
SMOOTH_ELEMENTWISE = tuple(activation.name for activation in ACTIVATIONS if activation.smooth)
SMOOTH = (*SMOOTH_ELEMENTWISE, *SOFTMAX_FAMILY)

# Defaults are used elsewhere. These have none, or one that makes them another function.
BETA, SLOPE, THRESHOLD, CAP = 1.702, 1.5, 1.0, 3.0
ARGUMENTS = {"swish": (BETA,), "linear": (SLOPE,), "threshold": (THRESHOLD,), "softcap": (CAP,)}

ROW_VALUES = ("", "peaked", "padded", "fully masked", "far off")

K, M = 2**10, 2**20


@dataclass(frozen=True)
class Case:
    function: str
    direction: str = "forward"
    dtype: str = "float32"  # of x
    beside: str = ""  # the type of the other inputs, if that differs
    into: str = ""  # the type of `out`, if that is not the result's own
    shape: tuple[int, ...] = (64, K)
    threads: int = 1
    axis: int = -1
    layout: str = ""  # of x: C order, or one of ORDERS or STRIDED in operands.py
    others: str = ""  # in the order of x; or "beside C order", or "broadcast grad"
    out: str = ""  # in the order of x; or "into C order", "in place" or "no out"
    address: int = 0  # where in a page each array starts
    heap: bool = False  # only x starts there, and the others follow it, as malloc lays them out
    sigma: float = 2  # of the normal input
    centre: float = 0
    values: str = ""  # a kind of row from ROW_VALUES, or the name of a model with attention
    scale: float = 1  # softmax's
    bias: bool = False
    weighted: bool = False  # a loss by class and by sample; logsumexp by `b`
    alone: bool = False  # a loss without its gradient
    smoothing: float = 0
    soft: bool = False  # labels that are probabilities
    mask: str = ""  # "causal", "where", or "additive" (a bias)
    holder: str = ""  # contestants/held.py puts the input in one, and passes no `out`
    company: str = ""  # "between matmuls" or "then read": work that is timed with the call

    @property
    def name(self) -> str:
        return self.function + SUFFIXES[self.direction]

    @property
    def exists(self) -> bool:
        if self.function == "glu" and self.shape[self.axis] % 2:
            return False
        return self.direction == "forward" or self.name in KERNEL or self.name in ROW_KERNEL

    @property
    def public_name(self) -> str:
        return self.name.replace("geglu_tanh", "geglu")

    def takes(self, argument: str) -> bool:
        return argument in FUNCTION[self.public_name].arguments

    @property
    def has_second(self) -> bool:
        """Whether the forward function needs a second array."""
        inputs = FUNCTION[self.public_name.partition("_backward")[0]].inputs
        return sum(not operand.optional for operand in inputs) > 1

    @property
    def has_labels(self) -> bool:
        return self.takes("labels") and not self.soft

    @property
    def reduces(self) -> bool:
        """Whether the forward function gives one value for each row."""
        return self.function in ROWWISE and FUNCTION[self.function].outputs[0].extent is Extent.ROW

    @property
    def is_smooth(self) -> bool:
        """Row functions and losses count too."""
        return self.function != "prelu" and FUNCTION[self.public_name].kernel.smooth

    @property
    def working_type(self) -> str:
        """What the inputs promote to. Peers may take integers straight to the type of `out`."""
        floats = {self.dtype, self.beside} & set(TYPES) or {self.into or "float64"}
        if len(floats) == 1:
            return floats.pop()
        return "float64" if "float64" in floats else "float32"

    @property
    def out_type(self) -> str:
        return self.into or (self.dtype if self.function in LOSSES else self.working_type)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def parameters(self) -> tuple[float | None, ...]:
        """All of an elementwise function's parameters, for the interfaces that have no defaults."""
        given = ARGUMENTS.get(self.function, ())
        rest = ACTIVATION[self.function].parameters[len(given) :]
        return (*given, *(parameter.default for parameter in rest))

    @property
    def label(self) -> str:
        notes = {
            f"beside {self.beside}": self.beside,
            f"into {self.into}": self.into,
            f"axis {self.axis}": self.axis != -1,
            f"sigma {self.sigma:g}": self.sigma != 2,
            f"around {self.centre:g}": self.centre,
            f"scale {self.scale:g}": self.scale != 1,
            "bias": self.bias,
            "weighted": self.weighted,
            "loss alone": self.alone,
            f"smoothing {self.smoothing:g}": self.smoothing,
            "soft labels": self.soft,
            self.values: self.values,
            self.mask: self.mask,
            self.layout: self.layout,
            self.others: self.others,
            self.out: self.out,
            f"{'heap ' * self.heap}at {self.address}": self.address or self.heap,
            self.holder: self.holder,
            self.company: self.company,
            f"{self.threads} threads": self.threads > 1,
        }
        head = f"{self.name} {self.dtype} {'x'.join(map(str, self.shape))}"
        return ", ".join([head, *(note for note, applies in notes.items() if applies)])

    def __str__(self) -> str:
        """The fields that are not at their defaults, as `parse` reads them."""
        given = {
            f.name: value for f in fields(self) if (value := getattr(self, f.name)) != f.default
        }
        given["shape"] = "x".join(map(str, self.shape))
        return ", ".join([given.pop("function"), *(f"{k}={v}" for k, v in given.items())])


def parse(text: str) -> Case:
    """As in "gelu, direction=backward, shape=64x1024, layout=row slices"."""
    readers = {bool: "True".__eq__, tuple[int, ...]: lambda s: tuple(map(int, s.split("x")))}
    read = {field.name: readers.get(field.type, field.type) for field in fields(Case)[1:]}
    function, *rest = map(str.strip, text.split(","))
    given = dict(each.partition("=")[::2] for each in rest)
    for names, known in ([function], FUNCTIONS), (given, read):
        if unknown := [name for name in names if name not in known]:
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(known)}")
    return Case(function, **{name: read[name](value) for name, value in given.items()})


def shape_of(size: int) -> tuple[int, int]:
    """Rows of 1,024 where the size allows, else one row."""
    return (size // K, K) if size % K == 0 else (1, size)
