# Making a plan: first the lanes, then the cuts, and from those the strides that the loops get.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.fetching cimport across_gaps, has_gaps
from fastact.compiled.scheduler.row_cuts cimport count_blocks, cut_rows
from fastact.compiled.scheduler.row_lanes cimport choose_across, count_folds, find_scattered
from fastact.compiled.scheduler.row_plan cimport *

cdef enum:
    IN_FLIGHT = 8192  # bytes that a large job fetches ahead, for all of its arrays together


cdef inline void describe_memory(RowPlan* plan) noexcept:
    cdef Layout* layout = &plan.in_memory
    cdef const Axis* line = &plan.outer.axis[0]
    cdef int streams = max(bit_count(plan.entries & ~plan.kernel.extras), 1)
    layout.ahead = IN_FLIGHT // (streams if is_large(plan) else 4)
    cdef ptrdiff_t pitch = line.strides[plan.kernel.leader]
    cdef ptrdiff_t row_bytes = plan.row.size * item_bytes(layout.job.storage)
    if is_large(plan) and not plan.scattered and has_gaps(row_bytes, pitch):
        layout.ahead = across_gaps(layout.ahead, row_bytes, pitch)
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
