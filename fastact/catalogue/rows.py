"""The functions that run a row kernel. Their formulas are in fastact.formulas.rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from .elementwise import BIAS, CHANNEL_AXIS, DX, FORWARD_INPUT, FORWARD_OUTPUT, WEIGHT, X, Y
from .schema import (
    Axis,
    Domain,
    Extent,
    Fit,
    Function,
    Kernel,
    Kind,
    Operand,
    Option,
    Parameter,
    Role,
    gradient,
)

GRAD = Operand("grad", doc="The gradient of the forward's output, to which it broadcasts.")
WHERE = Operand(
    "where",
    kind=Kind.MASK,
    optional=True,
    doc="False or 0 leaves an entry out, whatever it holds. It broadcasts.",
)
ADDITIVE_MASK = Operand(
    "bias",
    optional=True,
    floats_only=True,
    doc="An additive mask or a position bias, which broadcasts. -inf leaves an entry out. A mask of"
    " booleans or integers belongs in `where`.",
)
TEMPERATURE = Parameter(
    "temperature", 1.0, Domain.NONNEGATIVE, doc="At 0, the maxima share their row equally."
)
SCALING = (
    Parameter("scale", 1.0, Domain.POSITIVE),
    TEMPERATURE,
    Parameter("sharpness", None, Domain.POSITIVE, dividend="scale"),
)
TEMPERATURES = Operand(
    "temperature",
    extent=Extent.ROW,
    kind=Kind.WIDE,
    optional=True,
    fit=Fit.KEPT,
    nonnegative=True,
    or_scalar=True,
    doc="An array of length 1 along `axis` gives each row its own.",
)
AXIS = {
    Axis.ONE: Option("axis", -1, "int | str", "The axis along a row. Labelled arrays take a name."),
    Axis.SEVERAL: Option(
        "axis",
        -1,
        "int | str | tuple[int | str, ...] | None",
        "The axes that a row spans. None means all. Labelled arrays also take names.",
    ),
}
CAUSAL = Option(
    "causal",
    False,
    "bool",
    "On the last two axes, of lengths q and k, row i sees the columns ``j <= i + k - q``."
    " `axis` must be the last.",
)
KEEPDIMS = Option("keepdims", False, "bool", "Keep the summed axes, with length 1.")


def row_kernel(name: str, *operands: Operand, **fields: Any) -> Kernel:
    return Kernel(name, operands, rowwise=True, smooth=True, **fields)


def _along(
    axis: Axis, kernel: Kernel, doc: str, *options: Option, module: str = "rows"
) -> Function:
    return Function(kernel.name, module, kernel, doc, axis, (AXIS[axis], *options), ("axis",))


def _softmax_family(name: str, doc: str, nothing: str, factor: str = "scale") -> Iterator[Function]:
    def function(name: str, doc: str, *operands: Operand, **fields: Any) -> Function:
        *inputs, output = operands
        extras = ADDITIVE_MASK._replace(shifts=factor), TEMPERATURES, WHERE
        kernel = row_kernel(name, *inputs, *extras, output, parameters=SCALING, **fields)
        return _along(Axis.SEVERAL, kernel, doc, CAUSAL, module="softmax")

    is_common = name != "softmin"
    forward = function(
        name,
        f"{doc}\n\nAn entry that is left out, or whose z is -inf, gives exactly {nothing}, and so"
        " does a row with nothing left. Entries whose z is +inf share their row equally. A NaN"
        " makes its own row NaN.",
        X,
        Y,
        gives_logarithms=nothing == "-inf",
        is_common=is_common,
    )
    # A probability of 0 has no gradient anyway, but its logarithm has one unless it is masked.
    masks = ("bias", "where") if name == "log_softmax" else ()
    yield replace(forward, saves=("y", "temperature", *masks))
    doc = f"The gradient of `{name}` with respect to x. It is 0 for an entry that is left out."
    yield function(f"{name}_backward", doc, GRAD, FORWARD_INPUT, DX, is_common=is_common)
    doc = f"The gradient of `{name}` from its output, for callers that overwrote x."
    fields = {"takes_probabilities": nothing == "0", "is_common": is_common}
    yield function(f"{name}_backward_from_output", doc, GRAD, FORWARD_OUTPUT, DX, **fields)


def _logsumexp() -> Iterator[Function]:
    b = Operand(
        "b",
        Role.PEER,
        optional=True,
        selects="logsumexp_with_factors",
        doc="Multiplies each exp(x), and broadcasts with x. 0 leaves an entry out.",
    )
    bias = ADDITIVE_MASK._replace(
        role=Role.PEER,
        shifts="1",
        own_symbol=True,
        doc="Added to x in the same pass, and broadcasts with x and b. -inf leaves an entry out.",
    )
    y = Y._replace(extent=Extent.ROW)
    sign = Operand("sign", Role.OUTPUT, Extent.ROW, optional=True)
    signed = _along(
        Axis.SEVERAL,
        row_kernel("logsumexp", X, b, bias, WHERE, y, sign, is_common=True),
        "``log(sum(b * exp(x + bias)))`` along `axis`, without overflow or temporaries.\n\n"
        "A row with nothing left gives -inf, and a negative sum NaN.",
        KEEPDIMS,
    )
    yield replace(signed, own_operands=(X, b, bias, WHERE, y), signed=signed)
    b = b._replace(selects="logsumexp_backward_with_factors")
    operands = GRAD._replace(extent=Extent.ROW), FORWARD_INPUT, b, bias, WHERE, DX
    complete = _along(
        Axis.SEVERAL,
        row_kernel("logsumexp_backward", *operands, gradient("b", optional=True)),
        "The gradient of `logsumexp` with respect to x, and to bias, in their broadcast shape.\n\n"
        "Without b, it is ``grad * softmax(x + bias)``.",
        KEEPDIMS,
    )
    yield replace(complete, own_operands=operands, complete=complete)


def _softmax_entropy() -> Iterator[Function]:
    parameters = TEMPERATURE, Parameter("sharpness", None, Domain.POSITIVE, dividend="1")

    def function(name: str, doc: str, *operands: Operand, **fields: Any) -> Function:
        *inputs, output = operands
        operands = *inputs, TEMPERATURES, WHERE, output
        kernel = row_kernel(name, *operands, parameters=parameters, **fields)
        return _along(Axis.SEVERAL, kernel, doc, KEEPDIMS)

    yield function(
        "softmax_entropy",
        "``-sum(p * log(p))`` along `axis`, where ``p = softmax(x / temperature)``.\n\n"
        "It keeps its digits when one entry takes nearly all. A row with nothing left gives 0.",
        X,
        Y._replace(extent=Extent.ROW),
        is_common=True,
    )
    yield function(
        "softmax_entropy_backward",
        "The gradient of `softmax_entropy` with respect to x. It is 0 for an entry left out.",
        GRAD._replace(extent=Extent.ROW),
        FORWARD_INPUT,
        DX,
    )


_Z = "along `axis`, where ``z = (x * scale + bias) / temperature``."

FUNCTIONS = (
    *_softmax_family("softmax", f"``exp(z) / sum(exp(z))`` {_Z}", "0"),
    *_softmax_family("log_softmax", f"``z - log(sum(exp(z)))`` {_Z}", "-inf"),
    *_softmax_family(
        "softmin",
        "``softmax(-x)``, so that ``z = (-x * scale + bias) / temperature``.",
        "0",
        factor="-scale",
    ),
    *_logsumexp(),
    *_softmax_entropy(),
    _along(
        Axis.ONE,
        row_kernel("sparsemax", X, Y),
        "``max(x - tau, 0)``, with the tau that makes each row along `axis` sum to 1.\n\n"
        "This is the probability vector nearest to the row. Unlike softmax, it has exact zeros.",
    ),
    _along(
        Axis.ONE,
        row_kernel("sparsemax_backward", GRAD, FORWARD_INPUT, DX),
        "The gradient of `sparsemax` with respect to x.\n\nIt is 0 where the forward's output is."
        " Elsewhere it is `grad`, less its mean over those entries of the row.",
    ),
    _along(
        Axis.ONE,
        row_kernel("hardmax", X, Y, counts_positions=True),
        "1 at the first maximum of each row along `axis`, and 0 elsewhere.",
    ),
    _along(
        Axis.ONE,
        row_kernel("hardmax_backward", GRAD, FORWARD_INPUT, DX),
        "The gradient of `hardmax`, which is flat: 0, but NaN in a row of x that holds a NaN.",
    ),
    Function(
        "prelu_backward",
        "prelu",
        row_kernel(
            "prelu_backward",
            *(GRAD, FORWARD_INPUT, WEIGHT, BIAS, DX),
            gradient("weight", extent=Extent.ROW, additive=True),
        ),
        "The gradients of `prelu`: ``(dx, dweight)``, with the shapes of x and weight.\n\n"
        "At 0, the derivative is taken to be the weight.",
        Axis.CHANNELS,
        (CHANNEL_AXIS,),
    ),
)
