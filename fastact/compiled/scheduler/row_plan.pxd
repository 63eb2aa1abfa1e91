# How a row job is cut up. A tile is the rows that a vec covers. Long rows get a whole vec each.
# Medium ones get a register, so that their reductions overlap in time. Short or interleaved ones
# get a lane: the vec then lies across them.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint64_t

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.copying cimport STAGE_BYTES
from fastact.compiled.scheduler.patterns cimport Patterns, join_matrices

cdef enum:
    MEDIUM_ROW = 3072  # bytes. Longer rows go better one by one, from memory or with many arrays
    LONE_ROW = 4  # vecs. Up to here, a row that has no other to pair with pairs with itself
    PREFETCH_BYTES = 2048  # ahead, within a long row
    IN_FLIGHT = 8192  # the same from memory, for all arrays together
    SEGMENT = 16384  # entries of a tile
    LONG_ROW = 4 * SEGMENT  # from here on, a row is cut into segments


ctypedef struct RowPlan:
    const Job* job
    const Kernel* kernel
    const RowLoops* loops
    RowLoop loop
    size_t lanes, real_bytes
    unsigned scattered  # the operands whose lanes would have to be gathered one by one
    int spare_output
    ptrdiff_t onward[MAX_OPERANDS]
    unsigned entries  # the operands that the loop walks along the rows
    Patterns patterns
    bint across, keeps
    size_t short_row  # below this length, a row's reductions cost more than transposing it
    size_t tile_rows
    size_t tiles_per_line  # along the innermost of the outer axes
    size_t segment_length, segments_per_line, segments
    double tile_nanoseconds
    Axes row, outer


cdef inline size_t divide_up(size_t a, size_t b) noexcept:
    return (a + b - 1) // b


cdef inline bint is_short_beside(const RowPlan* plan, const Axis* outer) noexcept:
    cdef size_t length = plan.row.axis[0].length
    return length < plan.short_row and outer.length >= 4 and 2 * outer.length >= length


cdef inline bint has_patterns(RowPlan* plan) noexcept:
    cdef const Job* job = plan.job
    cdef unsigned extras = plan.entries & plan.kernel.extras
    plan.patterns.slots = 0
    return ((extras or job.causal) and job.ndim > 2 and job.shape[job.ndim - 2] > 1
            and job.row_axes == <uint64_t>1 << (job.ndim - 1) and 1 < plan.row.size < plan.short_row
            and join_matrices(&plan.patterns, &plan.outer, job, extras, plan.lanes))


cdef inline void arrange_outer_axes(RowPlan* plan) noexcept:
    cdef const Job* job = plan.job
    cdef Axes* outer = &plan.outer
    plan.across = has_patterns(plan)
    if plan.across:
        plan.entries |= plan.patterns.slots
        return
    if not job.causal:
        arrange(outer, job, ~job.row_axes, plan.kernel.leader)
        if plan.kernel.masks and outer.axis[0].strides[lowest_bit(plan.kernel.masks)]:
            plan.short_row = plan.lanes  # bytes transpose badly
        if outer.axis[0].length < plan.lanes and plan.row.axis[0].length < plan.short_row:
            promote_longest(outer, 0)
        return
    # The queries' axis stays whole, since a row's place on it says what the row sees. It comes
    # first, unless the rows are short: the lanes then take the same query of several matrices.
    plan.short_row = plan.lanes
    arrange_matrices(outer, job, plan.kernel.leader)
    for index in range(outer.count, 0, -1):
        outer.axis[index] = outer.axis[index - 1]
    copy_axis(&outer.axis[0], job, job.ndim - 2)
    outer.count += 1
    outer.size *= outer.axis[0].length
    promote_longest(outer, 1)
    if is_short_beside(plan, &outer.axis[1]):
        outer.axis[0], outer.axis[1] = outer.axis[1], outer.axis[0]
        plan.across = True


cdef inline bint lies_across(const RowPlan* plan) noexcept:
    cdef const Axis* row = &plan.row.axis[0]
    cdef const Axis* outer = &plan.outer.axis[0]
    cdef int x = plan.kernel.leader
    if outer.length < 4:
        return False
    if not plan.entries:
        return True
    if row.length < plan.short_row:
        return is_short_beside(plan, outer)
    # A few interleaved rows would leave most lanes idle, so those are pulled apart if they fit.
    return (magnitude(outer.strides[x]) < magnitude(row.strides[x])
            and (outer.length >= 16 or row.length >= LONG_ROW))


cdef inline int count_streams(const RowPlan* plan) noexcept:
    """The extras mostly broadcast."""
    return bit_count(plan.entries & ~plan.kernel.extras)


cdef inline bint fits_cache(const RowPlan* plan) noexcept:
    return 2 * plan.row.size * plan.outer.size * plan.real_bytes < cache_bytes


cdef inline bint go_in_pairs(const RowPlan* plan) noexcept:
    cdef size_t length = plan.row.size, rows = plan.outer.axis[0].length
    if length != plan.row.axis[0].length or plan.job.causal and rows > length:
        return False
    if rows == 1:
        return length <= LONE_ROW * plan.lanes
    cdef size_t size = length * plan.real_bytes
    if fits_cache(plan) and count_streams(plan) < 3:
        return size <= 2 * MEDIUM_ROW
    return size <= MEDIUM_ROW


cdef inline void classify_operands(RowPlan* plan) noexcept:
    cdef const Job* job = plan.job
    cdef const Axis* between_lanes = &plan.outer.axis[0] if plan.across else &plan.row.axis[0]
    cdef unsigned may_repeat = plan.kernel.may_repeat | (plan.kernel.masks if plan.across else 0)
    cdef size_t row_bytes = plan.row.size * plan.real_bytes, tiles_ahead = 1
    cdef size_t ahead = PREFETCH_BYTES
    if not plan.across and not fits_cache(plan):
        ahead = IN_FLIGHT // max(count_streams(plan), 1)
        tiles_ahead += ahead // (row_bytes * plan.tile_rows)
    plan.scattered, plan.spare_output = 0, -1
    may_repeat |= plan.patterns.slots
    for k in range(plan.kernel.operand_count):
        plan.onward[k] = plan.outer.axis[0].strides[k] * <ptrdiff_t>(plan.tile_rows * tiles_ahead)
        if row_bytes > STAGE_BYTES and not plan.across:
            plan.onward[k] = ahead
        elif k >= plan.kernel.first_output and not plan.across and tiles_ahead == 1:
            plan.onward[k] = 0
        if not job.operands[k].data or (plan.kernel.per_row | plan.kernel.unused) >> k & 1:
            continue
        if may_repeat >> k & 1 and between_lanes.strides[k] == 0:
            continue
        plan.scattered |= (between_lanes.strides[k] != <ptrdiff_t>operand_bytes(job, k)) << k
        if k >= plan.kernel.first_output and item_bytes(job.storage) == plan.real_bytes:
            plan.spare_output = k
            for source in range(k):
                if job.operands[source].data == job.operands[k].data:
                    plan.spare_output = -1


cdef inline bint plan_rows(RowPlan* plan, const Job* job, const RowLoops* loops) noexcept:
    """Whether there are any."""
    plan.job, plan.loops = job, loops
    plan.kernel = &kernels[job.kernel]
    plan.loop = loops.loops[job.kernel - FIRST_ROW_KERNEL]
    plan.lanes, plan.real_bytes = loops.lanes, 8 if job.storage == STORAGE_F64 else 4
    plan.entries = 0
    for k in range(plan.kernel.operand_count):
        plan.entries |= (job.operands[k].data != NULL) << k
    plan.entries &= ~(plan.kernel.per_row | plan.kernel.columns | plan.kernel.unused)
    plan.keeps = plan.kernel.keeps and plan.entries >> plan.kernel.first_output
    plan.short_row = plan.lanes * 7 // 4
    if plan.kernel.per_row >> plan.kernel.first_output:
        plan.short_row *= 2  # a result for each row makes a reduction dearer
    arrange(&plan.row, job, job.row_axes, plan.kernel.leader)
    arrange_outer_axes(plan)
    if plan.outer.size == 0:
        return False
    if plan.row.axis[0].length < 8:
        promote_longest(&plan.row, 0)
    if not job.causal and not plan.across:
        plan.across = lies_across(plan)
    plan.tile_rows = loops.lanes if plan.across else 2 if go_in_pairs(plan) else 1
    classify_operands(plan)
    plan.tiles_per_line = divide_up(plan.outer.axis[0].length, plan.tile_rows)

    cdef size_t length = plan.row.axis[0].length
    plan.segment_length = length
    plan.segments = plan.segments_per_line = 1
    if length * plan.tile_rows >= LONG_ROW and plan.entries:
        plan.segment_length = SEGMENT // plan.tile_rows
        plan.segments_per_line = divide_up(length, plan.segment_length)
    if plan.row.size:
        plan.segments = plan.row.size // length * plan.segments_per_line
    return True
