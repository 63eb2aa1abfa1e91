"""The functions that run a dense row kernel on each segment of an axis."""

from collections.abc import Iterator
from dataclasses import replace

from . import rows
from .elementwise import DX, FORWARD_INPUT, FORWARD_OUTPUT, X, Y
from .schema import Axis, Extent, Function, Kind, Operand, Option

SEGMENT_IDS = Operand(
    "segment_ids",
    extent=Extent.COLUMN,
    kind=Kind.PARTITION,
    optional=True,
    doc="The segment of each entry along `axis`: integers that are not negative, in any order. With"
    " pandas, any labels that ``groupby`` takes.",
)
OFFSETS = Operand(
    "offsets",
    extent=Extent.COLUMN,
    kind=Kind.PARTITION,
    optional=True,
    doc="In place of `segment_ids`: segment i runs from ``offsets[i]`` to ``offsets[i + 1]``, as in"
    " a CSR matrix's ``indptr``. They start at 0, never fall, and end at the length of `axis`.",
)
AXIS = Option("axis", 0, "int | str", "The axis that is cut up. Labelled arrays take a name.")
NUM_SEGMENTS = Option(
    "num_segments", None, "int | None", "How many there are. By default, the largest id plus 1."
)

_DENSE = {function.name: function.kernel for function in rows.FUNCTIONS}


def _by_segment(dense: str, doc: str, *operands: Operand) -> Function:
    *inputs, output = operands
    needs_count = any(operand.extent is Extent.ROW for operand in operands)
    return Function(
        f"segment_{dense}",
        "segments",
        _DENSE[dense],
        doc,
        Axis.SEGMENTS,
        options=(NUM_SEGMENTS, AXIS) if needs_count else (AXIS,),
        positional=(SEGMENT_IDS.name,),
        own_operands=(*inputs, SEGMENT_IDS, OFFSETS, output),
    )


def _softmax_family(dense: str) -> Iterator[Function]:
    doc = (
        f"`{dense}` within each segment of `axis`.\n\nThe ids are only labels, so neither time nor"
        " memory depends on how large they are."
    )
    yield replace(_by_segment(dense, doc, X, Y), saves=("y", SEGMENT_IDS.name, OFFSETS.name))
    doc = f"The gradient of `segment_{dense}` with respect to x."
    yield _by_segment(f"{dense}_backward", doc, rows.GRAD, FORWARD_INPUT, DX)
    doc = f"The gradient of `segment_{dense}` from its output, for callers that overwrote x."
    yield _by_segment(f"{dense}_backward_from_output", doc, rows.GRAD, FORWARD_OUTPUT, DX)


FUNCTIONS = (
    *_softmax_family("softmax"),
    *_softmax_family("log_softmax"),
    _by_segment(
        "logsumexp",
        "`logsumexp` of each segment of `axis`, which keeps its place in the result.\n\n"
        "An empty segment, or an id that is absent, gives -inf.",
        X,
        Y._replace(extent=Extent.ROW),
    ),
    _by_segment(
        "logsumexp_backward",
        "The gradient of `segment_logsumexp`: each segment's `grad`, times its softmax.",
        rows.GRAD._replace(extent=Extent.ROW),
        FORWARD_INPUT,
        DX,
    ),
)
