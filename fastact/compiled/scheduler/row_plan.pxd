# How a row job is cut into blocks. The plan follows from shapes and strides alone, never from the
# values or the thread count, and so does the order of every sum.
#
# The rows lie along a *line*, the first of the outer axes, which is cut into groups. A block is a
# few groups: neighbours on one line or, where lines are short, the same rows of several lines.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.copying cimport LINE

cdef enum:
    # Bytes.
    BLOCK_BYTES = 16384  # of an operand. More would leave the nearest cache between passes
    BUFFER_ROOM = 16384 - MAX_OPERANDS * LINE  # for a block's buffers, which start on cache lines
    BLOCK_ROOM = 24576  # for those and its records, on a stack that may have only 64 KiB
    STRIP_ROOM = 12288  # for the records of rows that come in pieces, which need more besides
    IN_FLIGHT = 8192  # what a large job fetches ahead, for all of its arrays together
    BEYOND_CACHE = 8 << 20  # of an operand, which shares the last cache with the others
    # Entries of a group.
    PIECE = 16384
    FOLDED_ROW = 125  # fewer fit a buffer, and transposing costs less than merging the lanes
    LONG_ROW = 4 * PIECE  # from here on, threads can share a row
    # Of a strip.
    MAX_STRIP_GROUPS = 16
    STRIP_STEPS = 512  # for all the groups of a piece together
    BUFFERED_STEPS = 16  # of each group, at least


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


cdef inline bint is_large(const RowPlan* plan) noexcept:
    """Whether an operand is too large for the second-level cache of most CPUs."""
    return plan.row.size * plan.outer.size * plan.real_bytes >= 1 << 20


cdef inline bint is_aliased(const RowPlan* plan) noexcept:
    """Whether a row's entries all fall in a few sets of the caches."""
    return plan.row.axis[0].strides[plan.kernel.leader] % 2048 == 0


cdef inline bint is_interleaved(const RowPlan* plan, int slot) noexcept:
    """Whether the operand's next row is nearer than its next entry."""
    return (magnitude(plan.outer.axis[0].strides[slot])
            < magnitude(plan.row.axis[0].strides[slot]))


cdef inline bint is_converted(const Job* job, int slot) noexcept:
    return job.operands[slot].storage != loop_storage(job, slot)


cdef inline size_t count_folds(const RowPlan* plan) noexcept:
    """More than 1 for a few long rows that are interleaved alike in every operand."""
    cdef const Axis* line = &plan.outer.axis[0]
    cdef const Axis* row = &plan.row.axis[0]
    cdef const Job* job = plan.in_memory.job
    if (line.length < 2 or 2 * line.length > plan.lanes or row.length * line.length < FOLDED_ROW
            or row.length != plan.row.size or plan.kernel.counts_positions or job.causal):
        return 1
    for k in range(plan.kernel.operand_count):
        if job.operands[k].data and not (plan.kernel.per_row | plan.kernel.unused) >> k & 1:
            size = <ptrdiff_t>operand_bytes(job, k)
            if (line.strides[k] != size or row.strides[k] != size * <ptrdiff_t>line.length
                    or is_converted(job, k)):
                return 1
    return plan.lanes // line.length


cdef inline void promote_interleaved(RowPlan* plan) noexcept:
    """If an operand lies in another order, its innermost axis becomes the line."""
    cdef Axis* axis = &plan.outer.axis[0]
    cdef const Axis* row = &plan.row.axis[0]
    cdef ptrdiff_t size
    for k in range(plan.kernel.operand_count):
        if not plan.entries >> k & 1:
            continue
        size = operand_bytes(plan.in_memory.job, k)
        for index in range(plan.outer.count if magnitude(row.strides[k]) > size else 0):
            if axis[index].strides[k] == size and axis[index].length >= 4:
                axis[0], axis[index] = axis[index], axis[0]
                return


cdef inline bint has_many_lines_between_entries(const RowPlan* plan) noexcept:
    """Then each step along a row would touch a cache line for every lane."""
    cdef const Axis* lines = &plan.outer.axis[1]
    cdef int x = plan.kernel.leader
    return (lines.length >= plan.lanes
            and magnitude(lines.strides[x]) < magnitude(plan.row.axis[0].strides[x]))


cdef inline bint choose_across(RowPlan* plan) noexcept:
    """Whether each row gets a lane. For that, a longer axis may become the line."""
    cdef const Axis* row = &plan.row.axis[0]
    cdef const Axis* line = &plan.outer.axis[0]
    cdef bint interleaved = is_interleaved(plan, plan.kernel.leader)
    if plan.folds > 1 or interleaved and 2 * line.length > plan.lanes:
        return True
    # Below this length, a row's reductions and what it loads for them cost more than transposing
    # it. Algorithms with a result for each row have more of both, and those with no maximum fewer.
    cdef size_t short_row = plan.lanes * 7 // 4
    if plan.kernel.per_row >> plan.kernel.first_output:
        short_row *= 2
    elif not plan.in_memory.algorithm.passes[0].maxima:
        short_row = plan.lanes * 3 // 4
    if interleaved and line.length > 1:  # they have to be copied either way
        short_row = max(short_row, divide_up(FOLDED_ROW, line.length))
    cdef bint may_go_along = plan.entries and not has_many_lines_between_entries(plan)
    if may_go_along and row.length >= short_row:
        promote_interleaved(plan)
        return False
    if line.length % plan.lanes and line.length < 4 * plan.lanes:
        promote_longest(&plan.outer, 0)
    return line.length >= 4 and (2 * line.length >= row.length or not may_go_along)


cdef inline size_t find_scattered(RowPlan* plan) noexcept:
    """Returns their bytes for each entry."""
    cdef const Job* job = plan.in_memory.job
    cdef const Axis* lanes = &plan.outer.axis[0] if plan.in_memory.across else &plan.row.axis[0]
    cdef size_t total = 0
    cdef bint repeats
    plan.scattered, plan.in_memory.has_repeats = 0, False
    if not plan.entries:  # then there is no pass, and a stage reads with any strides
        return 0
    for k in range(plan.kernel.operand_count):
        if not job.operands[k].data or (plan.kernel.per_row | plan.kernel.unused) >> k & 1:
            continue
        plan.sizes[k] = stored_bytes(loop_storage(job, k))
        repeats = lanes.strides[k] == 0 and (plan.kernel.may_repeat | plan.kernel.masks) >> k & 1
        if is_converted(job, k) or (
                lanes.strides[k] != plan.sizes[k] and lanes.length > 1 and not repeats):
            plan.scattered |= 1 << k
            total += plan.sizes[k]
        else:
            plan.in_memory.has_repeats |= repeats
    return total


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
    if is_large(plan) and plan.in_memory.algorithm.kept_count > 1:
        return entries // 2  # the second-level cache is busy enough without what is kept
    return entries


cdef inline bint needs_strips(const RowPlan* plan) noexcept:
    """Whether the caches would fail groups that each went down their whole rows."""
    cdef size_t size = plan.row.size * plan.outer.size * plan.real_bytes
    return plan.row.axis[0].length > 32 and (size >= BEYOND_CACHE
                                             or is_large(plan) and is_aliased(plan))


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
    elif across and length > 1 and (is_too_long or needs_strips(plan) and not buffered_bytes):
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
    # A short line would have few blocks, and of unequal shapes, whose passes cannot overlap.
    return (lines > whole_groups // 4 + 1 and whole_groups < 16 * plan.groups
            and rows % (plan.height * plan.groups) != 0)


cdef inline void count_blocks(RowPlan* plan) noexcept:
    cdef size_t rows = plan.outer.axis[0].length, lines = plan.outer.axis[1].length
    cdef size_t whole_groups = rows // plan.height, has_rest = rows % plan.height != 0
    plan.spans_lines = should_span_lines(plan)
    # Go in the order of memory or, along the rows, so that blocks of one shape come together.
    plan.goes_down_lines = plan.spans_lines and (not plan.in_memory.across
                                                 or are_lines_interleaved(plan))
    if plan.spans_lines:
        plan.groups = min(plan.groups, lines)
        plan.blocks_per_line = whole_groups + has_rest
        plan.blocks = plan.outer.size // (rows * lines) * divide_up(lines, plan.groups)
    else:
        plan.groups = min(plan.groups, max(whole_groups, 1))
        plan.blocks_per_line = divide_up(whole_groups, plan.groups) + has_rest
        plan.blocks = plan.outer.size // rows
    plan.blocks *= plan.blocks_per_line


cdef inline void describe_memory(RowPlan* plan) noexcept:
    cdef Layout* layout = &plan.in_memory
    cdef const Axis* line = &plan.outer.axis[0]
    cdef int streams = max(bit_count(plan.entries & ~plan.kernel.extras), 1)
    layout.ahead = IN_FLIGHT // (streams if is_large(plan) else 4)
    for k in range(MAX_OPERANDS):
        layout.along[k], layout.next[k] = plan.row.axis[0].strides[k], line.strides[k]
        layout.storages[k] = layout.job.operands[k].storage
        layout.next_group[k] = (plan.outer.axis[1].strides[k] if plan.spans_lines
                                else line.strides[k] * <ptrdiff_t>plan.height)
        plan.next_block[k] = layout.next_group[k] * <ptrdiff_t>plan.groups


cdef inline void describe_buffers(RowPlan* plan) noexcept:
    """A buffer keeps the order that entries and groups have in memory, so that it fills at once."""
    cdef Layout* layout = &plan.in_buffers
    cdef ptrdiff_t size, groups, height = plan.height, length = plan.length
    layout[0] = plan.in_memory
    for k in range(plan.kernel.operand_count):
        if not plan.scattered >> k & 1:
            layout.along[k] *= plan.folds
            continue
        layout.storages[k] = loop_storage(layout.job, k)
        size, groups = plan.sizes[k], plan.groups if layout.next_group[k] else 1
        if not layout.across:
            layout.along[k], layout.next[k] = size, length * size
            size *= length
        elif plan.spans_lines and magnitude(layout.next_group[k]) > magnitude(layout.along[k]):
            layout.along[k], layout.next[k] = height * size, size
            size *= length
        else:
            layout.along[k], layout.next[k] = groups * height * size, size
        if layout.next_group[k]:
            layout.next_group[k] = height * size


cdef inline bint plan_rows(RowPlan* plan, const Job* job, const RowLoops* loops) noexcept:
    """Whether there are any."""
    cdef const Kernel* kernel = &kernels[job.kernel]
    cdef unsigned given = 0
    for k in range(kernel.operand_count):
        given |= (job.operands[k].data != NULL) << k
    plan.kernel, plan.loops = kernel, loops
    plan.lanes, plan.real_bytes = loops.lanes, item_bytes(compute_storage(job.storage))
    plan.entries = given & ~(kernel.per_row | kernel.columns | kernel.unused)
    arrange(&plan.row, job, job.row_axes, kernel.leader)
    arrange(&plan.outer, job, ~job.row_axes, kernel.leader)
    if plan.outer.size == 0:
        return False
    if plan.row.axis[0].length < 8:
        promote_longest(&plan.row, 0)
    plan.in_memory.job, plan.in_memory.row_length = job, plan.row.size
    plan.in_memory.algorithm = algorithm_for(job, loops, given)
    plan.in_memory.extras = given & kernel.extras & ~plan.in_memory.algorithm.given
    plan.in_memory.extras |= (job.causal != 0) << VISIBLE_SLOT
    plan.folds = count_folds(plan)
    plan.in_memory.across = choose_across(plan)
    cut_rows(plan, find_scattered(plan))
    count_blocks(plan)
    describe_memory(plan)
    describe_buffers(plan)
    return True
