# Running a row job on each segment of its row axis. Short ones go through buckets, and each of the
# others is a dense job of its own.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.ragged cimport *
from fastact.compiled.scheduler.segment_plan cimport *

cdef extern from "runtime/schedulers.h":
    void schedule_rows(const Job* job)
    int run_short_segments(const void* plan, size_t first, size_t last)

cdef enum:
    SEGMENT_COST = 8  # in entries. Threads share out the entries, and this much for each segment
    GIANT_SHARE = 32  # one segment with more than that fraction of a large job is itself shared
    LARGE_SIZE = 1 << 16


cdef size_t first_segment_from(const SegmentPlan* plan, size_t cost, size_t each) noexcept:
    """The first with at least that cost before it, if every segment adds `each` to its entries."""
    cdef size_t low = 0, high = plan.segments, middle
    while low < high:
        middle = (low + high) // 2
        if plan.offsets[middle] + middle * each < cost:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline bint is_giant(const SegmentPlan* plan, size_t length) noexcept:
    return (length > max(plan.longest_lone, plan.entries // GIANT_SHARE)
            and length * plan.outer.size >= LARGE_SIZE)


cdef void run_as_dense(const SegmentPlan* plan, size_t segment) noexcept:
    cdef Job job = plan.job[0]
    cdef ptrdiff_t[MAX_DIMS] shape, per_row_strides
    cdef char* origins[MAX_OPERANDS]
    cdef int along = lowest_bit(job.row_axes)
    for axis in range(job.ndim):
        shape[axis] = length_of(plan, segment) if axis == along else job.shape[axis]
    job.shape = shape
    for k in range(plan.kernel.operand_count):
        if plan.given >> k & 1:
            origins[k] = job.operands[k].data
            job.operands[k].data = start_of(plan, origins, k, segment)
            if plan.kernel.per_row >> k & 1:
                for axis in range(job.ndim):
                    per_row_strides[axis] = 0 if axis == along else job.operands[k].strides[axis]
                job.operands[k].strides = per_row_strides
    schedule_rows(&job)


cdef void run_share(void* context, size_t begin, size_t end) noexcept:
    cdef const SegmentPlan* plan = <const SegmentPlan*>context
    cdef size_t first = first_segment_from(plan, begin, SEGMENT_COST), segment, length
    cdef size_t last = first_segment_from(plan, end, SEGMENT_COST)
    cdef bint has_buckets = plan.longest_lone > 0
    if has_buckets and not run_short_segments(plan, first, last):
        return
    for segment in range(first, last):
        length = length_of(plan, segment)
        if (length > plan.longest_lone or not has_buckets) and not is_giant(plan, length):
            run_as_dense(plan, segment)


cdef inline void run_giants(const SegmentPlan* plan) noexcept:
    """One after another, each on all threads. Probing finds them without reading every offset."""
    cdef size_t entry = 0, segment
    while entry < plan.entries:
        segment = first_segment_from(plan, entry + 1, 0) - 1
        if is_giant(plan, length_of(plan, segment)):
            run_as_dense(plan, segment)
        entry = max(entry + plan.entries // GIANT_SHARE, <size_t>plan.offsets[segment + 1])


cdef public void schedule_segments(const Job* job, const Offset* offsets, size_t count) noexcept:
    cdef SegmentPlan plan
    if not plan_segments(&plan, job, offsets, count):
        return
    cdef size_t cost = plan.entries + count * SEGMENT_COST
    cdef double nanoseconds = cost * nanoseconds_per_element(job.storage, True) * plan.outer.size
    pool_run(run_share, &plan, cost, nanoseconds)
    if plan.entries * plan.outer.size >= LARGE_SIZE:
        run_giants(&plan)


cdef public ptrdiff_t find_changes(const void* ids, size_t size, size_t first, size_t last,
                                   int64_t* changes) noexcept:
    return ragged_variants[active_isa].find_changes(ids, size, first, last, changes)
