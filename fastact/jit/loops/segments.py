"""The driver for segments: each is a few rows for the row driver, with a length of its own."""

from fastact.catalogue import Extent, Kernel
from fastact.jit.loops import rows
from fastact.jit.loops.axes import Addresses, Axis, Runs, runs_along, walk
from fastact.jit.loops.row_plan import Course, lanes_go_across
from fastact.jit.tracer.memory import words
from fastact.jit.tracer.values import Value, each


def run(
    kernel: Kernel,
    codes: dict[str, str],
    origins: Addresses,
    along: Addresses,
    outer: Runs,
    begin: Value,
    end: Value,
) -> None:
    """Those from `begin` to `end`. Their bounds are the operand "offsets".

    `along` has each operand's stride to its next entry or, if it has a value for each row, to the
    next segment.
    """
    offsets = origins[list(codes).index("offsets")]
    per_row = {operand.key for operand in kernel.operands if operand.extent is Extent.ROW}
    leader = list(codes).index(kernel.operands[kernel.leader].key)
    strides = tuple(s * int(key not in per_row) for key, s in zip(codes, along, strict=True))

    def run_one(i: Value) -> None:
        segment = begin + i
        first, last = words(offsets + 8 * segment, 2)
        starts = tuple(
            origin + stride * (segment if key in per_row else first)
            for key, origin, stride in zip(codes, origins, along, strict=True)
        )
        row = Axis(last - first, strides)
        across = lanes_go_across(leader, row, Axis(outer.length, outer.strides))
        loop = rows.make_loop(kernel, codes, Course(across), runs_along([row]))
        walk(starts, outer, 0, outer.count * outer.length, loop)

    each(end - begin, run_one)
