# Which way each segment of a job goes. That follows from its own length and the job's strides, so
# its bits depend neither on the other segments nor on the thread count.
#
# Short segments are sorted into *buckets* of like lengths, to which they are padded.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint8_t
from libc.string cimport memset

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.row_plan cimport algorithm_for, divide_up

cdef enum:
    # Bytes.
    PADDED_BYTES = 8192  # of one operand of a block
    LONE_BYTES = 3 * PADDED_BYTES  # of what a segment keeps, if it runs where it lies
    RECORD_ROOM = 6144
    # The longest segment of any bucket.
    MOST_ACROSS = PADDED_BYTES // VEC_BYTES
    MOST_STEPS_ALONG = 16
    MOST_PADDED = MOST_STEPS_ALONG * VEC_BYTES // 4
    MAX_BUCKETS = 32
    MAX_QUEUED = 64  # strips, in one bucket
    DENSE_SIZE = 4096  # entries of all the rows that a segment has. So many repay a plan


ctypedef struct Bucket:
    size_t shortest, padded
    bint across  # as in a `Layout`
    size_t height, groups  # at most: the rows of a group, and the groups of a block


ctypedef struct SegmentPlan:
    const Job* job
    const Kernel* kernel
    const RowLoops* loops
    const Algorithm* algorithm
    const Offset* offsets
    size_t segments, entries
    unsigned given  # a bit for each slot
    Axis along  # the strides lead to the next entry or, for a value per row, to the next segment
    Axes outer  # the first is the *line*, along which strips are cut
    size_t widest  # the most rows in a strip
    bint is_contiguous  # along the segments
    size_t longest_padded, longest_lone  # the dense drivers take any segment beyond these
    Bucket buckets[MAX_BUCKETS]
    int bucket_count
    uint8_t bucket_of[MOST_PADDED + 1]  # by length


cdef inline bint has_one_stride(const SegmentPlan* plan, const Axis* axis, unsigned slots) noexcept:
    """Whether those operands are contiguous along the axis."""
    for k in range(plan.kernel.operand_count):
        if slots >> k & 1 and axis.strides[k] != <ptrdiff_t>item_bytes(plan.job.storage):
            return False
    return True


cdef inline size_t rounded_up(size_t steps) noexcept:
    """To three binary digits: 1 to 8, 10, 12, 14, 16, 20, ... Padding then adds under a quarter."""
    cdef size_t unit = 1
    while steps > 8 * unit:
        unit *= 2
    return steps + unit - 1 & -unit


cdef inline void make_buckets(SegmentPlan* plan) noexcept:
    cdef size_t lanes = plan.loops.lanes, length = 0, rows
    cdef size_t room = PADDED_BYTES // item_bytes(compute_storage(plan.job.storage))
    cdef size_t most_rows = min(RECORD_ROOM // plan.algorithm.record_bytes * lanes,
                                <size_t>MAX_QUEUED)
    cdef Bucket* bucket = plan.buckets
    while length <= plan.longest_padded:
        # Copying a few entries one by one costs less than reducing a vec for each segment.
        bucket.across = not plan.is_contiguous or length <= 8
        bucket.shortest = length
        bucket.padded = (rounded_up(length) if bucket.across
                         else rounded_up(divide_up(length, lanes)) * lanes)
        rows = min(room // max(bucket.padded, 1), most_rows)
        bucket.height, bucket.groups = min(rows, lanes), max(rows // lanes, 1)
        memset(&plan.bucket_of[length], bucket - plan.buckets, bucket.padded + 1 - length)
        length = bucket.padded + 1
        bucket += 1
    plan.bucket_count = bucket - plan.buckets


cdef inline bint plan_segments(SegmentPlan* plan, const Job* job, const Offset* offsets,
                               size_t segments) noexcept:
    """Whether there are any."""
    plan.job, plan.kernel = job, &kernels[job.kernel]
    plan.offsets, plan.segments, plan.given = offsets, segments, 0
    plan.loops = row_variants[active_isa][job.storage == STORAGE_F64]
    for k in range(plan.kernel.operand_count):
        plan.given |= (job.operands[k].data != NULL) << k
    plan.algorithm = algorithm_for(job, plan.loops, plan.given)
    copy_axis(&plan.along, job, lowest_bit(job.row_axes))
    plan.entries = plan.along.length
    arrange(&plan.outer, job, ~job.row_axes, plan.kernel.leader)
    if plan.outer.size == 0 or segments == 0:
        return False

    plan.is_contiguous = has_one_stride(plan, &plan.along, plan.given & ~plan.kernel.per_row)
    plan.widest = 1
    if not plan.is_contiguous and has_one_stride(plan, &plan.outer.axis[0], plan.given):
        plan.widest = plan.loops.lanes
    else:
        promote_longest(&plan.outer, 0)
    plan.longest_padded = min(
        MOST_STEPS_ALONG * plan.loops.lanes if plan.is_contiguous else <size_t>MOST_ACROSS,
        DENSE_SIZE // plan.outer.size)
    plan.longest_lone = plan.longest_padded
    if plan.is_contiguous and plan.outer.size == 1:
        plan.longest_lone = LONE_BYTES // item_bytes(compute_storage(job.storage))
    make_buckets(plan)
    return True


cdef inline size_t length_of(const SegmentPlan* plan, size_t segment) noexcept:
    return plan.offsets[segment + 1] - plan.offsets[segment]


cdef inline char* start_of(const SegmentPlan* plan, char** origins, int slot,
                           size_t segment) noexcept:
    cdef ptrdiff_t index = segment if plan.kernel.per_row >> slot & 1 else plan.offsets[segment]
    return origins[slot] + index * plan.along.strides[slot]
