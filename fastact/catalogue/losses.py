"""The losses. Their formulas are in fastact.formulas.rows.losses."""

from dataclasses import replace
from typing import Any

from .rows import AXIS, WHERE, row_kernel
from .schema import (
    Axis,
    Domain,
    Extent,
    Fit,
    Function,
    Kind,
    Operand,
    Option,
    Parameter,
    Role,
    gradient,
)

LOGITS = Operand("logits", Role.PRINCIPAL, doc="They alone decide the type of the results.")
DLOGITS = gradient("logits", optional=True)
GRAD = Parameter(
    "grad",
    1.0,
    doc="The gradient of the loss. It multiplies dlogits before that is rounded, so it serves as a"
    " loss scale. None gives ``(loss, None)``.",
)
REDUCTION = Option(
    "reduction",
    "mean",
    "str",
    '"mean" divides the loss and its gradient by the total weight of what is not ignored; if that'
    ' is 0, so are both. "sum" does not divide. "none" leaves the terms of the loss apart.',
)


def _weight(name: str, extent: Extent, doc: str, **fields: Any) -> Operand:
    return Operand(
        name, extent=extent, kind=Kind.WIDE, optional=True, nonnegative=True, doc=doc, **fields
    )


def _for_each_term(extent: Extent) -> tuple[Operand, Operand]:
    """The inputs that have one value for each term of the loss."""
    doc = (
        "Has the shape of the unreduced loss, or its leading axes. It weighs the mean's divisor"
        " too, and only a mean refuses a negative one. Where it is 0, nothing else counts."
    )
    grad = Operand("grad", Role.INPUT, extent, Kind.WIDE, optional=True, or_scalar=True)
    return (
        _weight(
            "sample_weight", extent, doc, fit=Fit.LEADING, signed_unless_mean=True, in_divisor=True
        ),
        grad._replace(doc='With ``reduction="none"``, it may be an array.'),
    )


def _loss(function: Function, tally: str, *tallied: str) -> Function:
    """With its other forms. The formula `tally` takes the operands that `tallied` names."""
    kernel = function.kernel
    loss_alone = function.operands[:-1]
    operands = tuple(
        o if o.name in tallied or o in kernel.row_results else o._replace(unused=True)
        for o in kernel.operands
    )
    counting = row_kernel(tally, *operands, counts_positions=kernel.counts_positions)
    counter = replace(function, kernel=counting, own_operands=loss_alone)
    soft = function.soft
    function = replace(function, tally=replace(counter, soft=soft and soft.tally))
    alone = replace(function, own_operands=loss_alone, soft=soft and soft.alone)
    return replace(function, alone=alone)


def _softmax_cross_entropy() -> Function:
    parameters = (
        GRAD,
        Parameter(
            "label_smoothing",
            0.0,
            Domain.FRACTION,
            doc="The share of the target that is spread evenly over the classes.",
        ),
        Parameter("temperature", 1.0, Domain.POSITIVE, doc="Divides the logits."),
        Parameter("sharpness", None, Domain.POSITIVE, dividend="1"),
    )
    ignore_index = Option(
        "ignore_index",
        None,
        "int | None",
        "Rows with this label have no loss and no gradient. Only for labels that are indices.",
    )

    def function(name: str, labels: Operand, soft: Function | None = None) -> Function:
        # As in PyTorch, a mean over probabilities does not divide by the classes' weights.
        in_divisor = labels.kind is Kind.INDEX
        weight = _weight(
            "weight", Extent.COLUMN, "One weight for each class.", in_divisor=in_divisor
        )
        kernel = row_kernel(
            name,
            *(LOGITS, labels, weight),
            *_for_each_term(Extent.ROW),
            WHERE._replace(doc="False or 0 leaves a class out. A row with none is ignored."),
            *(Operand("loss", Role.OUTPUT, Extent.ROW, Kind.WIDE), DLOGITS),
            parameters=parameters,
            counts_positions=labels.kind is Kind.INDEX,
            is_common=labels.kind is Kind.INDEX,
        )
        doc = "The loss ``-sum(target * log_softmax(logits))`` and its gradient, as a pair."
        options = AXIS[Axis.ONE]._replace(doc="The axis of the classes."), REDUCTION, ignore_index
        return Function(
            "softmax_cross_entropy", "losses", kernel, doc, Axis.ONE, options, soft=soft
        )

    indices = Operand(
        "labels",
        Role.TARGET,
        Extent.ROW,
        Kind.INDEX,
        doc="Class indices, in the shape of the logits less `axis`. Or probabilities, in the shape"
        " of the logits, which must sum to 1 in each row.",
    )
    soft = function("softmax_cross_entropy_soft", Operand("labels", Role.TARGET, distribution=True))
    soft = _loss(soft, "tally_probabilities", "labels", "sample_weight", "where")
    hard = function("softmax_cross_entropy", indices, soft)
    return _loss(hard, "tally_indices", "labels", "weight", "sample_weight", "where")


def _sigmoid_cross_entropy() -> Function:
    operands = (
        LOGITS,
        Operand(
            "targets",
            Role.TARGET,
            fit=Fit.LEADING,
            doc="From 0 to 1, in the shape of the logits. (N,) and (N, 1) fit each other.",
        ),
        _weight("pos_weight", Extent.ENTRY, "Weighs the positive targets. It broadcasts."),
        *_for_each_term(Extent.ENTRY),
        Operand("loss", Role.OUTPUT, kind=Kind.WIDE, optional=True),
        DLOGITS,
    )
    sums = Operand("sums", Role.OUTPUT, Extent.ROW, Kind.WIDE, additive=True)
    kernel = row_kernel("sigmoid_cross_entropy", *operands, sums, parameters=(GRAD,))
    doc = (
        "The binary cross entropy of ``sigmoid(logits)`` and its gradient, as a pair.\n\n"
        "Each entry costs ``pos_weight * targets * softplus(-logits) + (1 - targets) *"
        " softplus(logits)``."
    )
    function = Function(
        kernel.name, "losses", kernel, doc, options=(REDUCTION,), own_operands=operands
    )
    return _loss(function, "tally_targets", "targets", "sample_weight")


FUNCTIONS = _softmax_cross_entropy(), _sigmoid_cross_entropy()
