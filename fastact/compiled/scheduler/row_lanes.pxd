# Planning what the lanes of a step hold, and which operands need a buffer to supply that.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.row_plan cimport *

cdef enum:
    FOLDED_ROW = 125  # entries. Fewer fit a buffer, and transposing costs less than merging lanes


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
