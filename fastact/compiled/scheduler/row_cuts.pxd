# Planning the size of a block and of a piece, and the order in which the blocks come.
from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.copying cimport LINE
from fastact.compiled.scheduler.row_plan cimport *

cdef enum:
    # Bytes.
    BLOCK_BYTES = 16384  # of an operand. More would leave the nearest cache between passes
    BUFFER_ROOM = 16384 - MAX_OPERANDS * LINE  # for a block's buffers, which start on cache lines
    STRIP_ROOM = 12288  # for the records of rows that come in pieces, which need more besides
    # Entries of a row, from which threads can share it.
    LONG_ROW = 4 * PIECE
    # Groups of a line, from which it pays to give it a head.
    LONG_LINE = 32
    # Steps of a strip's piece.
    STRIP_STEPS = 512  # for all of its groups together
    BUFFERED_STEPS = 16  # of each group, at least


cdef inline bint has_interleaved_rows(const RowPlan* plan) noexcept:
    """In an operand that is scattered, and does not broadcast."""
    for k in range(plan.kernel.operand_count):
        if plan.scattered >> k & 1 and plan.outer.axis[0].strides[k] and is_interleaved(plan, k):
            return True
    return False


cdef inline size_t entries_per_block(const RowPlan* plan, size_t buffered_bytes) noexcept:
    cdef size_t entries = BLOCK_BYTES // plan.real_bytes
    if buffered_bytes:
        return min(entries, BUFFER_ROOM // buffered_bytes)
    if plan.in_memory.across:  # it has more to keep, and its lines fall in fewer sets of the cache
        return entries // 4
    if bit_count(plan.entries) > 2:  # two blocks of each input must stay in the nearest cache
        return entries // 2
    if is_large(plan) and plan.in_memory.algorithm.kept_count > 1:
        return entries // 2  # the second-level cache is busy enough without what is kept
    return entries


cdef inline size_t most_groups_in_pieces(const RowPlan* plan) noexcept:
    return min(STRIP_ROOM // plan.in_memory.algorithm.record_bytes, <size_t>MAX_STRIP_GROUPS)


cdef inline void cut_into_folds(RowPlan* plan) noexcept:
    """Each line is a group. The entries that fill no whole step make a last piece."""
    plan.length = min(plan.steps, PIECE // plan.lanes)
    plan.pieces_per_run = divide_up(plan.steps, plan.length) + (plan.row.size % plan.folds != 0)
    plan.groups = min(PIECE // plan.lanes // plan.length, most_groups_in_pieces(plan))


cdef inline void cut_into_strips(RowPlan* plan, size_t buffered_bytes) noexcept:
    """They are as wide as there is room for, and of nearly equal widths."""
    cdef size_t rows = plan.outer.axis[0].length, groups = max(rows // plan.lanes, 1)
    cdef size_t steps = STRIP_STEPS // 4 if is_aliased(plan) else STRIP_STEPS
    plan.has_strips = rows > plan.lanes and rows % plan.lanes != 0
    cdef size_t most = most_groups_in_pieces(plan) - plan.has_strips
    cdef size_t record_bytes = plan.in_memory.algorithm.record_bytes, step_bytes
    if buffered_bytes:  # a group needs room for its record and a few steps
        step_bytes = buffered_bytes * plan.lanes
        most = max(min(most, BUFFER_ROOM // (record_bytes + BUFFERED_STEPS * step_bytes)), 1)
    plan.groups = divide_up(groups, divide_up(groups, most))
    if buffered_bytes:
        steps = (BUFFER_ROOM - plan.groups * record_bytes) // step_bytes
    plan.length = min(steps // plan.groups & -4, plan.steps)
    plan.pieces_per_run = divide_up(plan.steps, plan.length)


cdef inline void cut_rows(RowPlan* plan, size_t buffered_bytes) noexcept:
    """Choose the size of a block, and cut the rows into pieces if they are too long for one."""
    cdef bint across = plan.in_memory.across
    cdef size_t whole = plan.row.axis[0].length if plan.row.size else 0
    cdef size_t length = max(whole, 1) if plan.entries else 1
    cdef size_t entries = entries_per_block(plan, buffered_bytes)
    cdef size_t most = BUFFER_ROOM // buffered_bytes if buffered_bytes else LONG_ROW - 1
    plan.height = plan.lanes
    if not across:
        # Rows that are interleaved in memory are pulled apart together.
        if not has_interleaved_rows(plan):
            plan.height = min(max(entries // length, 1), plan.lanes)
        plan.height = min(plan.height, plan.outer.axis[0].length)
    if plan.outer.size <= 4:  # too few for their passes to overlap
        most = min(most, <size_t>(2 * PIECE))
    plan.length, plan.pieces_per_run, plan.groups = whole, 1, 1
    plan.steps, plan.has_strips = whole // plan.folds, False
    cdef bint is_too_long = length * plan.height > most
    if plan.folds > 1:
        cut_into_folds(plan)
    elif across and length > 1 and is_too_long:
        cut_into_strips(plan, buffered_bytes)
    elif is_too_long:
        plan.length = min(most, <size_t>PIECE) // plan.height & -plan.lanes
        plan.pieces_per_run = divide_up(whole, plan.length)
    plan.pieces = plan.row.size // whole * plan.pieces_per_run if whole else 1
    if not is_in_pieces(plan):
        most = (BLOCK_ROOM - MAX_OPERANDS * LINE) // (plan.in_memory.algorithm.record_bytes
                                                      + length * plan.height * buffered_bytes)
        if not buffered_bytes:  # then several blocks are under way
            most //= 3
        plan.groups = max(min(entries // (length * plan.height), most), 1)


cdef inline bint are_lines_interleaved(const RowPlan* plan) noexcept:
    cdef int x = plan.kernel.leader
    return magnitude(plan.outer.axis[1].strides[x]) < magnitude(plan.outer.axis[0].strides[x])


cdef inline bint should_span_lines(const RowPlan* plan) noexcept:
    cdef size_t rows = plan.outer.axis[0].length, lines = plan.outer.axis[1].length
    cdef size_t whole_groups = rows // plan.height
    if lines == 1 or is_in_pieces(plan):
        return plan.folds > 1
    if are_lines_interleaved(plan) if plan.in_memory.across else plan.in_memory.job.causal:
        return True  # the groups then lie side by side, or see equally far
    if plan.in_memory.across and whole_groups >= (8 if rows % plan.height == 0 else 32):
        return False
    # A short line would have few blocks, and of unequal shapes, whose passes cannot overlap.
    return (lines > whole_groups // 4 + 1 and whole_groups < 16 * plan.groups
            and rows % (plan.height * plan.groups) != 0)


cdef inline size_t rows_in_head(const RowPlan* plan) noexcept:
    """NumPy's large arrays start 16 bytes into a cache line, so each step would straddle two.

    The second is often gone before the next group needs it. A whole row in a lane of its own has
    the same bits in any group.
    """
    cdef int x = plan.kernel.leader
    cdef bint reads_x = plan.entries >> x & 1  # which a loss's tally does not
    if (not plan.in_memory.across or plan.outer.axis[0].length < LONG_LINE * plan.height
            or not reads_x or plan.scattered or plan.spans_lines or is_in_pieces(plan)):
        return 0
    cdef size_t step_bytes = plan.height * plan.sizes[x]
    if <size_t>plan.row.axis[0].strides[x] % step_bytes:
        return 0
    return -<size_t>plan.in_memory.job.operands[x].data % step_bytes // plan.sizes[x]


cdef inline void count_blocks(RowPlan* plan) noexcept:
    plan.spans_lines = should_span_lines(plan)
    plan.head = rows_in_head(plan)
    cdef size_t rows = plan.outer.axis[0].length, lines = plan.outer.axis[1].length
    cdef size_t whole_groups = (rows - plan.head) // plan.height
    cdef size_t has_rest = (rows - plan.head) % plan.height != 0
    # Go in the order of memory or, along the rows, so that blocks of one shape come together.
    plan.goes_down_lines = plan.spans_lines and (not plan.in_memory.across
                                                 or are_lines_interleaved(plan))
    if plan.spans_lines:
        plan.groups = min(plan.groups, lines)
        plan.blocks_per_line = whole_groups + has_rest
        plan.blocks = plan.outer.size // (rows * lines) * divide_up(lines, plan.groups)
    else:
        plan.groups = divide_up(max(whole_groups, 1), max(divide_up(whole_groups, plan.groups), 1))
        plan.blocks_per_line = (plan.head != 0) + divide_up(whole_groups, plan.groups) + has_rest
        plan.blocks = plan.outer.size // rows
    plan.blocks *= plan.blocks_per_line
