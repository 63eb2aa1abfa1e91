# How a row job is cut into blocks. The order of every sum follows from shapes and strides alone,
# never from the values, the addresses or the thread count.
#
# The rows lie along a *line*, the first of the outer axes, which is cut into groups. A block is a
# few groups: neighbours on one line or, where lines are short, the same rows of several lines.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *

cdef enum:
    BLOCK_ROOM = 24576  # bytes for a block's buffers and records, on a stack that may have 64 KiB
    PIECE = 16384  # entries of a group
    MAX_STRIP_GROUPS = 16


ctypedef struct RowPlan:
    Layout in_memory  # first, so that a stage's block leads back here
    Layout in_buffers  # the loops get this one, which differs for what is `scattered`
    const Kernel* kernel
    const RowLoops* loops
    size_t lanes, real_bytes
    Axes row, outer
    unsigned entries  # the operands that run along the rows
    unsigned scattered  # those of them whose lanes do not lie side by side, or have another type
    ptrdiff_t sizes[MAX_OPERANDS]  # of an element of those, as the loops take it
    ptrdiff_t next_block[MAX_OPERANDS]
    size_t folds  # the lanes that each row has, where they lie across too few rows: see long_rows
    size_t height, groups  # at most: the rows of a group, and the groups of a block
    bint spans_lines  # a block takes each of its groups from another line
    bint goes_down_lines  # and the next block takes the same rows of the lines that follow
    size_t head  # rows at the start of each line that make a block, so that the others are aligned
    size_t blocks_per_line, blocks
    bint has_strips  # a line's last rows go through their pieces with the block before them
    size_t steps  # in which a run of a row fills all of its folds
    size_t length, pieces_per_run, pieces  # of a row. It may be several runs along its first axis


cdef inline size_t divide_up(size_t a, size_t b) noexcept:
    return (a + b - 1) // b


cdef inline const Algorithm* algorithm_for(const Job* job, const RowLoops* loops,
                                           unsigned given) noexcept:
    cdef const Algorithm* algorithm = loops.algorithms[job.kernel - FIRST_ROW_KERNEL]
    while algorithm.given & ~given or algorithm.absent & given:
        algorithm += 1
    return algorithm


cdef inline bint is_in_pieces(const RowPlan* plan) noexcept:
    return plan.pieces > 1 or plan.folds > 1


cdef inline size_t operand_size(const RowPlan* plan) noexcept:
    """In bytes of the compute type."""
    return plan.row.size * plan.outer.size * plan.real_bytes


cdef inline bint is_large(const RowPlan* plan) noexcept:
    """Whether an operand is too large for the second-level cache of most CPUs."""
    return operand_size(plan) >= 1 << 20


cdef inline bint is_aliased(const RowPlan* plan) noexcept:
    """Whether a row's entries all fall in a few sets of the caches."""
    return plan.row.axis[0].strides[plan.kernel.leader] % 2048 == 0


cdef inline bint is_interleaved(const RowPlan* plan, int slot) noexcept:
    """Whether the operand's next row is nearer than its next entry."""
    return (magnitude(plan.outer.axis[0].strides[slot])
            < magnitude(plan.row.axis[0].strides[slot]))
