# The driver for rows that come in pieces, because they are long or their axes do not merge.
#
# Each pass goes over all the pieces before the next begins. Threads share them out in bundles,
# whose results are merged in a fixed order.
#
# Where the lanes lie across the rows, a piece is a few entries of a *strip*: a block, and the rest
# of its line if that comes next. The passes then follow the order of memory.
#
# Rows that are interleaved in memory, and too few to fill the lanes, are *folded*: a step takes
# several entries of each. Every lane is then a piece of a row, and merged like any other.
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.blocks cimport *
from fastact.compiled.scheduler.copying cimport LINE, next_line
from fastact.compiled.scheduler.row_plan cimport *
from fastact.compiled.scheduler.stack cimport on_stack

cdef enum:
    MAX_TOTALS = MAX_STRIP_GROUPS * MAX_REDUCTIONS  # of a pass, for all its bundles and groups
    MOST_KEPT = 1 << 22  # bytes. Beyond the cache, working a value out again is as quick


ctypedef struct Strip:
    const RowPlan* plan
    Block[2] blocks
    int count
    size_t kept_bytes  # for each piece, or 0 if the output holds what is kept


# One pass over a strip.
ctypedef struct Bundles:
    const Strip* strip
    const Pass* this
    RowSweep sweep
    bint goes_backwards, looks_ahead
    unsigned buffered  # the operands that pass through buffers
    size_t count, total_bytes  # of each
    char* totals


cdef inline int first_written(const RowPlan* plan) noexcept:
    """The slot of the first output with a value for each entry, or one that there is not."""
    return lowest_bit(plan.entries & -(1 << plan.kernel.first_output) | 1 << MAX_OPERANDS)


cdef inline unsigned operands_needed(const Strip* strip, int number) noexcept:
    """Those of earlier passes too, unless all that they hand on to this one is kept."""
    cdef const Algorithm* algorithm = strip.plan.in_buffers.algorithm
    cdef bint is_all_kept = number < algorithm.pass_count
    for k in range(algorithm.kept_count):
        if algorithm.kept[k].first_pass < number <= algorithm.kept[k].last_pass:
            is_all_kept &= strip.blocks[0].kept[k] != NULL
    cdef unsigned own = algorithm.passes[number].operands
    return own if is_all_kept else own | (1 << strip.plan.kernel.first_output) - 1


cdef inline void find_piece(Block* piece, const Strip* strip, size_t index) noexcept:
    """From the block of its whole rows."""
    cdef const RowPlan* plan = strip.plan
    cdef size_t first = min(index % plan.pieces_per_run * plan.length, plan.steps)
    piece.layout, piece.first_position = &plan.in_buffers, first * plan.folds
    piece.length = max(min(plan.length, plan.steps - first), 1)
    piece.count *= plan.folds if first < plan.steps else (plan.row.axis[0].length
                                                          - piece.first_position)
    advance(piece.data, &plan.row.axis[0], piece.first_position)
    seek(piece.data, &plan.row, 1, index // plan.pieces_per_run)
    for k in range(plan.in_buffers.algorithm.kept_count):
        if piece.kept[k] and strip.kept_bytes:
            piece.kept[k] += index * strip.kept_bytes
        elif piece.kept[k] and piece.length == plan.length:  # else its last step would not fit
            piece.kept[k] = piece.data[first_written(plan)]


cdef inline void run_piece(const Bundles* bundles, size_t index, char* records, char* buffers,
                           char* totals, bint is_first) noexcept:
    cdef const Strip* strip = bundles.strip
    cdef const RowPlan* plan = strip.plan
    cdef Block piece
    cdef const Block* only = &piece
    cdef char* homes[MAX_OPERANDS]
    for k in range(strip.count):
        piece = strip.blocks[k]
        piece.records = records
        find_piece(&piece, strip, index)
        if bundles.looks_ahead:
            memcpy(piece.onward, plan.next_block, sizeof(piece.onward))
        if plan.scattered:
            enter_buffers(&piece, plan, buffers, homes, bundles.buffered)
        bundles.sweep(&only, 0, piece.groups)
        if plan.scattered:
            leave_buffers(&piece, plan, homes, bundles.buffered)
        plan.loops.add_piece(bundles.this, &piece, totals, is_first)
        records += piece.groups * plan.in_buffers.algorithm.record_bytes
        totals += piece.groups * bundles.this.reductions * TOTAL_BYTES


cdef inline size_t groups_in(const Strip* strip) noexcept:
    return strip.blocks[0].groups + strip.count - 1


cdef inline size_t entries_in(const Strip* strip) noexcept:
    return strip.blocks[0].groups * strip.blocks[0].count * strip.plan.row.size


cdef inline void run_bundles(void* context, size_t first, size_t last) noexcept:
    cdef const Bundles* bundles = <const Bundles*>context
    cdef const RowPlan* plan = bundles.strip.plan
    cdef char* records = bundles.strip.blocks[0].records
    cdef char* buffers = next_line(on_stack(all_buffer_bytes(plan) + LINE))
    cdef size_t size = groups_in(bundles.strip) * plan.in_buffers.algorithm.record_bytes
    cdef size_t turn, bundle, piece, first_piece
    if last - first < bundles.count:  # another thread's sweeps may be writing their results
        records = <char*>memcpy(next_line(on_stack(size + LINE)), records, size)
    for turn in range(first, last):
        bundle = first + last - 1 - turn if bundles.goes_backwards else turn
        first_piece = plan.pieces * bundle // bundles.count
        for piece in range(first_piece, plan.pieces * (bundle + 1) // bundles.count):
            run_piece(bundles, piece, records, buffers,
                      bundles.totals + bundle * bundles.total_bytes, piece == first_piece)


cdef inline size_t count_bundles(const RowPlan* plan, int reductions) noexcept:
    """It is the same for all strips, however the threads divide the blocks."""
    cdef size_t groups = plan.groups + plan.has_strips
    cdef size_t entries = plan.row.size * min(groups * plan.height, plan.outer.size)
    return min(plan.pieces, divide_up(entries, PIECE),
               MAX_TOTALS // (groups * max(reductions, 1)))


cdef inline void run_pass_on_strip(const Strip* strip, int number) noexcept:
    cdef const RowPlan* plan = strip.plan
    cdef const Block* block = &strip.blocks[0]
    cdef Bundles bundles
    bundles.strip = strip
    bundles.this = &plan.in_buffers.algorithm.passes[number]
    bundles.sweep = bundles.this.sweep(&plan.in_buffers)
    bundles.goes_backwards = number % 2  # from where the pass before has left off, in the cache
    # The second pass finds its own strip in the cache, and has time to fetch the next.
    bundles.looks_ahead = number == 1 and entries_in(strip) * plan.real_bytes <= MOST_KEPT
    bundles.buffered = operands_needed(strip, number)
    bundles.count = count_bundles(plan, bundles.this.reductions)
    bundles.total_bytes = groups_in(strip) * bundles.this.reductions * TOTAL_BYTES
    cdef char* totals = next_line(on_stack(bundles.count * bundles.total_bytes + LINE))
    bundles.totals = totals
    cdef double cost = nanoseconds_per_element(plan.in_memory.job.storage, True) / 2
    pool_run(run_bundles, &bundles, bundles.count, entries_in(strip) * cost)
    for k in range(strip.count):
        plan.loops.settle_pieces(bundles.this, &block[k], totals, bundles.count,
                                 bundles.total_bytes, plan.folds)
        totals += block[k].groups * bundles.this.reductions * TOTAL_BYTES


cdef inline void run_pass_on_pieces(const Block* block, size_t group, int number) noexcept:
    """For a stage, on one of its groups."""
    cdef Strip strip
    cdef Block* only = &strip.blocks[0]
    strip.plan, strip.count, only[0] = <const RowPlan*>block.layout, 1, block[0]
    only.groups, only.records = 1, block.records + group * block.layout.algorithm.record_bytes
    for k in range(MAX_OPERANDS):
        only.data[k] += <ptrdiff_t>group * block.layout.next_group[k]
    for k in range(MAX_KEPT):
        only.kept[k] = NULL
    run_pass_on_strip(&strip, number)


cdef inline bint can_keep_in_output(const RowPlan* plan) noexcept:
    """It has to be written anyway, so that spares the caches an array."""
    cdef const Job* job = plan.in_memory.job
    cdef int out = first_written(plan)
    if out >= plan.kernel.operand_count:
        return False
    for k in range(out):
        if job.operands[k].data == job.operands[out].data:
            return False
    return (not plan.scattered and not plan.in_memory.across
            and plan.height == 1 and plan.pieces == plan.pieces_per_run
            and plan.sizes[out] == <ptrdiff_t>plan.real_bytes)


cdef inline char* find_room_to_keep(Strip* strip) noexcept:
    """Returns what is to be freed. A value may take the place of the one that it is made from."""
    cdef const RowPlan* plan = strip.plan
    cdef const Algorithm* algorithm = plan.in_buffers.algorithm
    cdef size_t size = kept_bytes(plan), for_block = size
    cdef char* memory = NULL
    cdef int busy_until = 0
    strip.kept_bytes = 0
    if not can_keep_in_output(plan):
        strip.kept_bytes = size + plan.has_strips * size // plan.groups
        size = plan.pieces * strip.kept_bytes
    for k in range(algorithm.kept_count):
        strip.blocks[0].kept[k] = strip.blocks[1].kept[k] = NULL
        if size <= MOST_KEPT and algorithm.kept[k].first_pass >= busy_until and (
                is_worth_keeping(plan, &algorithm.kept[k])):
            memory = memory if memory else <char*>malloc(size + LINE)
            if memory:
                strip.blocks[0].kept[k] = next_line(memory)
                strip.blocks[1].kept[k] = next_line(memory) + for_block
                busy_until = algorithm.kept[k].last_pass
    return memory


cdef inline void run_stages(const Strip* strip, int number) noexcept:
    for k in range(strip.count):
        run_stage(&strip.blocks[k], number)


cdef inline void run_long_rows(void* context, size_t first, size_t last) noexcept:
    cdef const RowPlan* plan = <const RowPlan*>context
    cdef const Algorithm* algorithm = plan.in_memory.algorithm
    cdef char* room = on_stack((plan.groups + plan.has_strips) * algorithm.record_bytes + LINE)
    cdef Strip strip
    cdef Block* blocks = strip.blocks
    cdef Run run
    strip.plan, run.blocks = plan, 0
    for k in range(2):
        open_block(&blocks[k], plan, next_line(room))
        blocks[k].layout = &plan.in_memory
    cdef char* memory = find_room_to_keep(&strip)
    while first < last:
        strip.count = 1 + (plan.has_strips and first + 1 < last
                           and (first + 2) % plan.blocks_per_line == 0)
        for k in range(strip.count):
            take_block(&blocks[k], &run, plan, first + k)
        blocks[1].records = blocks[0].records + blocks[0].groups * algorithm.record_bytes
        run_stages(&strip, 0)
        for number in range(algorithm.pass_count):
            run_pass_on_strip(&strip, number)
            run_stages(&strip, number + 1)
        first += strip.count
    free(memory)
