# Row jobs. A tile is the rows that a vec covers. Long rows get a whole vec each. Medium ones get a
# register, so that their reductions overlap in time. Short or interleaved ones get a lane: the vec
# then lies across them.

cdef enum:
    MEDIUM_ROW = 600  # beyond this, they cost too little to be worth overlapping
    SEGMENT = 16384  # entries of a tile
    LONG_ROW = 4 * SEGMENT  # from here on, a row is cut into segments
    MAX_GROUPS = 64  # of segments; threads share out whole groups
    MAX_PARTIALS = 256


ctypedef struct RowPlan:
    const Job* job
    RowLoop loop
    bint across
    size_t short_row  # below this length, a row's reductions cost more than transposing it
    size_t tile_rows
    size_t tiles_per_line  # along the innermost of the outer axes
    size_t segment_length, segments_per_line, segments
    double tile_nanoseconds
    Axes row, outer


ctypedef struct Round:
    const RowPlan* plan
    const Rows* tile
    Replay* groups
    size_t group_count


cdef inline size_t divide_up(size_t a, size_t b) noexcept:
    return (a + b - 1) // b


cdef Rows rows_at(const RowPlan* plan, size_t tile, size_t tiles) noexcept:
    """Up to `tiles` tiles, as far as their line goes."""
    cdef const Job* job = plan.job
    cdef size_t first = tile % plan.tiles_per_line * plan.tile_rows
    cdef char* data[MAX_OPERANDS]
    cdef Rows rows
    for k in range(ROW_OPERANDS):
        data[k] = job.operands[k].data
    advance(data, &plan.outer.axis[0], first)
    seek(data, &plan.outer, 1, tile // plan.tiles_per_line)
    for k in range(ROW_OPERANDS):
        rows.grids[k] = Grid(data[k], plan.row.axis[0].strides[k], plan.outer.axis[0].strides[k])
    rows.count = min(tiles * plan.tile_rows, plan.outer.axis[0].length - first)
    rows.visible = rows.length = plan.row.axis[0].length if plan.row.size else 0
    if job.causal:
        rows.visible += first + 1 - plan.outer.axis[0].length
    rows.tile_rows = plan.tile_rows
    rows.first_position = 0
    rows.job = job
    rows.replay = NULL
    return rows


cdef inline bint is_scattered(const RowPlan* plan, const Rows* rows, int operand) noexcept:
    """Whether the lanes of a vec would have to be gathered one by one."""
    cdef Grid grid = rows.grids[operand]
    cdef ptrdiff_t size = 1 if operand == ROW_MASK else item_bytes(rows.job.storage)
    return grid.data and (grid.next if plan.across else grid.along) != size


cdef void run_whole_rows(const RowPlan* plan, const Rows* rows) noexcept:
    """Scattered operands go through buffers, in blocks of rows. That transposes short rows."""
    cdef size_t item = item_bytes(rows.job.storage), scattered = 0, done = 0, size
    for k in range(ROW_OUT + 1):
        scattered += is_scattered(plan, rows, k)
    cdef size_t tile_bytes = plan.tile_rows * rows.length * item
    cdef size_t tiles = STAGE_BYTES // max(tile_bytes, 1) or 1
    cdef size_t height = tiles * plan.tile_rows, room = (tiles * tile_bytes | (LINE - 1)) + 1
    cdef char* memory = <char*>malloc(scattered * room + LINE) if scattered else NULL
    if not memory:  # the loop can do without, slowly
        plan.loop(rows)
        return

    cdef Rows block = rows[0]
    cdef Grid[ROW_OPERANDS] parts
    cdef char* buffer
    while done < rows.count:
        block.count = min(height, rows.count - done)
        block.visible = rows.visible + done * rows.job.causal
        buffer = memory + (-<size_t>memory & (LINE - 1))
        for k in range(ROW_OPERANDS):
            parts[k] = rows.grids[k]
            parts[k].data = cell(parts[k], done, 0)
            block.grids[k] = parts[k]
            if k <= ROW_OUT and is_scattered(plan, rows, k):
                size = 1 if k == ROW_MASK else item
                block.grids[k] = (Grid(buffer, height * size, size) if plan.across
                                  else Grid(buffer, size, rows.length * size))
                buffer += room
                if k != ROW_OUT:
                    copy_grid(block.grids[k], parts[k], block.count, block.length, size)
        plan.loop(&block)
        if is_scattered(plan, rows, ROW_OUT):
            copy_grid(parts[ROW_OUT], block.grids[ROW_OUT], block.count, block.length, item)
        done += block.count
    free(memory)


cdef void run_segment(const RowPlan* plan, Rows rows, size_t segment, Replay* replay) noexcept:
    cdef char* data[MAX_OPERANDS]
    rows.first_position = segment % plan.segments_per_line * plan.segment_length
    for k in range(ROW_OPERANDS):
        data[k] = rows.grids[k].data
    advance(data, &plan.row.axis[0], rows.first_position)
    seek(data, &plan.row, 1, segment // plan.segments_per_line)
    for k in range(ROW_OPERANDS):
        rows.grids[k].data = data[k]
    rows.length = min(plan.segment_length, rows.length - rows.first_position)
    rows.visible -= rows.first_position
    rows.replay = replay
    replay.passes = replay.reductions = 0
    plan.loop(&rows)


cdef void run_groups(void* context, size_t first, size_t last) noexcept:
    cdef const Round* round = <const Round*>context
    cdef size_t segments = round.plan.segments, group, segment
    for group in range(first, last):
        for segment in range(segments * group // round.group_count,
                             segments * (group + 1) // round.group_count):
            run_segment(round.plan, round.tile[0], segment, &round.groups[group])


cdef void run_in_segments(const RowPlan* plan, Rows tile) noexcept:
    cdef double[MAX_REDUCTIONS * MAX_ROW_LANES] totals
    cdef Partial[MAX_PARTIALS * MAX_PER_PASS] partials
    cdef Replay[MAX_GROUPS] groups
    cdef size_t count = min(plan.segments, <size_t>MAX_GROUPS, MAX_PARTIALS // tile.count), group
    cdef Round round = Round(plan, &tile, &groups[0], count)
    cdef Replay state = Replay(0, 0, 0, 0, 0, 0, tile.count, &totals[0], NULL)
    cdef char* result = tile.grids[ROW_RESULT].data
    tile.grids[ROW_RESULT].data = NULL
    while True:
        for group in range(count):
            groups[group] = state
            groups[group].partials = partials + group * MAX_PER_PASS * tile.count
        pool_run(run_groups, &round, count, plan.tile_nanoseconds / 3)
        merge_groups(groups, count, totals)
        state.known += groups[0].recorded
        state.round += 1
        if state.round >= groups[0].passes:
            break
    if result:  # a last run, in which every pass is empty
        tile.grids[ROW_RESULT].data = result
        run_segment(plan, tile, 0, &state)


cdef void run_tiles(void* context, size_t tile, size_t last) noexcept:
    cdef const RowPlan* plan = <const RowPlan*>context
    cdef Rows rows
    while tile < last:
        rows = rows_at(plan, tile, 1 if plan.segments > 1 else last - tile)
        if plan.segments > 1:
            run_in_segments(plan, rows)
        else:
            run_whole_rows(plan, &rows)
        tile += divide_up(rows.count, plan.tile_rows)


cdef void arrange_outer_axes(RowPlan* plan) noexcept:
    cdef const Job* job = plan.job
    cdef Axes* outer = &plan.outer
    if not job.causal:
        arrange(outer, job, ~job.row_axes, ROW_X)
        if outer.axis[0].length < 8 and plan.row.axis[0].length < plan.short_row:
            promote_longest(outer, 0)
        return
    # The queries' axis stays whole and innermost, since a row's place on it says what the row sees.
    arrange(outer, job, ~(<uint64_t>3 << (job.ndim - 2)), ROW_X)
    for index in range(outer.count, 0, -1):
        outer.axis[index] = outer.axis[index - 1]
    copy_axis(&outer.axis[0], job, job.ndim - 2)
    outer.count += 1
    outer.size *= outer.axis[0].length


cdef bint lies_across(const RowPlan* plan) noexcept:
    cdef const Axis* row = &plan.row.axis[0]
    cdef const Axis* outer = &plan.outer.axis[0]
    if plan.job.causal or outer.length < 4:
        return False
    if row.length < plan.short_row:
        return 2 * outer.length >= row.length
    # A few interleaved rows would leave most lanes idle, so those are pulled apart if they fit.
    return (magnitude(outer.strides[ROW_X]) < magnitude(row.strides[ROW_X])
            and (outer.length >= 16 or row.length >= LONG_ROW))


cdef public void fastact_private_rows(const Job* job) noexcept:
    cdef const RowLoops* loops = row_variants[active_isa][job.storage == STORAGE_F64]
    cdef RowPlan plan
    plan.job = job
    plan.short_row = loops.lanes * 7 // 4
    plan.loop = loops.kernels[job.kernel]
    arrange(&plan.row, job, job.row_axes, ROW_X)
    arrange_outer_axes(&plan)
    if plan.outer.size == 0:
        return
    if plan.row.axis[0].length < 8:
        promote_longest(&plan.row, 0)
    plan.across = lies_across(&plan)
    plan.tile_rows = 1
    if plan.across:
        plan.tile_rows = loops.lanes
    elif (plan.row.size == plan.row.axis[0].length <= MEDIUM_ROW and plan.outer.axis[0].length > 1
          and not (job.causal and plan.outer.axis[0].length > plan.row.size)):
        plan.tile_rows = 2
    plan.tiles_per_line = divide_up(plan.outer.axis[0].length, plan.tile_rows)

    cdef size_t length = plan.row.axis[0].length
    plan.segment_length = length
    plan.segments = plan.segments_per_line = 1
    if length * plan.tile_rows >= LONG_ROW:
        plan.segment_length = SEGMENT // plan.tile_rows
        plan.segments_per_line = divide_up(length, plan.segment_length)
    if plan.row.size:
        plan.segments = plan.row.size // length * plan.segments_per_line

    cdef size_t tiles = plan.outer.size // plan.outer.axis[0].length * plan.tiles_per_line
    plan.tile_nanoseconds = (20 + 1.5 * plan.row.size * plan.tile_rows
                             * nanoseconds_per_element(job.storage, True))
    if plan.segments > 1 and tiles < min(plan.segments, <size_t>MAX_GROUPS) // 2:
        run_tiles(&plan, 0, tiles)  # which leaves the threads to the segments
    else:
        pool_run(run_tiles, &plan, tiles, tiles * plan.tile_nanoseconds)
