# Running a row job: whole tiles, through buffers if need be, or long rows segment by segment.
from libc.stddef cimport ptrdiff_t
from libc.stdlib cimport free, malloc

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.copying cimport *
from fastact.compiled.scheduler.patterns cimport *
from fastact.compiled.scheduler.replay cimport *
from fastact.compiled.scheduler.row_plan cimport *

cdef enum:
    MAX_GROUPS = 64  # of segments; threads share out whole groups
    MAX_PARTIALS = 128
    VEC_DOUBLES = 16
    # Bytes for what an algorithm keeps between passes.
    ON_STACK = PATTERN_BYTES  # a thread may have only 64 KiB of stack
    IN_CACHE = 32768  # beyond this, an output that has to be written anyway is the better place
    MOST_KEPT = 1 << 21


ctypedef struct Round:
    const RowPlan* plan
    const Rows* tile
    Replay* groups
    size_t group_count


cdef inline void find_rows(Rows* rows, const RowPlan* plan, size_t tile, size_t tiles) noexcept:
    """Up to `tiles` tiles, as far as their line goes."""
    cdef const Job* job = plan.job
    cdef size_t first = tile % plan.tiles_per_line * plan.tile_rows
    cdef char* data[MAX_OPERANDS]
    for k in range(MAX_OPERANDS):
        data[k] = job.operands[k].data
    advance(data, &plan.outer.axis[0], first)
    seek(data, &plan.outer, 1, tile // plan.tiles_per_line)
    for k in range(MAX_OPERANDS):
        rows.grids[k] = Grid(data[k], plan.row.axis[0].strides[k], plan.outer.axis[0].strides[k])
        rows.onward[k] = plan.onward[k]
    rows.count = min(tiles * plan.tile_rows, plan.outer.axis[0].length - first)
    rows.visible = rows.length = plan.row.axis[0].length if plan.row.size else 0
    rows.causal = job.causal and not plan.patterns.slots  # which would hide those entries itself
    if rows.causal:  # the queries lie along the lines or, if the lanes go across, from line to line
        queries = plan.outer.axis[plan.across].length
        rows.visible += (tile // plan.tiles_per_line % queries if plan.across else first) + 1
        rows.visible -= queries
    rows.tile_rows = plan.tile_rows
    rows.first_position = 0
    rows.job = job
    rows.replay = NULL
    rows.scratch = NULL
    rows.whole_length = plan.row.size
    rows.extras, rows.keeps = plan.entries & plan.kernel.extras, plan.keeps
    rows.spare_output = plan.spare_output
    rows.plain = not plan.scattered


cdef inline size_t kept_bytes(const RowPlan* plan, size_t length) noexcept:
    """A vec for each step along a tile, and one for a causal pair's longer row."""
    return (length * plan.tile_rows + 2 * plan.lanes & -plan.lanes) * plan.real_bytes


cdef inline size_t scratch_bytes(const RowPlan* plan) noexcept:
    cdef size_t size = plan.segments * kept_bytes(plan, plan.segment_length)
    if not plan.keeps:
        return 0
    if plan.spare_output < 0:
        return size if size <= MOST_KEPT else 0
    return size if size <= IN_CACHE and not (plan.across and plan.scattered) else 0


cdef inline void copy_rows(const RowPlan* plan, const Grid* to, const Grid* source, size_t rows,
                           size_t columns, ptrdiff_t size) noexcept:
    if size == <ptrdiff_t>plan.real_bytes:
        if source.along == to.next == size:
            if plan.loops.transpose(to.data, to.along, source.data, source.next, rows, columns):
                return
        elif source.next == to.along == size:
            if plan.loops.transpose(to.data, to.next, source.data, source.along, columns, rows):
                return
    copy_grid(to[0], source[0], rows, columns, size)


cdef void run_staged(const RowPlan* plan, Rows* block, char* buffer, size_t height,
                     size_t room) noexcept:
    """Scattered operands go through buffers, `height` rows at a time, which may transpose them."""
    cdef int first_output = plan.kernel.first_output, operands = plan.kernel.operand_count
    cdef size_t count = block.count, done = 0
    cdef ptrdiff_t[MAX_OPERANDS] sizes
    cdef Grid[MAX_OPERANDS] parts = block.grids
    block.plain = True
    for k in range(operands):
        if plan.scattered >> k & 1:
            size = sizes[k] = operand_bytes(plan.job, k)
            block.grids[k].data = buffer
            block.grids[k].along = height * size if plan.across else size
            block.grids[k].next = size if plan.across else block.length * size
            buffer += room
    while done < count:
        block.count = min(height, count - done)
        for k in range(operands):
            if plan.scattered >> k & 1:
                # Inputs of the next block, and outputs of this one.
                ahead = height if k < first_output else 0
                block.onward[k] = cell(parts[k], ahead, 0) - block.grids[k].data
                if k < first_output:
                    copy_rows(plan, &block.grids[k], &parts[k], block.count, block.length, sizes[k])
        plan.loop(block)
        for k in range(operands):
            if k >= first_output and plan.scattered >> k & 1:
                copy_rows(plan, &parts[k], &block.grids[k], block.count, block.length, sizes[k])
            parts[k].data = cell(parts[k], height, 0)
            if not plan.scattered >> k & 1:
                block.grids[k].data = parts[k].data
        block.visible += height * (block.causal and not plan.across)
        done += height


cdef void run_whole_rows(void* context, size_t tile, size_t last) noexcept:
    cdef const RowPlan* plan = <const RowPlan*>context
    cdef char[ON_STACK + LINE] on_stack
    cdef size_t scratch = scratch_bytes(plan), size = scratch, tile_bytes, tiles = 0, room = 0
    if plan.scattered:
        storage = plan.job.storage
        storage = compute_storage(storage) if plan.scattered & plan.kernel.wide else storage
        tile_bytes = plan.tile_rows * plan.segment_length * item_bytes(storage)
        tiles = STAGE_BYTES // max(tile_bytes, 1) or 1
        room = (tiles * tile_bytes | (LINE - 1)) + 1
        size += room * bit_count(plan.scattered) + LINE
    cdef bint on_heap = size > ON_STACK or plan.patterns.slots  # which cannot do without room
    cdef char* memory = <char*>malloc(size + LINE) if on_heap else &on_stack[0]
    cdef size_t start = tile, place
    cdef Rows rows
    while tile < last:
        if plan.patterns.slots:
            find_rows(&rows, plan, tile, min(last - tile, plan.patterns.tiles))
            place = tile % plan.tiles_per_line
            point_at_copies(&rows, &plan.patterns, next_line(on_stack), place * plan.tile_rows,
                            place == 0 or tile == start)
        else:
            find_rows(&rows, plan, tile, last - tile)
        tile += divide_up(rows.count, plan.tile_rows)
        rows.scratch = next_line(memory) if scratch else NULL
        if plan.scattered and memory:  # without memory, the loop gathers the lanes itself
            run_staged(plan, &rows, next_line(next_line(memory) + scratch), tiles * plan.tile_rows,
                       room)
        else:
            plan.loop(&rows)
    if on_heap:
        free(memory)


cdef void run_segment(const RowPlan* plan, Rows rows, size_t segment, Replay* replay) noexcept:
    cdef char* data[MAX_OPERANDS]
    rows.first_position = segment % plan.segments_per_line * plan.segment_length
    for k in range(MAX_OPERANDS):
        data[k] = rows.grids[k].data
    advance(data, &plan.row.axis[0], rows.first_position)
    seek(data, &plan.row, 1, segment // plan.segments_per_line)
    for k in range(MAX_OPERANDS):
        rows.grids[k].data = data[k]
    rows.length = min(plan.segment_length, rows.length - rows.first_position)
    rows.visible -= rows.first_position
    if rows.scratch:
        rows.scratch += segment * kept_bytes(plan, plan.segment_length)
    rows.replay = replay
    replay.passes = replay.reductions = 0
    plan.loop(&rows)


cdef void run_groups(void* context, size_t first, size_t last) noexcept:
    cdef const Round* round = <const Round*>context
    cdef size_t segments = round.plan.segments, index, group, segment
    for index in range(first, last):
        # Every other round starts from the end, which the last one has left in the cache.
        group = first + last - 1 - index if round.groups[first].round % 2 else index
        for segment in range(segments * group // round.group_count,
                             segments * (group + 1) // round.group_count):
            run_segment(round.plan, round.tile[0], segment, &round.groups[group])


cdef void run_in_segments(const RowPlan* plan, Rows tile) noexcept:
    cdef double[MAX_REDUCTIONS * VEC_DOUBLES] totals
    cdef Partial[MAX_PARTIALS * MAX_PER_PASS] partials
    cdef Replay[MAX_GROUPS] groups
    cdef size_t count = min(plan.segments, <size_t>MAX_GROUPS, MAX_PARTIALS // tile.count), group
    cdef Round round = Round(plan, &tile, &groups[0], count)
    cdef Replay state, outlook
    state.round = state.known = state.recorded = 0
    state.lanes, state.totals = tile.count, <char*>&totals[0]
    while True:
        for group in range(count):
            groups[group] = state
            groups[group].partials = partials + group * MAX_PER_PASS * tile.count
        pool_run(run_groups, &round, count, plan.tile_nanoseconds / 3)
        merge_groups(groups, count, plan.real_bytes)
        state.known += groups[0].recorded
        state.round += 1
        # A run in which every pass is empty shows whether more are due. It also writes the value
        # per row, which is right once none is.
        outlook = state
        outlook.round = -1
        run_segment(plan, tile, 0, &outlook)
        if state.round >= outlook.passes:
            return


cdef void run_long_rows(void* context, size_t first, size_t last) noexcept:
    cdef const RowPlan* plan = <const RowPlan*>context
    cdef size_t size = scratch_bytes(plan), tile
    cdef char* memory = <char*>malloc(size + LINE) if size else NULL
    cdef Rows rows
    for tile in range(first, last):
        find_rows(&rows, plan, tile, 1)
        rows.scratch = next_line(memory)
        run_in_segments(plan, rows)
    free(memory)


cdef inline bint ran_lone_row(const Job* job, const RowLoops* loops) noexcept:
    """One short, plain row is done sooner than a plan, and gets the tile that a plan would give."""
    cdef const Kernel* kernel = &kernels[job.kernel]
    cdef char[(2 * LONE_ROW + 3) * VEC_BYTES] scratch
    cdef Rows rows
    if job.causal or not job.row_axes or item_bytes(job.storage) == 2:
        return False
    cdef int along = lowest_bit(job.row_axes)
    for axis in range(job.ndim):
        if axis != along and job.shape[axis] != 1:
            return False
    if not 1 < <size_t>job.shape[along] <= LONE_ROW * loops.lanes:
        return False
    for k in range(kernel.operand_count):
        rows.grids[k] = Grid(job.operands[k].data, stride_of(job, k, along), 0)
        rows.onward[k] = 0
        if rows.grids[k].data and (kernel.extras >> k & 1 or not kernel.per_row >> k & 1
                                   and rows.grids[k].along != <ptrdiff_t>item_bytes(job.storage)):
            return False
    rows.whole_length = rows.visible = rows.length = job.shape[along]
    rows.count, rows.tile_rows, rows.first_position = 1, 2, 0
    rows.job = job
    rows.replay = NULL
    rows.scratch, rows.spare_output = next_line(scratch), -1
    rows.plain, rows.keeps, rows.causal, rows.extras = True, True, False, 0
    loops.loops[job.kernel - FIRST_ROW_KERNEL](&rows)
    return True


cdef public void replay_record(Replay* replay, const double* values, int kind) noexcept:
    record(replay, values, kind)


cdef public void schedule_rows(const Job* job) noexcept:
    cdef const RowLoops* loops = row_variants[active_isa][job.storage == STORAGE_F64]
    cdef RowPlan plan
    if ran_lone_row(job, loops) or not plan_rows(&plan, job, loops):
        return
    cdef size_t tiles = plan.outer.size // plan.outer.axis[0].length * plan.tiles_per_line
    cdef size_t size = plan.row.size * plan.tile_rows if plan.entries else 0
    plan.tile_nanoseconds = 20 + 1.5 * size * nanoseconds_per_element(job.storage, True)
    if plan.segments > 1 and tiles < min(plan.segments, <size_t>MAX_GROUPS) // 2:
        run_long_rows(&plan, 0, tiles)  # which leaves the threads to the segments
    else:
        pool_run(run_long_rows if plan.segments > 1 else run_whole_rows, &plan, tiles,
                 tiles * plan.tile_nanoseconds)
