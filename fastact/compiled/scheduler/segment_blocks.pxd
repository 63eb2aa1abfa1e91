# Running the dense sweeps on the strips of one bucket.
#
# Most are copied into a block of equal rows, padded with what weighs nothing. *Lone* segments are
# long enough to run where they lie.
from libc.stddef cimport ptrdiff_t
from libc.string cimport memset

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.blocks cimport run_stage
from fastact.compiled.scheduler.ragged cimport *
from fastact.compiled.scheduler.segment_plan cimport *
from fastact.compiled.scheduler.whole_rows cimport run_pass_on_group, run_passes

cdef enum:
    PER_ROW = MAX_BUCKETS * MAX_QUEUED  # from a strip to its twin, in an operand with one per row
    # Bytes that are fetched ahead.
    LONE_AHEAD = 2048
    FAR_AHEAD = 32768


# It must start on a cache line.
ctypedef struct Work:
    char records[RECORD_ROOM]
    char room[LONE_BYTES]  # for a block's buffers, and what its passes keep
    char minus_infinities[VEC_BYTES]
    char zeros[VEC_BYTES]
    char discarded[VEC_BYTES]
    SegmentPlan* plan
    char* origins[MAX_OPERANDS]  # of the line
    size_t width  # the rows of each strip
    ptrdiff_t fetched  # up to here, from the origins
    Layout layout
    Block blocks[MAX_PASSES]


cdef inline void open_work(Work* work, SegmentPlan* plan) noexcept:
    cdef Storage storage = plan.job.storage
    cdef size_t size = item_bytes(storage), byte
    work.plan, work.fetched = plan, 0
    memset(work.zeros, 0, VEC_BYTES)
    for byte in range(VEC_BYTES):
        work.minus_infinities[byte] = MINUS_INFINITY[<int>storage] >> 8 * (byte & size - 1)
    memset(&work.layout, 0, sizeof(Layout))
    memset(work.blocks, 0, sizeof(work.blocks))
    work.layout.job, work.layout.algorithm = plan.job, plan.algorithm
    work.layout.run_pass = run_pass_on_group
    for k in range(MAX_OPERANDS):
        work.layout.storages[k] = storage
    for k in range(MAX_PASSES):
        work.blocks[k].layout = &work.layout
        work.blocks[k].records = &work.records[k * MAX_RECORD_VECS * VEC_BYTES]


cdef inline void keep_in(Block* block, char* room) noexcept:
    """What the first pass hands on is plain input. A value that lasts one pass gets the room."""
    cdef const Algorithm* algorithm = block.layout.algorithm
    for k in range(algorithm.kept_count):
        block.kept[k] = NULL
        if 0 < algorithm.kept[k].first_pass == algorithm.kept[k].last_pass - 1:
            block.kept[k] = room
            room = NULL


cdef inline void describe_padded(Work* work, const Bucket* bucket, size_t rows) noexcept:
    """An output takes the place of x. There is at most one other operand."""
    cdef SegmentPlan* plan = work.plan
    cdef Layout* layout = &work.layout
    cdef Block* block = &work.blocks[0]
    cdef ptrdiff_t size = item_bytes(plan.job.storage)
    layout.across, layout.ahead = bucket.across, 0
    layout.row_length = block.length = bucket.padded
    block.count, block.groups = rows, 1
    if rows > bucket.height:
        block.count, block.groups = bucket.height, rows >> lowest_bit(bucket.height)
    for k in plan.slots[:plan.slot_count]:
        block.data[k] = work.room
        if k == plan.per_row_slot or plan.kernel.leader != k < plan.kernel.first_output:
            block.data[k] += PADDED_BYTES
        if bucket.across or k == plan.per_row_slot:
            layout.along[k], layout.next[k] = rows * size, size
        else:
            layout.along[k], layout.next[k] = size, bucket.padded * size
        layout.next_group[k] = layout.next[k] * block.count
    keep_in(block, work.room + 2 * PADDED_BYTES)


cdef inline void move_operand(Work* work, int slot, const Bucket* bucket, const Strip* strips,
                              size_t count) noexcept:
    """An input into its buffer, or an output out of it."""
    cdef SegmentPlan* plan = work.plan
    cdef const RaggedLoops* moves = ragged_variants[active_isa]
    cdef bint is_input = slot < plan.kernel.first_output
    cdef Ragged rows
    rows.origin, rows.buffer = work.origins[slot], work.blocks[0].data[slot]
    rows.strips, rows.count, rows.along = strips, count, plan.along.strides[slot]
    rows.shortest, rows.padded = bucket.shortest, bucket.padded
    rows.entry_bytes = work.width * item_bytes(plan.job.storage)
    rows.spare = &work.zeros[0] if is_input else &work.discarded[0]
    if slot == plan.kernel.leader and not plan.kernel.takes_probabilities:
        rows.spare = work.minus_infinities
    if slot == plan.per_row_slot:
        rows.strips, rows.shortest, rows.padded = strips + PER_ROW, 1, 1
    if bucket.across or slot == plan.per_row_slot:
        moves.across[is_input](&rows)
    else:
        moves.along[is_input](&rows)


cdef inline void run_and_fetch(Work* work, Strip latest) noexcept:
    """The passes, which meanwhile fetch what lies beyond the `latest` strip.

    Buckets meet memory in an order that the CPU cannot foresee. A sweep fetches at a distance from
    its buffer, and at a pace that memory can follow: x in the second pass, and else the output.
    """
    cdef SegmentPlan* plan = work.plan
    cdef const Block* block = &work.blocks[0]
    cdef int x = plan.kernel.leader, out = plan.slots[plan.slot_count - 1]
    cdef ptrdiff_t start = min(max(work.fetched, strip_start(latest)),
                               strip_start(latest) + FAR_AHEAD)
    for number in range(plan.algorithm.pass_count):
        wanted = x if number == 1 or out == plan.per_row_slot else out
        work.layout.ahead = work.origins[wanted] + start - work.room
        for k in plan.slots[:plan.slot_count]:
            work.blocks[0].onward[k] = work.layout.ahead
        plan.algorithm.passes[number].sweep(block.layout)(&block, 0, block.groups)
        run_stage(block, number + 1)
    work.fetched = start + block.groups * block.count * block.length * item_bytes(plan.job.storage)


cdef inline void run_padded(Work* work, const Bucket* bucket, Strip* strips,
                            size_t count) noexcept:
    cdef SegmentPlan* plan = work.plan
    # The last strip fills up its group. It is then computed and written more than once.
    if bucket.across or count > bucket.height:
        while count * work.width & plan.loops.lanes - 1:
            strips[count], strips[count + PER_ROW] = strips[count - 1], strips[count - 1 + PER_ROW]
            count += 1
    describe_padded(work, bucket, count * work.width)
    for k in plan.slots[:plan.slot_count - 1]:
        move_operand(work, k, bucket, strips, count)
    run_stage(&work.blocks[0], 0)
    if plan.is_large:
        run_and_fetch(work, strips[count - 1])
    else:
        run_passes(&work.blocks[0])
    move_operand(work, plan.slots[plan.slot_count - 1], bucket, strips, count)


cdef inline void begin_lone(Work* work, Block* block, const Strip* strip) noexcept:
    cdef SegmentPlan* plan = work.plan
    block.length, block.count, block.groups = strip_length(strip[0]), 1, 1
    for k in plan.slots[:plan.slot_count]:
        block.data[k] = work.origins[k] + strip_start(strip[PER_ROW * (k == plan.per_row_slot)])
    keep_in(block, work.room)
    run_stage(block, 0)


cdef inline void run_lone(Work* work, const Strip* strips, size_t count) noexcept:
    """Segments take turns, so that a sweep need not wait for the stage just before it."""
    cdef SegmentPlan* plan = work.plan
    cdef const Algorithm* algorithm = plan.algorithm
    cdef RowSweep[MAX_PASSES] sweeps
    cdef const Block* block
    cdef size_t turn, index
    work.layout.across = False
    for k in plan.slots[:plan.slot_count]:
        work.layout.along[k] = plan.along.strides[k]
    for number in range(algorithm.pass_count):
        sweeps[number] = algorithm.passes[number].sweep(&work.layout)
    for turn in range(count + algorithm.pass_count - 1):
        # A later pass goes first: an earlier one keeps its values where that has read its own.
        for number in range(algorithm.pass_count - 1, -1, -1):
            if (index := turn - number) < count:
                block = &work.blocks[index % MAX_PASSES]
                if number == 0:
                    begin_lone(work, &work.blocks[index % MAX_PASSES], &strips[index])
                work.layout.row_length, work.layout.ahead = block.length, LONE_AHEAD
                if number == 1 and index + 1 < count:  # the longest pass fetches the next segment
                    work.layout.ahead = strip_start(strips[index + 1]) - strip_start(strips[index])
                sweeps[number](&block, 0, 1)
                run_stage(block, number + 1)
