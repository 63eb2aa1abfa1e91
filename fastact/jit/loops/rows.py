"""The driver of a row algorithm: it cuts a line of rows into blocks, and finds them memory."""

from collections.abc import Iterator, Sequence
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
    SHORT,
    STILL,
    Addresses,
    Axis,
    Loop,
    Runs,
    advance,
    either,
    pieces,
    scaled,
)
from fastact.jit.loops.blocks import Program
from fastact.jit.loops.records import MOST_GROUPS, MOST_MEMBERS
from fastact.jit.loops.sweep import LINES_IN_A_SET, entry_operands
from fastact.jit.loops.transpose import BUFFER_STEPS, through_buffers
from fastact.jit.machine import ISA
from fastact.jit.tracer.memory import ITEMSIZE, on_stack
from fastact.jit.tracer.values import (
    WORD,
    Number,
    Value,
    call,
    choose,
    larger,
    repeat,
    smaller,
    trace,
    when,
    where,
)

VECTOR_BYTES = 64  # on every CPU: a cache line
# Entries. Below this, transposing a row costs less than its reductions and its last, partial step.
SHORT_ROW = 40 if ISA == "avx512" else BUFFER_STEPS
SHORT_LINE = 64  # rows. Below this, a last group with spare lanes matters
CROWDED_STRIDE = 1024  # bytes. Entries a multiple of this apart meet in few sets of the cache

# Steps.
BLOCK_STEPS = 256  # more would leave the nearest cache between passes
KEPT_ON_HEAP = 4096  # beyond this, passes work out again what they would have kept


def lanes_go_across(codes: dict[str, str], leader: int, along: Axis, between: Axis) -> Any:
    """Whether a vector is better filled from several rows than from one."""
    short = (along.length < SHORT_ROW) & (between.length > along.length)
    closer = abs(between.strides[leader]) < abs(along.strides[leader])
    return short | (closer & (between.length >= SHORT))


def in_best_order(leader: int, along: Axis, outer: Sequence[Axis]) -> list[Axis]:
    """The outer axes. The first is the *line*, whose neighbouring rows make up a group.

    Short rows need a line that fills the lanes, so a longer axis may take that place.
    """
    line, *others = outer
    is_free = (along.length < SHORT_ROW) & (line.length < SHORT_LINE)
    is_free &= (abs(line.strides[leader]) > abs(along.strides[leader])) | (line.length < SHORT)
    for i, other in enumerate(others):
        swap = is_free & (other.length > line.length)
        line, others[i] = either(swap, other, line), either(swap, line, other)
    return [line, *others]


def make_loop(
    kernel: Kernel, codes: dict[str, str], across: Number, runs: Runs, is_lone: bool = False
) -> Loop:
    """A loop over rows that span `runs`. `codes` has the type of each operand that is present.

    Parameters are operands, as are "ignores" and "ignore_index" and, for causal rows, their
    "visible" lengths.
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
    across = not is_lone and (not has_passes or across)
    steps = larger(runs.count * where(across, runs.length, pieces(runs.length, lanes)), 1)

    writes = kernel.algorithm(codes)[1]
    is_crowded = (along % CROWDED_STRIDE == 0) & (runs.length > LINES_IN_A_SET) & across & writes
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
            has_room = tuple(each is not False and each & (room != 0) for each in wanted)
            row = Row(codes, mask, addresses, strides, 1, runs, across, room, has_room)
            if is_lone:
                return program.run_lone_row(row)
            next_group = scaled(strides, height)

            def run_block(first: Value) -> Value:
                left = count - first  # rows that fill no group make a last block
                whole: Any = choose(left >= groups * height, lambda: groups, lambda: left // lanes)
                block = replace(
                    row,
                    origins=advance(addresses, strides, first),
                    count=smaller(left, height),
                    member_room=steps * VECTOR_BYTES,
                    groups=larger(whole, 1),
                    next_group=next_group,
                    onward=scaled(next_group, groups),
                    is_crowded=is_crowded,
                )
                with through_buffers(block, staged, buffers) as buffered:
                    program.run_block(buffered)
                return first + larger(whole, 1) * smaller(left, height)

            repeat(lambda first: first < count, run_block, Value(WORD(0)))

    return loop


def _block_shape(
    across: Number, steps: Value, is_crowded: Number, has_passes: bool
) -> tuple[Any, Any]:
    """The rows of a group and the groups of a block, if each member takes these steps."""
    lanes = trace().lanes
    if not has_passes:
        return lanes, MOST_GROUPS
    room = where(across, where(is_crowded, KEPT_ON_HEAP, BUFFER_STEPS), BLOCK_STEPS)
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
