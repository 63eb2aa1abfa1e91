# Running a row job: plan it, and hand its blocks to a driver.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.few_rows cimport ran_few_rows
from fastact.compiled.scheduler.long_rows cimport *
from fastact.compiled.scheduler.row_plan cimport *
from fastact.compiled.scheduler.row_planner cimport plan_rows
from fastact.compiled.scheduler.stack cimport on_stack
from fastact.compiled.scheduler.whole_rows cimport *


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
    if ran_few_rows(job, loops):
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
