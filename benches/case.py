"""One row of a benchmark: what is computed, on what data, in what company."""

from dataclasses import dataclass
from math import prod

from fastact.catalogue import ACTIVATION, ACTIVATIONS, GATES, KERNEL, ROW_KERNEL

TYPES = ("float32", "float64", "float16", "bfloat16")
SUFFIXES = {"forward": "", "backward": "_backward", "from_output": "_backward_from_output"}
DIRECTIONS = tuple(SUFFIXES)

ELEMENTWISE = tuple(ACTIVATION)
SOFTMAX_FAMILY = ("softmax", "log_softmax", "softmin", "logsumexp")
ROWWISE = tuple(name for name in ROW_KERNEL if f"{name}_backward" in ROW_KERNEL)
LOSSES = ("softmax_cross_entropy", "sigmoid_cross_entropy")
FUNCTIONS = (*ELEMENTWISE, "prelu", "logaddexp", *ROWWISE, *GATES, *LOSSES)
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
    dtype: str = "float32"
    shape: tuple[int, ...] = (64, K)
    threads: int = 1
    axis: int = -1
    layout: str = ""  # operands.py makes each; "" is contiguous, on a 64-byte boundary, with `out`
    sigma: float = 2  # of the normal input
    centre: float = 0
    values: str = ""  # a kind of row from ROW_VALUES, or the name of a model with attention
    scale: float = 1  # softmax's
    bias: bool = False
    weighted: bool = False  # a loss by class and by sample; logsumexp by `b`
    alone: bool = False  # a loss without its gradient
    smoothing: float = 0
    mask: str = ""  # "causal", "where", "additive" (a bias), or "-inf" in half of the entries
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
            f"axis {self.axis}": self.axis != -1,
            f"sigma {self.sigma:g}": self.sigma != 2,
            f"around {self.centre:g}": self.centre,
            f"scale {self.scale:g}": self.scale != 1,
            "bias": self.bias,
            "weighted": self.weighted,
            "loss alone": self.alone,
            f"smoothing {self.smoothing:g}": self.smoothing,
            self.values: self.values,
            self.mask: self.mask,
            self.layout: self.layout,
            self.holder: self.holder,
            self.company: self.company,
            f"{self.threads} threads": self.threads > 1,
        }
        head = f"{self.name} {self.dtype} {'x'.join(map(str, self.shape))}"
        return ", ".join([head, *(note for note, applies in notes.items() if applies)])


def shape_of(size: int) -> tuple[int, int]:
    """Rows of 1,024 where the size allows, else one row."""
    return (size // K, K) if size % K == 0 else (1, size)
