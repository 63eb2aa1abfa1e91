"""The driver of a row algorithm: it cuts a line of rows into blocks, and finds them memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

from llvmlite import ir

from fastact.catalogue import Kernel, Kind
from fastact.formulas.rows.passes import Algorithm
from fastact.jit.loops import interpreter
from fastact.jit.loops.access import Row
from fastact.jit.loops.axes import (
    STILL,
    Addresses,
    Axis,
    Loop,
    Runs,
    advance,
    either,
    either_strides,
    pieces,
    scaled,
)
from fastact.jit.loops.blocks import Program
from fastact.jit.loops.records import MOST_GROUPS, MOST_MEMBERS
from fastact.jit.loops.row_plan import Course
from fastact.jit.loops.sweep import LINES_IN_A_SET, entry_operands
from fastact.jit.loops.transpose import BUFFER_STEPS, through_buffers
from fastact.jit.tracer.memory import ITEMSIZE, on_stack
from fastact.jit.tracer.values import (
    WORD,
    Number,
    Value,
    call,
    choose,
    each,
    larger,
    repeat,
    smaller,
    trace,
    when,
    where,
)

VECTOR_BYTES = 64  # on every CPU: a cache line
CROWDED_STRIDE = 1024  # bytes. Entries a multiple of this apart meet in few sets of the cache

# Steps.
BLOCK_STEPS = 256  # more would leave the nearest cache between passes
CROWDED_BLOCK_STEPS = 4096  # its groups take turns, so it needs several
KEPT_ON_HEAP = 8192  # beyond this, passes work out again what they would have kept


def make_loop(
    kernel: Kernel, codes: dict[str, str], course: Course, runs: Runs, is_lone: bool = False
) -> Loop:
    """A loop over the items of a course, whose rows span `runs`.

    `codes` has the type of each operand that is present. Parameters are operands, as are "ignores"
    and "ignore_index" and, for causal rows, their "visible" lengths.
    """
    algorithm = interpreter.algorithm(*kernel.algorithm(codes), is_lone)
    lanes, leader = trace().lanes, kernel.operands[kernel.leader].key
    arrays = {operand.key for operand in kernel.operands} | {"visible"}

    def only_of_arrays(strides: Addresses) -> Addresses:
        return tuple(s if key in arrays else STILL for key, s in zip(codes, strides, strict=True))

    runs = runs._replace(strides=only_of_arrays(runs.strides))
    along = runs.strides[list(codes).index(leader)]
    masks = (o.key for o in kernel.operands if o.kind is Kind.MASK and not o.unused)
    mask = next((key for key in masks if key in codes), None)
    has_passes = bool(algorithm.stages[1:] or mask)
    across = not is_lone and (not has_passes or course.across)
    line = course.line if course.line.strides and not is_lone else Axis(0, runs.strides)
    folds, is_woven = _folding(course) if has_passes and not is_lone else (1, False)
    steps = larger(runs.count * pieces(runs.length, where(across, folds, lanes)), 1)

    writes = kernel.algorithm(codes)[1]
    is_crowded = (along % CROWDED_STRIDE == 0) & (runs.length > LINES_IN_A_SET) & across & writes
    is_crowded &= line.length == 0
    height, groups = (1, 1) if is_lone else _block_shape(across, steps, is_crowded, has_passes)
    members = groups * where(across, 1, height)

    is_altered = any(o.key in codes for o in kernel.extras) or codes[leader] not in ("f", "d")
    wanted = _worth_keeping(algorithm, is_altered or across | (along != ITEMSIZE[codes[leader]]))
    staged = entry_operands(kernel, codes) if has_passes else []
    # A block that is transposed keeps little, so its buffers can share the same memory.
    stack_steps = max(BLOCK_STEPS, BUFFER_STEPS * (1 + len(staged)))
    stack = on_stack(trace().vector(trace().real), stack_steps)
    buffers = stack + BUFFER_STEPS * VECTOR_BYTES

    def loop(addresses: Addresses, strides: Addresses, count: Value) -> None:
        strides = only_of_arrays(strides)
        program = Program(kernel, algorithm, codes, addresses)
        with _room(where(reduce(or_, wanted, False), members * steps, 0), stack) as room:
            has_room = tuple(value is not False and value & (room != 0) for value in wanted)
            row = Row(codes, mask, addresses, strides, 1, runs, across, room, has_room)
            if is_lone:
                return program.run_lone_row(row)
            is_line_in_lanes = either(is_woven, False, line.length > 0)
            per_group = either(is_line_in_lanes, 1, height)  # of the items
            per_block = per_group * either(is_woven, 1, groups)
            beside = only_of_arrays(line.strides)
            block = replace(
                row,
                strides=either_strides(is_line_in_lanes, beside, strides),
                member_room=steps * VECTOR_BYTES,
                next_group=either_strides(is_woven, beside, scaled(strides, per_group)),
                onward=scaled(strides, per_block),
                is_crowded=is_crowded,
                folds=folds,
            )

            def run_items(first: Value) -> Value:
                """A block of them or, if a line overflows the lanes, one for each of its parts."""
                left, origins = count - first, advance(addresses, strides, first)
                filled = larger(either(is_line_in_lanes, left, left // lanes), 1)
                its_groups = where(left >= per_block, groups, filled)
                rows: Any = either(is_line_in_lanes, line.length, smaller(left, height))

                def run_block(i: Value) -> None:
                    part = replace(
                        block,
                        origins=advance(origins, block.strides, i * lanes),
                        count=smaller(rows - i * lanes, lanes),
                        groups=either(is_woven, line.length, its_groups),
                    )
                    with through_buffers(part, staged, buffers) as buffered:
                        program.run_block(buffered)

                each(pieces(rows, lanes), run_block)
                return first + where(is_woven, 1, its_groups) * smaller(left, per_group)

            repeat(lambda first: first < count, run_items, Value(WORD(0)))

    return loop


def _folding(course: Course) -> tuple[Any, Any]:
    """The entries that a step across takes from each row, and whether lines are transposed."""
    if course.is_interleaved is False:
        return 1, False
    folds = where(course.is_interleaved, trace().lanes // larger(course.line.length, 1), 1)
    is_woven = course.is_woven & (folds > 1)
    return larger(where(is_woven, 1, folds), 1), is_woven  # LLVM hoists no division by a possible 0


def _block_shape(
    across: Number, steps: Value, is_crowded: Number, has_passes: bool
) -> tuple[Any, Any]:
    """The rows of a group and the groups of a block, if each member takes these steps."""
    lanes = trace().lanes
    if not has_passes:
        return lanes, MOST_GROUPS
    room = where(across, where(is_crowded, CROWDED_BLOCK_STEPS, BUFFER_STEPS), BLOCK_STEPS)
    members = larger(smaller(room // steps, where(across, MOST_GROUPS, MOST_MEMBERS)), 1)
    height = where(across, lanes, smaller(members, lanes))
    return height, where(across, members, larger(members // lanes, 1))


def _worth_keeping(algorithm: Algorithm, input_is_costly: Number) -> list[Any]:
    """Values take turns in one room. Those of the first pass are input, which may be read again."""
    wanted: list[Number] = []
    busy_until = 0
    for _, first_pass, last_pass in algorithm.kept:
        wanted.append(first_pass >= busy_until and (first_pass > 0 or input_is_costly))
        busy_until = max(busy_until, last_pass)
    return wanted


@contextmanager
def _room(steps: Value, stack: Value) -> Iterator[Value]:
    """The address of that many vectors, or 0 if they are too many or cannot be had.

    The `stack` has room for BLOCK_STEPS.
    """
    pointer = ir.IntType(8).as_pointer()

    def allocate() -> Value:
        return call("malloc", pointer, [((steps + 1) * VECTOR_BYTES).llvm]).cast("ptrtoint", WORD)

    heap: Any = choose((steps > BLOCK_STEPS) & (steps <= KEPT_ON_HEAP), allocate, lambda: 0, False)
    yield where(steps <= BLOCK_STEPS, stack, heap + (-heap & VECTOR_BYTES - 1))
    when(heap != 0, lambda: call("free", ir.VoidType(), [heap.cast("inttoptr", pointer).llvm]))
