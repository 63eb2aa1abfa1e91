"""The elementwise activations, and the gates that are made of them."""

from math import inf
from typing import NamedTuple

from .schema import Domain, Parameter

FORWARD_ULP = 4
BACKWARD_ULP = 6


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
    crosses_zero: bool = False  # away from 0, so its error near the crossing is in ULP of 1
    domain: tuple[float, float] = (-inf, inf)  # outside, it is NaN
    bound: int = FORWARD_ULP

    @property
    def forward_ulp(self) -> int:
        return 0 if self.exact else self.bound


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
    Activation("softcap", "cap * tanh(x / cap)", (Parameter("cap", None, Domain.POSITIVE),),
               smooth=True, bound=5),
    Activation("logit", "log(x / (1 - x))", smooth=True, domain=(0, 1)),
    Activation("log1mexp", "log(1 - exp(-x))", range=(-inf, 0), smooth=True, domain=(0, inf)),
    Activation("softplus_inverse", "log(exp(beta * x) - 1) / beta",
               (Parameter("beta", 1.0, Domain.POSITIVE),),
               smooth=True, crosses_zero=True, domain=(0, inf)),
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
