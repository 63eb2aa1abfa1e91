"""The functions that run a row kernel. Their formulas are in fastact.formulas.rows."""

from collections.abc import Iterator
from dataclasses import replace

from .elementwise import BIAS, CHANNEL_AXIS, DX, FORWARD_INPUT, FORWARD_OUTPUT, WEIGHT, X, Y
from .schema import (
    Axis,
    Domain,
    Extent,
    Function,
    Kernel,
    Kind,
    Operand,
    Option,
    Parameter,
    Role,
    Source,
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
    doc="An additive mask or a position bias, which broadcasts. -inf leaves an entry out.",
)
SCALING = (
    Parameter("scale", 1.0, Domain.POSITIVE),
    Parameter("temperature", 1.0, Domain.POSITIVE),
    Parameter("sharpness", None, Domain.POSITIVE, Source.QUOTIENT),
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


def _kernel(name: str, *operands: Operand, parameters: tuple[Parameter, ...] = ()) -> Kernel:
    return Kernel(name, operands, parameters, rowwise=True, smooth=True)


def _along(
    axis: Axis, kernel: Kernel, doc: str, *options: Option, module: str = "rows"
) -> Function:
    return Function(kernel.name, module, kernel, doc, axis, (AXIS[axis], *options), ("axis",))


def _softmax_family(name: str, doc: str, nothing: str) -> Iterator[Function]:
    def function(name: str, doc: str, *operands: Operand) -> Function:
        kernel = _kernel(
            name, *operands[:-1], ADDITIVE_MASK, WHERE, operands[-1], parameters=SCALING
        )
        return _along(Axis.SEVERAL, kernel, doc, CAUSAL, module="softmax")

    yield function(
        name,
        f"{doc}\n\nAn entry that is left out, or whose z is -inf, gives exactly {nothing}, and so"
        " does a row with nothing left. Entries whose z is +inf share their row equally. A NaN"
        " makes its own row NaN.",
        X,
        Y,
    )
    doc = f"The gradient of `{name}` with respect to x. It is 0 for an entry that is left out."
    yield function(f"{name}_backward", doc, GRAD, FORWARD_INPUT, DX)
    doc = f"The gradient of `{name}` from its output, for callers that overwrote x."
    yield function(f"{name}_backward_from_output", doc, GRAD, FORWARD_OUTPUT, DX)


def _cross_entropy() -> Function:
    logits = Operand("logits", Role.PRINCIPAL, doc="The classes lie along the last axis.")
    indices = Operand(
        "labels",
        Role.TARGET,
        Extent.ROW,
        Kind.INDEX,
        doc="Integer indices of shape ``logits.shape[:-1]``, or probabilities of shape"
        " ``logits.shape``, which must sum to 1 in each row.",
    )
    probabilities = Operand("labels", Role.TARGET)
    where = WHERE._replace(doc="False or 0 leaves a class out. A row with none is ignored.")
    loss = Operand("loss", Role.OUTPUT, Extent.ROW, Kind.WIDE)
    parameters = (
        Parameter(
            "label_smoothing",
            0.0,
            Domain.FRACTION,
            doc="The share of the target that is spread evenly over the classes.",
        ),
        Parameter("loss_grad", None, source=Source.REDUCTION),
    )
    options = (
        Option(
            "reduction",
            "mean",
            "str",
            '"mean" divides the loss and its gradient by the number of rows not ignored; with no'
            ' such row, both are 0. "sum" does not divide. "none" gives each row\'s loss.',
        ),
        Option(
            "ignore_index",
            None,
            "int | None",
            "Rows with this label have no loss and no gradient. Only for labels that are indices.",
        ),
    )

    def function(name: str, labels: Operand) -> Function:
        operands = logits, labels, where, loss, Operand("dlogits", Role.OUTPUT)
        kernel = _kernel(name, *operands, parameters=parameters)
        return Function(
            "softmax_cross_entropy",
            "rows",
            replace(kernel, counts_positions=labels.kind is Kind.INDEX),
            "The loss ``-sum(target * log_softmax(logits))`` and its gradient, as a pair.",
            options=options,
        )

    check = _kernel("probability_mass", probabilities._replace(role=Role.PRINCIPAL), where, loss)
    soft = replace(function("softmax_cross_entropy_soft", probabilities), target_check=check)
    return replace(function("softmax_cross_entropy", indices), soft=soft)


_Z = "along `axis`, where ``z = (x * scale + bias) / temperature``."

FUNCTIONS = (
    *_softmax_family("softmax", f"``exp(z) / sum(exp(z))`` {_Z}", "0"),
    *_softmax_family("log_softmax", f"``z - log(sum(exp(z)))`` {_Z}", "-inf"),
    *_softmax_family(
        "softmin", "``softmax(-x)``, so that ``z = (-x * scale + bias) / temperature``.", "0"
    ),
    _along(
        Axis.SEVERAL,
        _kernel("logsumexp", X, WHERE, Y._replace(extent=Extent.ROW)),
        "``log(sum(exp(x)))`` along `axis`, without overflow. A row with nothing left gives -inf.",
        KEEPDIMS,
    ),
    _along(
        Axis.SEVERAL,
        _kernel("logsumexp_backward", GRAD._replace(extent=Extent.ROW), FORWARD_INPUT, WHERE, DX),
        "The gradient of `logsumexp`: ``grad * softmax(x)``, with the shape of x.",
        KEEPDIMS,
    ),
    _along(
        Axis.ONE,
        _kernel("sparsemax", X, Y),
        "``max(x - tau, 0)``, with the tau that makes each row along `axis` sum to 1.\n\n"
        "This is the probability vector nearest to the row. Unlike softmax, it has exact zeros.",
    ),
    _along(
        Axis.ONE,
        _kernel("sparsemax_backward", GRAD, FORWARD_INPUT, DX),
        "The gradient of `sparsemax` with respect to x.\n\nIt is 0 where the forward's output is."
        " Elsewhere it is `grad`, less its mean over those entries of the row.",
    ),
    _along(
        Axis.ONE,
        replace(_kernel("hardmax", X, Y), counts_positions=True),
        "1 at the first maximum of each row along `axis`, and 0 elsewhere.",
    ),
    _along(
        Axis.ONE,
        _kernel("hardmax_backward", GRAD, FORWARD_INPUT, DX),
        "The gradient of `hardmax`, which is flat: 0, but NaN in a row of x that holds a NaN.",
    ),
    _cross_entropy(),
    Function(
        "prelu_backward",
        "prelu",
        _kernel(
            "prelu_backward",
            *(GRAD, FORWARD_INPUT, WEIGHT, BIAS, DX),
            Operand("dweight", Role.OUTPUT, Extent.ROW, additive=True),
        ),
        "The gradients of `prelu`: ``(dx, dweight)``, with the shapes of x and weight.\n\n"
        "At 0, the derivative is taken to be the weight.",
        Axis.CHANNELS,
        (CHANNEL_AXIS,),
    ),
)
