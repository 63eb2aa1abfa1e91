# Running a row job on each segment of its row axis. Short ones go through buckets, and each of the
# others is a dense job of its own.
from libc.stddef cimport ptrdiff_t
from libc.stdlib cimport free, malloc

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.row_plan cimport divide_up
from fastact.compiled.scheduler.segment_plan cimport *
from fastact.compiled.scheduler.short_segments cimport run_short_segments
from fastact.compiled.scheduler.stack cimport on_stack

cdef extern from "runtime/schedulers.h":
    void schedule_rows(const Job* job)

cdef enum:
    SEGMENT_COST = 8  # in entries. Threads share out the entries, and this much for each segment
    GIANT_SHARE = 32  # one segment with more than that fraction of a large job is itself shared
    LARGE_SIZE = 1 << 16  # elements. A smaller share would leave too many buckets part full


cdef size_t first_segment_from(SegmentPlan* plan, size_t cost, size_t each) noexcept:
    """The first with at least that cost before it, if every segment adds `each` to its entries."""
    cdef size_t low = 0, high = plan.segments, middle
    while low < high:
        middle = (low + high) // 2
        if plan.offsets[middle] + middle * each < cost:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline bint is_giant(SegmentPlan* plan, size_t length) noexcept:
    return (length > max(plan.longest, plan.entries // GIANT_SHARE)
            and length * plan.outer.size >= LARGE_SIZE)


cdef void run_as_dense(SegmentPlan* plan, size_t segment) noexcept:
    cdef Job job = plan.job[0]
    cdef ptrdiff_t[MAX_DIMS] shape, per_row_strides
    cdef int along = lowest_bit(job.row_axes)
    for axis in range(job.ndim):
        shape[axis] = length_of(plan, segment) if axis == along else job.shape[axis]
    job.shape = shape
    for k in plan.slots[:plan.slot_count]:
        if k == plan.per_row_slot:
            job.operands[k].data += <ptrdiff_t>segment * plan.along.strides[k]
            for axis in range(job.ndim):
                per_row_strides[axis] = 0 if axis == along else job.operands[k].strides[axis]
            job.operands[k].strides = per_row_strides
        else:
            job.operands[k].data += plan.offsets[segment] * plan.along.strides[k]
    schedule_rows(&job)


cdef void run_share(void* context, size_t begin, size_t end) noexcept:
    cdef SegmentPlan* plan = <SegmentPlan*>context
    cdef size_t first = first_segment_from(plan, begin * plan.share, SEGMENT_COST)
    cdef size_t last = first_segment_from(plan, end * plan.share, SEGMENT_COST), segment, length
    cdef size_t shortest = run_short_segments(plan, first, last)
    if shortest > plan.entries:
        return
    for segment in range(first, last):
        length = length_of(plan, segment)
        if length >= shortest and not is_giant(plan, length):
            run_as_dense(plan, segment)


cdef inline void run_giants(SegmentPlan* plan) noexcept:
    """One after another, each on all threads. Probing finds them without reading every offset."""
    cdef size_t entry = 0, segment
    while entry < plan.entries:
        segment = first_segment_from(plan, entry + 1, 0) - 1
        if is_giant(plan, length_of(plan, segment)):
            run_as_dense(plan, segment)
        entry = max(entry + plan.entries // GIANT_SHARE, <size_t>plan.offsets[segment + 1])


cdef inline Offset* drop_empty_segments(SegmentPlan* plan) noexcept:
    """Where they are most of the segments and have no results, since each costs time in every row.

    Returns the memory to free.
    """
    if plan.segments <= plan.entries or plan.outer.size == 1 or plan.per_row_slot >= 0:
        return NULL
    cdef Offset* kept = <Offset*>malloc((plan.entries + 2) * sizeof(Offset))
    cdef size_t count = 0, segment
    if kept:
        kept[0] = 0
        for segment in range(plan.segments):
            kept[count + 1] = plan.offsets[segment + 1]
            count += length_of(plan, segment) != 0
        plan.offsets, plan.segments = kept, count
    return kept


cdef public void schedule_segments(const Job* job, const Offset* offsets, size_t count) noexcept:
    cdef SegmentPlan plan
    plan.outer.axis = <Axis*>on_stack(axes_bytes(job.ndim))
    if not plan_segments(&plan, job, offsets, count):
        return
    if plan.entries == 0 and plan.per_row_slot < 0:
        return
    cdef Offset* own_offsets = drop_empty_segments(&plan)
    cdef size_t cost = plan.entries + plan.segments * SEGMENT_COST
    cdef double nanoseconds = cost * nanoseconds_per_element(job.storage, True) * plan.outer.size
    plan.share = divide_up(cost, divide_up(cost * plan.outer.size, LARGE_SIZE))
    pool_run(run_share, &plan, divide_up(cost, plan.share), nanoseconds)
    if plan.entries * plan.outer.size >= LARGE_SIZE:
        run_giants(&plan)
    free(own_offsets)
