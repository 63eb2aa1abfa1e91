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
    LONE_BYTES = 4 * PADDED_BYTES  # of one operand of a segment that runs where it lies
    RECORD_ROOM = MAX_PASSES * MAX_RECORD_VECS * VEC_BYTES
    # The longest segment of any bucket that is padded.
    MOST_ACROSS = PADDED_BYTES // VEC_BYTES
    MOST_STEPS_ALONG = 32
    MOST_PADDED = MOST_STEPS_ALONG * VEC_BYTES // 4
    SHORT_SEGMENT = 16  # entries. Copying so few one by one costs less than reducing a vec
    MAX_BUCKETS = 32
    MAX_QUEUED = 128  # strips, in one bucket


ctypedef struct Bucket:
    size_t shortest, padded
    bint across  # as in a `Layout`
    size_t height, rows  # at most: the rows of a group, and of a block


ctypedef struct SegmentPlan:
    const Job* job
    const Kernel* kernel
    const RowLoops* loops
    const Algorithm* algorithm
    const Offset* offsets
    size_t segments, entries
    size_t share  # of their cost, which a thread takes at once
    int slots[3]  # of the operands, of which the last is the output
    int slot_count, per_row_slot  # the second is -1 if no operand has a value per row
    Axis along  # the strides lead to the next entry or, for a value per row, to the next segment
    Axes outer  # the first is the *line*, along which strips are cut
    size_t widest  # the most rows in a strip
    bint is_contiguous  # along the segments
    bint is_large  # so that it may well come from memory
    size_t shortest_lone, longest  # the dense drivers take any segment beyond the second
    Bucket buckets[MAX_BUCKETS]
    int lone_bucket  # the last
    uint8_t bucket_of[MOST_PADDED + 2]  # by length, up to `shortest_lone`


cdef inline bint are_contiguous(SegmentPlan* plan, const Axis* axis) noexcept:
    for k in plan.slots[:plan.slot_count]:
        if axis.strides[k] != <ptrdiff_t>item_bytes(plan.job.storage):
            return False
    return True


cdef inline size_t rounded_up(size_t steps) noexcept:
    """To three binary digits: 1 to 8, 10, 12, 14, 16, 20, ... Padding then adds under a quarter."""
    cdef size_t unit = 1
    while steps > 8 * unit:
        unit *= 2
    return steps + unit - 1 & -unit


cdef inline void make_buckets(SegmentPlan* plan, size_t longest_padded) noexcept:
    cdef size_t lanes = plan.loops.lanes, length = 0, rows
    cdef size_t room = PADDED_BYTES // item_bytes(compute_storage(plan.job.storage))
    cdef size_t most_rows = min(RECORD_ROOM // plan.algorithm.record_bytes * lanes,
                                <size_t>MAX_QUEUED)
    cdef Bucket* bucket = plan.buckets
    while length <= longest_padded:
        bucket.across = not plan.is_contiguous or length <= SHORT_SEGMENT
        bucket.shortest = length
        bucket.padded = (rounded_up(length) if bucket.across
                         else rounded_up(divide_up(length, lanes)) * lanes)
        rows = min(room // max(bucket.padded, 1), most_rows)
        bucket.height, bucket.rows = min(rows, lanes), rows & -lanes if rows > lanes else rows
        memset(&plan.bucket_of[length], bucket - plan.buckets, bucket.padded + 1 - length)
        length = bucket.padded + 1
        bucket += 1
    plan.bucket_of[length] = plan.lone_bucket = bucket - plan.buckets
    plan.shortest_lone, bucket.rows = length, MAX_QUEUED


cdef inline bint plan_segments(SegmentPlan* plan, const Job* job, const Offset* offsets,
                               size_t segments) noexcept:
    """Whether there are any."""
    plan.job, plan.kernel = job, &kernels[job.kernel]
    plan.offsets, plan.segments = offsets, segments
    plan.loops = row_variants[active_isa][job.storage == STORAGE_F64]
    cdef unsigned given = 0
    plan.slot_count, plan.per_row_slot = 0, -1
    for k in range(plan.kernel.operand_count):
        if job.operands[k].data:
            given |= 1 << k
            plan.slots[plan.slot_count] = k
            plan.slot_count += 1
            plan.per_row_slot = k if plan.kernel.per_row >> k & 1 else plan.per_row_slot
    plan.algorithm = algorithm_for(job, plan.loops, given)
    copy_axis(&plan.along, job, lowest_bit(job.row_axes))
    plan.entries = plan.along.length
    arrange(&plan.outer, job, ~job.row_axes, plan.kernel.leader)
    if plan.outer.size == 0 or segments == 0:
        return False

    cdef ptrdiff_t size = item_bytes(job.storage)
    plan.is_contiguous = plan.along.strides[plan.kernel.leader] == size
    plan.is_large = plan.entries * plan.outer.size * size >= 1 << 20
    plan.widest = 1
    if not plan.is_contiguous and are_contiguous(plan, &plan.outer.axis[0]):
        plan.widest = plan.loops.lanes
    else:
        promote_longest(&plan.outer, 0)
    plan.longest = LONE_BYTES // item_bytes(compute_storage(job.storage)) // plan.outer.size
    if not plan.is_contiguous:
        plan.longest = min(plan.longest, <size_t>MOST_ACROSS)
    make_buckets(plan, min(plan.longest, MOST_STEPS_ALONG * plan.loops.lanes)
                 if plan.is_contiguous else plan.longest)
    return True


cdef inline size_t length_of(SegmentPlan* plan, size_t segment) noexcept:
    return plan.offsets[segment + 1] - plan.offsets[segment]
