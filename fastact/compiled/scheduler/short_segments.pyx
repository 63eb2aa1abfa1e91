# The driver for segments that fit a block.
#
# Taken in their own order, uneven segments would each cost a mispredicted branch in every pass. So
# each waits in its bucket until that is full. The bucket is then copied into a block of equal rows,
# padded with what weighs nothing, on which the dense sweeps run as they are.
#
# It is compiled apart, so that its buffers have left the stack when a dense driver adds its own.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint16_t
from libc.string cimport memcpy, memset

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.blocks cimport run_stage
from fastact.compiled.scheduler.copying cimport LINE, next_line
from fastact.compiled.scheduler.ragged cimport *
from fastact.compiled.scheduler.segment_plan cimport *
from fastact.compiled.scheduler.strips cimport move_strips
from fastact.compiled.scheduler.whole_rows cimport run_pass_on_group, run_passes

cdef enum:
    WINDOW = 1 << 16  # segments, which a `Strip` can tell apart


ctypedef struct Strip:
    uint16_t segment  # counted from the window's first
    uint16_t row  # its first, along the line


ctypedef struct Queues:
    const SegmentPlan* plan
    char* origins[MAX_OPERANDS]  # of the line
    size_t first_segment, width  # of the window, and of the strips that wait
    unsigned short counts[MAX_BUCKETS]
    unsigned short capacities[MAX_BUCKETS]
    Strip strips[MAX_BUCKETS][MAX_QUEUED]
    Layout layout
    Block block
    char* room  # for a block's buffers, and what its passes keep
    char minus_infinities[VEC_BYTES]
    char zeros[VEC_BYTES]
    char discarded[VEC_BYTES]


cdef inline void keep_in(Block* block, char* room) noexcept:
    """What the first pass hands on is plain input. One later value gets the room."""
    cdef const Algorithm* algorithm = block.layout.algorithm
    for k in range(algorithm.kept_count):
        block.kept[k] = NULL
        if algorithm.kept[k].first_pass > 0:
            block.kept[k] = room
            room = NULL


cdef inline char* buffer_of(const Queues* queues, int slot) noexcept:
    """An output takes the place of x. There is at most one other operand, the gradient or y."""
    cdef const Kernel* kernel = queues.plan.kernel
    cdef bint is_like_x = (slot == kernel.leader or slot >= kernel.first_output) and (
        not kernel.per_row >> slot & 1)
    return queues.room if is_like_x else queues.room + PADDED_BYTES


cdef inline void move_operand(Queues* queues, int slot, const Bucket* bucket, const Strip* strips,
                              const size_t* lengths, size_t count) noexcept:
    """An input into its buffer, or an output out of it."""
    cdef const SegmentPlan* plan = queues.plan
    cdef Storage storage = plan.job.storage
    cdef bint is_input = slot < plan.kernel.first_output, per_row = plan.kernel.per_row >> slot & 1
    cdef char* starts[MAX_QUEUED]
    cdef Ragged rows = Ragged(&starts[0], lengths, count, bucket.shortest, bucket.padded)
    cdef ptrdiff_t along = plan.along.strides[slot], next = plan.outer.axis[0].strides[slot]
    cdef char* origin = queues.origins[slot]
    cdef const Offset* offsets = plan.offsets + queues.first_segment
    cdef size_t index
    if per_row:
        rows.shortest = rows.padded = 1
        origin += <ptrdiff_t>queues.first_segment * along
        for index in range(count):
            starts[index] = origin + strips[index].segment * along + strips[index].row * next
    else:
        for index in range(count):
            starts[index] = (origin + offsets[strips[index].segment] * along
                             + strips[index].row * next)

    cdef char* buffer = buffer_of(queues, slot)
    cdef char* filler = queues.zeros
    if slot == plan.kernel.leader and not plan.kernel.takes_probabilities:
        filler = queues.minus_infinities
    cdef size_t entry_bytes = queues.width * item_bytes(storage)
    if bucket.across or per_row:
        if is_input:
            move_strips(buffer, &rows, entry_bytes, along, filler, True)
        else:
            move_strips(buffer, &rows, entry_bytes, along, queues.discarded, False)
    elif is_input:
        ragged_variants[active_isa].pad(&rows, buffer, storage, filler)
    else:
        ragged_variants[active_isa].unpad(&rows, buffer, storage)


cdef inline void describe_block(Queues* queues, const Bucket* bucket, size_t rows) noexcept:
    cdef const SegmentPlan* plan = queues.plan
    cdef Layout* layout = &queues.layout
    cdef Block* block = &queues.block
    cdef ptrdiff_t size = item_bytes(plan.job.storage)
    layout.across, layout.ahead = bucket.across, 0
    layout.row_length = block.length = bucket.padded
    block.count = min(rows, bucket.height)
    block.groups = rows // block.count
    for k in range(plan.kernel.operand_count):
        if plan.given >> k & 1:
            block.data[k] = buffer_of(queues, k)
            if bucket.across or plan.kernel.per_row >> k & 1:
                layout.along[k], layout.next[k] = rows * size, size
            else:
                layout.along[k], layout.next[k] = size, bucket.padded * size
            layout.next_group[k] = layout.next[k] * block.count
    keep_in(block, queues.room + 2 * PADDED_BYTES)


cdef void run_bucket(Queues* queues, int number) noexcept:
    cdef const SegmentPlan* plan = queues.plan
    cdef const Bucket* bucket = &plan.buckets[number]
    cdef Strip* strips = queues.strips[number]
    cdef size_t count = queues.counts[number], index
    cdef size_t[MAX_QUEUED] lengths
    queues.counts[number] = 0
    # The last strip fills up its group. It is then computed and written more than once.
    if bucket.across or count > bucket.height:
        while count * queues.width & plan.loops.lanes - 1:
            strips[count] = strips[count - 1]
            count += 1
    if bucket.shortest < bucket.padded:
        for index in range(count):
            lengths[index] = length_of(plan, queues.first_segment + strips[index].segment)
    describe_block(queues, bucket, count * queues.width)
    for k in range(plan.kernel.first_output):
        if plan.given >> k & 1:
            move_operand(queues, k, bucket, strips, lengths, count)
    run_stage(&queues.block, 0)
    run_passes(&queues.block)
    for k in range(plan.kernel.first_output, plan.kernel.operand_count):
        if plan.given >> k & 1:
            move_operand(queues, k, bucket, strips, lengths, count)


cdef void run_lone_segment(Queues* queues, size_t segment) noexcept:
    """Where it lies. It is long enough to repay passes of its own, but not a plan."""
    cdef const SegmentPlan* plan = queues.plan
    cdef Layout* layout = &queues.layout
    cdef Block* block = &queues.block
    layout.across, layout.ahead = False, 2048
    layout.row_length = block.length = length_of(plan, segment)
    block.count = block.groups = 1
    for k in range(plan.kernel.operand_count):
        if plan.given >> k & 1:
            block.data[k] = start_of(plan, queues.origins, k, segment)
            layout.along[k] = plan.along.strides[k]
    keep_in(block, queues.room)
    run_stage(block, 0)
    run_passes(block)


cdef inline void enqueue(Queues* queues, int bucket, size_t segment, size_t row) noexcept:
    cdef size_t count = queues.counts[bucket]
    queues.strips[bucket][count] = Strip(segment, row)
    queues.counts[bucket] = count + 1
    if unlikely(count + 1 == queues.capacities[bucket]):
        run_bucket(queues, bucket)


cdef inline bint enqueue_segments(Queues* queues, size_t segments, size_t first_row,
                                  size_t last_row) noexcept:
    """Returns whether any were left to the dense drivers."""
    cdef const SegmentPlan* plan = queues.plan
    cdef const Offset* offsets = plan.offsets + queues.first_segment
    cdef size_t longest = plan.longest_padded, width = queues.width, segment, length, row
    cdef bint has_longer = False
    for segment in range(segments):
        length = offsets[segment + 1] - offsets[segment]
        if likely(length <= longest):
            row = first_row
            while True:
                enqueue(queues, plan.bucket_of[length], segment, row)
                row += width
                if row >= last_row:
                    break
        elif length <= plan.longest_lone:
            run_lone_segment(queues, queues.first_segment + segment)
        else:
            has_longer = True
    return has_longer


cdef inline bint run_strips(Queues* queues, size_t segments, size_t first_row,
                            size_t last_row) noexcept:
    """Those of one width, in the order of memory."""
    cdef const SegmentPlan* plan = queues.plan
    cdef int x = plan.kernel.leader
    cdef bint has_longer = False
    cdef size_t row
    for number in range(plan.bucket_count):
        queues.capacities[number] = (plan.buckets[number].height * plan.buckets[number].groups
                                     >> lowest_bit(queues.width))
    if queues.width == 1 and (plan.outer.size == 1 or magnitude(plan.along.strides[x])
                              < magnitude(plan.outer.axis[0].strides[x])):
        for row in range(first_row, last_row):
            has_longer |= enqueue_segments(queues, segments, row, row + 1)
    else:
        has_longer = enqueue_segments(queues, segments, first_row, last_row)
    for number in range(plan.bucket_count):
        if queues.counts[number]:
            run_bucket(queues, number)
    return has_longer


cdef inline void open_queues(Queues* queues, const SegmentPlan* plan, char* room) noexcept:
    cdef size_t size = item_bytes(plan.job.storage), lane
    queues.plan, queues.room = plan, room + RECORD_ROOM
    memset(queues.counts, 0, sizeof(queues.counts))
    memset(queues.zeros, 0, VEC_BYTES)
    for lane in range(VEC_BYTES // size):
        memcpy(queues.minus_infinities + lane * size, &MINUS_INFINITY[<int>plan.job.storage], size)
    memset(&queues.layout, 0, sizeof(Layout))
    memset(&queues.block, 0, sizeof(Block))
    queues.layout.job, queues.layout.algorithm = plan.job, plan.algorithm
    for k in range(MAX_OPERANDS):
        queues.layout.storages[k] = plan.job.storage
    queues.layout.run_pass = run_pass_on_group
    queues.block.layout, queues.block.records = &queues.layout, room


cdef public int run_short_segments(const void* context, size_t first, size_t last) noexcept:
    """Returns whether any were left to the dense drivers."""
    cdef const SegmentPlan* plan = <const SegmentPlan*>context
    cdef char[RECORD_ROOM + LONE_BYTES + LINE] room
    cdef Queues queues
    cdef size_t rows = plan.outer.axis[0].length, line, row, last_row, segments
    cdef bint has_longer = False
    open_queues(&queues, plan, next_line(room))
    for line in range(plan.outer.size // rows):
        for k in range(MAX_OPERANDS):
            queues.origins[k] = plan.job.operands[k].data
        seek(queues.origins, &plan.outer, 1, line)
        queues.first_segment = first
        while queues.first_segment < last:
            segments = min(last - queues.first_segment, <size_t>WINDOW)
            # Strips are a power of two wide, so 12 heads make one of 8 and one of 4.
            row, queues.width = 0, plan.widest
            while row < rows:
                last_row = rows & -queues.width
                if row < last_row:
                    has_longer |= run_strips(&queues, segments, row, last_row)
                row, queues.width = last_row, queues.width // 2
            queues.first_segment += segments
    return has_longer
