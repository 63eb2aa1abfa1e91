"""Every function that fastact offers, as data.

Loops, C entry points, the header, Python signatures, ufuncs, tests, benchmark rows and the
reference pages all come from here. The build reads this file too, so it imports nothing of fastact.
"""

from collections.abc import Iterator
from enum import Enum
from math import inf
from typing import NamedTuple


class Domain(Enum):
    """What a scalar parameter may be, once rounded to the compute type. NaN is never allowed."""

    FINITE = "finite"
    POSITIVE = "finite and positive"
    NONNEGATIVE = "finite and not negative"
    NONZERO = "finite and not zero"
    ANY = "a number"
    NOT_BELOW_PREVIOUS = "a number no smaller than the parameter before it"


class Parameter(NamedTuple):
    name: str
    default: float | None  # None: the caller must give it
    domain: Domain = Domain.FINITE


class Activation(NamedTuple):
    """An elementwise function. Its formulas are `NAME` and `NAME_backward` in fastact.formulas."""

    name: str
    definition: str
    parameters: tuple[Parameter, ...] = ()
    corner: str = ""  # the derivative where it jumps
    range: tuple[float, float] = (-inf, inf)  # with the default parameters
    smooth: bool = False  # needs exp, log or erf
    exact: bool = False  # only selects or clips
    from_output: bool = False  # has a `_backward_from_output`
    slope_crosses_zero: bool = False  # so its error near the crossing is in ULP of 0.25

    @property
    def forward_ulp(self) -> int:
        return 0 if self.exact else FORWARD_ULP


FORWARD_ULP = 4
BACKWARD_ULP = 6

_LAMBD = Parameter("lambd", 0.5, Domain.NONNEGATIVE)

# fmt: off
ACTIVATIONS = (
    Activation("step", "1 if x > threshold, else 0", (Parameter("threshold", 0.0),),
               corner="0 everywhere", range=(0, 1), exact=True),
    Activation("identity", "x", exact=True),
    Activation("linear", "slope * x", (Parameter("slope", 1.0),)),
    Activation("relu", "x if x > 0, else +0",
               corner="0 at 0", range=(0, inf), exact=True, from_output=True),
    Activation("relu6", "clip(x, 0, 6)", corner="0 at 0 and 6", range=(0, 6), exact=True),
    Activation("relu_squared", "relu(x)**2", range=(0, inf)),
    Activation("leaky_relu", "x if x > 0, else negative_slope * x",
               (Parameter("negative_slope", 0.01),),
               corner="negative_slope at 0", from_output=True),
    Activation("threshold", "x if x > threshold, else value",
               (Parameter("threshold", None), Parameter("value", 0.0, Domain.ANY)),
               corner="0 at threshold", exact=True),
    Activation("hard_tanh", "clip(x, min_val, max_val)",
               (Parameter("min_val", -1.0, Domain.ANY),
                Parameter("max_val", 1.0, Domain.NOT_BELOW_PREVIOUS)),
               corner="0 at both limits", range=(-1, 1), exact=True),
    Activation("hard_sigmoid", "clip(slope * x + offset, 0, 1)",
               (Parameter("slope", 1 / 6), Parameter("offset", 0.5)),
               corner="0 at both corners", range=(0, 1)),
    Activation("hard_swish", "x * clip(x + 3, 0, 6) / 6",
               corner="0 at -3, 1 at 3", range=(-0.375, inf), slope_crosses_zero=True),
    Activation("hard_shrink", "0 if |x| <= lambd, else x", (_LAMBD,),
               corner="0 at both corners", exact=True),
    Activation("soft_shrink", "0 if |x| <= lambd, else x - sign(x) * lambd", (_LAMBD,),
               corner="0 at both corners"),
    Activation("sparse_plus", "0 if x <= -1, x if x >= 1, else (x + 1)**2 / 4", range=(0, inf)),
    Activation("sparse_sigmoid", "clip((x + 1) / 2, 0, 1)", corner="0 at -1 and 1", range=(0, 1)),
    Activation("softsign", "x / (1 + |x|)", range=(-1, 1)),
    Activation("squareplus", "(x + sqrt(x**2 + b)) / 2", (Parameter("b", 4.0, Domain.NONNEGATIVE),),
               corner="1/2 at 0, when b is 0", range=(0, inf)),
    Activation("exponential", "exp(x)", range=(0, inf), smooth=True),
    Activation("elu", "x if x > 0, else alpha * (exp(x) - 1)", (Parameter("alpha", 1.0),),
               corner="alpha at 0", range=(-1, inf), smooth=True, from_output=True),
    Activation("selu", "1.0507009873554805 * elu(x, 1.6732632423543772)",
               corner="the left side's at 0", range=(-1.7580993408473768, inf), smooth=True,
               from_output=True),
    Activation("celu", "x if x > 0, else alpha * (exp(x / alpha) - 1)",
               (Parameter("alpha", 1.0, Domain.NONZERO),), range=(-1, inf), smooth=True),
    Activation("sigmoid", "1 / (1 + exp(-x))", range=(0, 1), smooth=True, from_output=True),
    Activation("tanh", "tanh(x)", range=(-1, 1), smooth=True, from_output=True),
    Activation("tanh_shrink", "x - tanh(x)", smooth=True),
    Activation("silu", "x * sigmoid(x)",
               range=(-0.2785, inf), smooth=True, slope_crosses_zero=True),
    Activation("swish", "x * sigmoid(beta * x)", (Parameter("beta", 1.0),),
               range=(-0.2785, inf), smooth=True, slope_crosses_zero=True),
    Activation("mish", "x * tanh(softplus(x))",
               range=(-0.3089, inf), smooth=True, slope_crosses_zero=True),
    Activation("gelu", "x * Phi(x), where Phi is the normal distribution function",
               range=(-0.17, inf), smooth=True, slope_crosses_zero=True),
    Activation("gelu_tanh", "x * sigmoid(2 * sqrt(2 / pi) * (x + 0.044715 * x**3))",
               range=(-0.1701, inf), smooth=True, slope_crosses_zero=True),
    Activation("softplus", "log(1 + exp(beta * x)) / beta",
               (Parameter("beta", 1.0, Domain.POSITIVE),), range=(0, inf), smooth=True),
    Activation("log_sigmoid", "-softplus(-x)", range=(-inf, 0), smooth=True),
)
# fmt: on
ACTIVATION = {activation.name: activation for activation in ACTIVATIONS}

# Gated functions compute activation(gate) * up.
GATES = {
    "glu": "sigmoid",
    "swiglu": "silu",
    "geglu": "gelu",
    "geglu_tanh": "gelu_tanh",
    "reglu": "relu",
}


class Kernel(NamedTuple):
    """One elementwise loop. The formula of the same name maps inputs and parameters to outputs."""

    name: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    parameters: tuple[Parameter, ...] = ()
    takes_bias: bool = False  # which is added to the input named x
    smooth: bool = False


def _kernels() -> Iterator[Kernel]:
    for activation in ACTIVATIONS:
        name, parameters, smooth = activation.name, activation.parameters, activation.smooth
        yield Kernel(name, ("x",), ("y",), parameters, True, smooth)
        yield Kernel(f"{name}_backward", ("grad", "x"), ("dx",), parameters, True, smooth)
        if activation.from_output:
            # With a negative factor, the sign of y no longer tells which side x was on.
            invertible = tuple(p._replace(domain=Domain.NONNEGATIVE) for p in parameters)
            yield Kernel(f"{name}_backward_from_output", ("grad", "y"), ("dx",), invertible)
    yield Kernel("prelu", ("x", "weight"), ("y",), takes_bias=True)
    for name, gate in GATES.items():
        smooth = ACTIVATION[gate].smooth
        yield Kernel(name, ("gate", "up"), ("y",), smooth=smooth)
        yield Kernel(f"{name}_backward", ("grad", "gate", "up"), ("dgate", "dup"), smooth=smooth)


KERNELS = tuple(_kernels())
KERNEL = {kernel.name: kernel for kernel in KERNELS}


class RowKernel(NamedTuple):
    """One row algorithm, in fastact.formulas.rows. cext/jobs.h describes the operands."""

    name: str
    operands: tuple[str, ...]  # those that must be present
    parameters: tuple[str, ...] = ()
    takes_mask: bool = False
    takes_causal: bool = False


def _row_kernels() -> Iterator[RowKernel]:
    forward, backward = ("x", "out"), ("x", "grad", "out")
    for name in ("softmax", "log_softmax", "softmin"):
        yield RowKernel(name, forward, ("scale",), True, True)
        yield RowKernel(f"{name}_backward", backward, ("scale",), True, True)
        yield RowKernel(f"{name}_backward_from_output", backward, ("scale",), True, True)
    yield RowKernel("logsumexp", ("x", "result"), takes_mask=True)
    yield RowKernel("logsumexp_backward", ("x", "factor", "out"), takes_mask=True)
    for name in ("sparsemax", "hardmax"):
        yield RowKernel(name, forward)
        yield RowKernel(f"{name}_backward", backward)
    # A row's target is trust * labels + spread. `share` multiplies its gradient, not its loss.
    target = ("trust", "spread", "share")
    yield RowKernel("cross_entropy", ("x", "labels", "out", "result"), target)
    yield RowKernel("cross_entropy_soft", ("x", "grad", "out", "result"), target)
    yield RowKernel("prelu_backward", ("x", "grad", "factor", "out", "result"))


ROW_KERNELS = tuple(_row_kernels())
ROW_KERNEL = {kernel.name: kernel for kernel in ROW_KERNELS}
