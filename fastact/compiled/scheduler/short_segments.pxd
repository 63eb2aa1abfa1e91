# The driver for segments that fit a block.
#
# Taken in their own order, uneven segments would each cost a mispredicted branch in every pass. So
# each waits in its bucket's queue until that is full, and then runs with the others there.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc

from fastact.compiled.jobs cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.ragged cimport Strip, strip_at
from fastact.compiled.scheduler.segment_blocks cimport *
from fastact.compiled.scheduler.segment_plan cimport *

cdef enum:
    QUEUE_BYTES = MAX_QUEUED * 8
    NEIGHBOURS = 16  # segments that are queued together, where rows are interleaved


ctypedef struct Queues:
    # A bucket's queue ends on a multiple of QUEUE_BYTES, which shows when it is full.
    Strip strips[2 * PER_ROW]
    Work work
    Strip* firsts[MAX_BUCKETS]
    Strip* cursors[MAX_BUCKETS]
    int full  # the bucket that has just become so, or -1
    bint has_longer  # segments than this driver takes


cdef inline void empty_bucket(Queues* queues, int number) noexcept:
    cdef Strip* strips = queues.firsts[number]
    cdef size_t count = queues.cursors[number] - strips
    queues.cursors[number] = strips
    if number == queues.work.plan.lone_bucket:
        run_lone(&queues.work, strips, count)
    else:
        run_padded(&queues.work, &queues.work.plan.buckets[number], strips, count)


cdef inline size_t enqueue(Queues* queues, size_t segment, size_t last, ptrdiff_t row,
                           bint has_per_row) noexcept:
    """The strips that start at this row, until a bucket is full. Returns the next segment.

    With no call in it, the loop keeps all that it needs in registers.
    """
    cdef SegmentPlan* plan = queues.work.plan
    cdef const Offset* offsets = plan.offsets
    cdef int x = plan.kernel.leader, own = plan.per_row_slot if has_per_row else x
    cdef ptrdiff_t along = plan.along.strides[x], start = row * plan.outer.axis[0].strides[x]
    cdef ptrdiff_t own_along = plan.along.strides[own]
    cdef ptrdiff_t own_start = row * plan.outer.axis[0].strides[own]
    cdef size_t longest = plan.longest, lone = plan.shortest_lone, length, number
    cdef int64_t first, end = offsets[segment]
    cdef Strip* cursor
    while segment < last:
        first, end = end, offsets[segment + 1]
        length = end - first
        segment += 1
        if unlikely(length > longest):
            queues.has_longer = True
            continue
        number = plan.bucket_of[min(length, lone)]
        cursor = queues.cursors[number]
        cursor[0] = strip_at(start + first * along, length)
        if has_per_row:
            cursor[PER_ROW] = strip_at(own_start + <ptrdiff_t>(segment - 1) * own_along, 1)
        queues.cursors[number] = cursor + 1
        if unlikely(<size_t>(cursor + 1) % QUEUE_BYTES == 0):
            queues.full = number
            break
    return segment


cdef inline void run_row(Queues* queues, size_t segment, size_t last, size_t row) noexcept:
    while segment < last:
        queues.full = -1
        if queues.work.plan.per_row_slot < 0:
            segment = enqueue(queues, segment, last, row, has_per_row=False)
        else:
            segment = enqueue(queues, segment, last, row, has_per_row=True)
        if queues.full >= 0:
            empty_bucket(queues, queues.full)


cdef inline void run_strips(Queues* queues, size_t first, size_t last, size_t first_row,
                            size_t last_row) noexcept:
    """Those of one width, in about the order of memory."""
    cdef SegmentPlan* plan = queues.work.plan
    cdef size_t at_a_time = last - first, row, capacity
    cdef int x = plan.kernel.leader
    if last_row - first_row > queues.work.width and (
            magnitude(plan.outer.axis[0].strides[x]) < magnitude(plan.along.strides[x])):
        at_a_time = NEIGHBOURS
    for number in range(plan.lone_bucket + 1):
        capacity = plan.buckets[number].rows >> lowest_bit(queues.work.width)
        queues.cursors[number] = &queues.strips[(number + 1) * MAX_QUEUED - capacity]
        queues.firsts[number] = queues.cursors[number]
    while first < last:
        row = first_row
        while row < last_row:
            run_row(queues, first, min(first + at_a_time, last), row)
            row += queues.work.width
        first += at_a_time
    for number in range(plan.lone_bucket + 1):
        if queues.cursors[number] != queues.firsts[number]:
            empty_bucket(queues, number)


cdef inline size_t run_short_segments(SegmentPlan* plan, size_t first, size_t last) noexcept:
    """Returns the least length that may be left to the dense drivers, or -1 if none is."""
    cdef char* memory = <char*>malloc(sizeof(Queues) + QUEUE_BYTES) if plan.longest else NULL
    if not memory:
        return 0
    cdef Queues* queues = <Queues*>(memory + (-<size_t>memory & QUEUE_BYTES - 1))
    cdef size_t rows = plan.outer.axis[0].length, line, row, last_row
    open_work(&queues.work, plan)
    queues.has_longer = False
    for line in range(plan.outer.size // rows):
        for k in range(MAX_OPERANDS):
            queues.work.origins[k] = plan.job.operands[k].data
        seek(queues.work.origins, &plan.outer, 1, line)
        # Strips are a power of two wide, so 12 heads make one of 8 and one of 4.
        row, queues.work.width = 0, plan.widest
        while row < rows:
            last_row = rows & -queues.work.width
            if row < last_row:
                run_strips(queues, first, last, row, last_row)
            row, queues.work.width = last_row, queues.work.width // 2
    cdef size_t shortest_left = plan.longest + 1 if queues.has_longer else -1
    free(memory)
    return shortest_left
