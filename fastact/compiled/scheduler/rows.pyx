# Running a row job: plan it, and hand its blocks to a driver.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.blocks cimport run_stage
from fastact.compiled.scheduler.copying cimport LINE, next_line
from fastact.compiled.scheduler.long_rows cimport *
from fastact.compiled.scheduler.row_plan cimport *
from fastact.compiled.scheduler.row_planner cimport plan_rows
from fastact.compiled.scheduler.stack cimport on_stack
from fastact.compiled.scheduler.whole_rows cimport *

cdef enum:
    LONE_ROW_BYTES = 2048
    RECORD_BYTES = MAX_RECORD_VECS * VEC_BYTES


cdef inline bint ran_lone_row(const Job* job, const RowLoops* loops) noexcept:
    """One short, plain row is done sooner than a plan, and gets the block that it would give."""
    cdef const Kernel* kernel = &kernels[job.kernel]
    cdef Layout layout
    cdef Block block
    cdef ptrdiff_t size = item_bytes(job.storage)
    cdef unsigned given = 0
    if job.causal or not job.row_axes or size == 2:
        return False
    cdef int along = lowest_bit(job.row_axes)
    for axis in range(job.ndim):
        if axis != along and job.shape[axis] != 1:
            return False
    if not 1 < job.shape[along] <= LONE_ROW_BYTES // size:
        return False
    for k in range(kernel.operand_count):
        block.data[k], block.onward[k] = job.operands[k].data, 0
        layout.along[k], layout.next[k], layout.next_group[k] = stride_of(job, k, along), 0, 0
        layout.storages[k] = job.operands[k].storage
        given |= (block.data[k] != NULL) << k
        if block.data[k] and not kernel.per_row >> k & 1 and (
                layout.along[k] != size or layout.storages[k] != job.storage):
            return False
    if given & kernel.extras:
        return False
    layout.job, layout.algorithm = job, algorithm_for(job, loops, given)
    layout.across, layout.extras, layout.has_repeats = False, 0, False
    layout.ahead, layout.run_pass = 0, run_pass_on_group
    layout.row_length = block.length = job.shape[along]
    block.layout, block.groups, block.count, block.first_position = &layout, 1, 1, 0
    block.records = next_line(on_stack(RECORD_BYTES + MAX_KEPT * LONE_ROW_BYTES + LINE))
    for k in range(MAX_KEPT):
        block.kept[k] = block.records + RECORD_BYTES + k * LONE_ROW_BYTES
    run_stage(&block, 0)
    run_passes(&block)
    return True


cdef inline const Job* with_visible_counts(const Job* job, Job* copy, ptrdiff_t* strides) noexcept:
    """Query i of q sees k - q + 1 + i of the k keys: see VISIBLE_SLOT."""
    cdef ptrdiff_t queries = job.shape[job.ndim - 2], keys = job.shape[job.ndim - 1]
    for axis in range(job.ndim):
        strides[axis] = axis == job.ndim - 2
    copy[0] = job[0]
    cdef char* first_row = <char*>(VISIBLE_ORIGIN + keys - queries + 1)
    copy.operands[<int>VISIBLE_SLOT] = Operand(first_row, strides, STORAGE_U8)
    return copy


cdef public void schedule_rows(const Job* job) noexcept:
    cdef const RowLoops* loops = row_variants[active_isa][job.storage == STORAGE_F64]
    cdef RowPlan plan
    cdef Job causal_job
    cdef ptrdiff_t[MAX_DIMS] strides
    if ran_lone_row(job, loops):
        return
    if job.causal:
        job = with_visible_counts(job, &causal_job, strides)
    plan.row.axis = <Axis*>on_stack(axes_bytes(job.ndim))
    plan.outer.axis = <Axis*>on_stack(axes_bytes(job.ndim))
    if not plan_rows(&plan, job, loops):
        return
    cdef size_t size = plan.outer.size * (2 + (plan.row.size if plan.entries else 0))
    cdef double nanoseconds = size * nanoseconds_per_element(job.storage, True)
    plan.in_memory.run_pass, plan.in_buffers.run_pass = run_pass_on_pieces, run_pass_on_group
    if not is_in_pieces(&plan):
        pool_run(run_whole_rows, &plan, plan.blocks, nanoseconds)
    elif plan.blocks < count_bundles(&plan, reductions=1) // 2:
        run_long_rows(&plan, 0, plan.blocks)  # which leaves the threads to the pieces
    else:
        pool_run(run_long_rows, &plan, plan.blocks, nanoseconds)
