# The driver for rows that fit a block.
#
# A row's passes must wait for each other, and each has its own bottleneck: loads, arithmetic or
# stores. So the blocks go through a pipeline. In one turn, one loop takes a step of the first pass
# on the newest block, a step of the second on the one before, and so on.
from libc.stdlib cimport free, malloc

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.blocks cimport *
from fastact.compiled.scheduler.copying cimport LINE, next_line
from fastact.compiled.scheduler.row_plan cimport *
from fastact.compiled.scheduler.stack cimport on_stack


ctypedef struct Room:
    size_t depth  # how many blocks are under way at once
    size_t record_bytes, block_bytes, kept_bytes  # for each of them
    size_t turns_kept[MAX_KEPT]  # for how many turns a value must last, or 0 if it is not kept
    size_t size
    char* memory


ctypedef struct UnderWay:
    Block block
    char* homes[MAX_OPERANDS]


cdef inline void measure_room(Room* room, const RowPlan* plan, bint overlaps, bint keeps) noexcept:
    cdef const Algorithm* algorithm = plan.in_buffers.algorithm
    cdef const Kept* kept
    room.depth = algorithm.pass_count if overlaps else 1
    room.record_bytes = whole_lines(plan.groups * algorithm.record_bytes)
    room.block_bytes = room.record_bytes + all_buffer_bytes(plan)
    room.kept_bytes, room.size = kept_bytes(plan), room.depth * room.block_bytes
    for k in range(algorithm.kept_count):
        kept = &algorithm.kept[k]
        room.turns_kept[k] = 0
        if keeps and is_worth_keeping(plan, kept):
            room.turns_kept[k] = kept.last_pass - kept.first_pass if overlaps else 1
        room.size += room.turns_kept[k] * room.kept_bytes


cdef inline void begin_block(UnderWay* place, const RowPlan* plan, const Room* room, Run* run,
                             size_t index) noexcept:
    cdef Block* block = &place.block
    cdef char* kept = room.memory + room.depth * room.block_bytes
    take_block(block, run, plan, index)
    if unlikely(plan.in_memory.job.causal) and not plan.scattered and not plan.in_memory.across:
        block.length = visible_length(block, plan)
    for k in range(plan.in_buffers.algorithm.kept_count):
        turns = room.turns_kept[k]
        block.kept[k] = kept if turns else NULL
        if turns > 1:
            block.kept[k] += index % turns * room.kept_bytes
        kept += turns * room.kept_bytes
    if plan.scattered:
        enter_buffers(block, plan, block.records + room.record_bytes, place.homes, plan.scattered)
    run_stage(block, 0)


cdef inline void end_block(UnderWay* place, const RowPlan* plan) noexcept:
    if plan.scattered:
        leave_buffers(&place.block, plan, place.homes, plan.scattered)
    if place.block.length < plan.length:
        fill_hidden(&place.block, plan)


cdef inline void run_passes(const Block* block) noexcept:
    """One after another."""
    cdef const Algorithm* algorithm = block.layout.algorithm
    for number in range(algorithm.pass_count):
        algorithm.passes[number].sweep(block.layout)(&block, 0, block.groups)
        run_stage(block, number + 1)


cdef inline size_t groups_in_step(Blocks blocks, int count, bint across) noexcept:
    """How many groups have the same shape in all of the blocks."""
    cdef size_t groups = -1
    for k in range(count):
        if not blocks[k] or blocks[k].length != blocks[0].length:
            return 0
        if blocks[k].count != blocks[0].count and not across:
            return 0
        groups = min(groups, blocks[k].groups)
    return groups


cdef inline void run_pipeline(const RowPlan* plan, const Room* room, size_t first,
                              size_t last) noexcept:
    cdef const Algorithm* algorithm = plan.in_buffers.algorithm
    cdef int passes = algorithm.pass_count, newest = 0
    cdef RowSweep overlapped = algorithm.overlapped(&plan.in_buffers)
    cdef UnderWay[MAX_PASSES] ring
    cdef const Block* in_pass[MAX_PASSES]
    cdef size_t index, together
    cdef Run run
    run.blocks = 0
    for k in range(passes):
        open_block(&ring[k].block, plan, room.memory + k * room.block_bytes)
        in_pass[k] = NULL
    for index in range(first, last + passes - 1):
        for k in range(passes - 1, 0, -1):
            in_pass[k] = in_pass[k - 1]
        in_pass[0] = NULL
        if index < last:
            begin_block(&ring[newest], plan, room, &run, index)
            in_pass[0] = &ring[newest].block
        newest = newest + 1 if newest + 1 < passes else 0  # for now, that is the oldest

        together = groups_in_step(in_pass, passes, plan.in_buffers.across)
        if together:
            overlapped(in_pass, 0, together)
        # A later pass goes first: an earlier one keeps its values where that has read its own.
        for k in range(passes - 1, -1, -1):
            if in_pass[k] and together < in_pass[k].groups:
                sweep = algorithm.passes[k].sweep(&plan.in_buffers)
                sweep(&in_pass[k], together, in_pass[k].groups)
        for k in range(passes - 1, -1, -1):
            if in_pass[k]:
                run_stage(in_pass[k], k + 1)
        if in_pass[passes - 1]:
            end_block(&ring[newest], plan)


cdef inline bint should_overlap(const RowPlan* plan, size_t blocks) noexcept:
    cdef const Layout* layout = &plan.in_buffers
    cdef const Algorithm* algorithm = layout.algorithm
    # Short rows in buffers wait for no memory, and several blocks of them would fill the cache.
    if blocks <= <size_t>algorithm.pass_count or layout.across and plan.scattered:
        return False
    return algorithm.overlapped != NULL and algorithm.overlapped(layout) != NULL


cdef inline void run_whole_rows(void* context, size_t first, size_t last) noexcept:
    cdef const RowPlan* plan = <const RowPlan*>context
    cdef char* on_heap = NULL
    cdef Room room
    cdef UnderWay only
    cdef Run run
    measure_room(&room, plan, should_overlap(plan, last - first), keeps=True)
    if room.size > BLOCK_ROOM:
        on_heap = <char*>malloc(room.size + LINE)
        if not on_heap:  # the passes then work out again what they would have kept
            measure_room(&room, plan, overlaps=False, keeps=False)
    room.memory = next_line(on_heap if on_heap else on_stack(room.size + LINE))
    if room.depth > 1:
        run_pipeline(plan, &room, first, last)
    else:
        open_block(&only.block, plan, room.memory)
        run.blocks = 0
        for index in range(first, last):
            begin_block(&only, plan, &room, &run, index)
            run_passes(&only.block)
            end_block(&only, plan)
    free(on_heap)


cdef inline void run_pass_on_group(const Block* block, size_t group, int number) noexcept:
    block.layout.algorithm.passes[number].sweep(block.layout)(&block, group, group + 1)
