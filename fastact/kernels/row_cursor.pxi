# Where a row algorithm's steps lie in memory, and how to load and store one.
from libc.stddef cimport ptrdiff_t

ctypedef size_t Index


ctypedef struct View:
    char* data
    ptrdiff_t advance, stride, gap  # bytes to the next step, lane and register
    # Shortcuts for the first so many steps, which are whole and contiguous.
    Index plain_steps  # of `real`s
    Index masked_steps  # of `real`s, with a contiguous mask
    Index half_steps  # of 16-bit numbers


ctypedef struct Cursor:
    const Rows* rows
    size_t first, count  # the rows at hand
    int width  # the lanes that each has
    size_t visible  # entries of the first that `causal` does not hide
    Index steps, full_steps
    mask spare  # the lanes that the other steps have
    bint plain  # as a constant, this strips an algorithm of the cases that `is_plain` rules out
    Storage storage
    Replay* replay
    View x, grad, bias, wanted, out, kept
    ptrdiff_t onward  # bytes to the next rows, or 0 if fetching them early does not pay
    char* scratch
    vec fill


ctypedef Cursor* Row


cdef inline char* row_start(Row row, int operand) noexcept:
    return row.rows.grids[operand].data + <ptrdiff_t>row.first * row.rows.grids[operand].next


cdef inline ptrdiff_t lane_stride(Grid grid, const Rows* rows) noexcept:
    return grid.next if rows.tile_rows == LANES else grid.along


cdef inline View no_view() noexcept:
    return View(NULL, 0, 0, 0, 0, 0, 0)


cdef inline View view_of(Row row, int operand) noexcept:
    cdef Grid grid = row.rows.grids[operand]
    cdef ptrdiff_t stride = <ptrdiff_t>sizeof(real) if row.plain else lane_stride(grid, row.rows)
    cdef ptrdiff_t gap = stride * REGISTER_LANES
    if row.width == REGISTER_LANES:
        gap = grid.next if row.count > 1 else 0  # an odd row pairs with itself
    cdef Grid wanted = Grid(NULL, 0, 0) if row.plain else row.rows.grids[ROW_MASK]
    cdef View view = View(row_start(row, operand), grid.along * row.width, stride, gap, 0, 0, 0)
    if stride != <ptrdiff_t>item_bytes(row.storage):
        return view
    if not wanted.data:
        view.plain_steps = row.full_steps if row.storage == NATIVE else 0
        view.half_steps = row.full_steps - view.plain_steps
    elif row.storage == NATIVE and lane_stride(wanted, row.rows) == 1:
        view.masked_steps = row.full_steps
    return view


cdef inline bint is_plain(const Rows* rows) noexcept:
    """Whole rows of contiguous `real`s, with no mask, and short enough to `keep` on the stack."""
    cdef Grid grid
    for k in range(ROW_OUT + 1):
        grid = rows.grids[k]
        if grid.data and (k == ROW_MASK or lane_stride(grid, rows) != sizeof(real)):
            return False
    return (rows.job.storage == NATIVE and not rows.replay
            and rows.length * rows.tile_rows * sizeof(real) <= KEEP_BYTES)


cdef inline void open_cursor(Row row, const Rows* rows, char* room, bint plain) noexcept:
    """`room` has KEEP_BYTES and a cache line to spare."""
    row.rows = rows
    row.scratch = room + (-<size_t>room & 63)
    row.width = LANES if rows.tile_rows == 1 else REGISTER_LANES if rows.tile_rows == 2 else 1
    row.storage = NATIVE if DOUBLE or plain else rows.job.storage
    row.plain = plain
    row.replay = <Replay*>NULL if plain else rows.replay
    row.onward = 0
    if row.width > 1 and rows.count > rows.tile_rows:
        row.onward = rows.grids[ROW_X].next * <ptrdiff_t>rows.tile_rows
    row.first = row.count = 0


cdef inline void count_steps(Row row) noexcept:
    cdef const Rows* rows = row.rows
    cdef int rest, longer
    row.visible = min(max(rows.visible + <ptrdiff_t>row.first * rows.job.causal, 0),
                      <ptrdiff_t>rows.length)
    if row.width == 1:
        row.steps = rows.length
        row.full_steps = row.steps if row.count == LANES else 0
        row.spare = first_lanes(row.count, REGISTER_LANES)
        return
    row.full_steps = row.visible // LANES if row.width == LANES else row.visible // REGISTER_LANES
    rest = row.visible - row.full_steps * row.width
    longer = rows.job.causal and row.count > 1  # the second row sees one more
    row.steps = row.full_steps + (rest + longer != 0)
    row.spare = first_lanes(rest, REGISTER_LANES if row.width == LANES else -longer)


cdef inline bint next_rows(Row row) noexcept:
    row.first += row.count
    row.count = min(row.rows.count - row.first, row.rows.tile_rows)
    if row.count == 0:
        return False
    count_steps(row)
    row.x = view_of(row, ROW_X)
    row.grad = view_of(row, ROW_GRAD)
    row.bias = view_of(row, ROW_BIAS)
    row.wanted = no_view() if row.plain else view_of(row, ROW_MASK)
    row.out = view_of(row, ROW_OUT)

    row.kept = row.out
    row.kept.plain_steps = row.out.plain_steps + row.out.masked_steps
    if row.plain or (not row.replay and row.steps * sizeof(vec) <= KEEP_BYTES):
        row.kept = View(row.scratch, sizeof(vec), sizeof(real), REAL_GAP, row.steps, 0, 0)
    elif row.storage != NATIVE or row.out.data == row.grad.data:
        row.kept = no_view()
    return True


cdef inline mask lanes_at(Row row, Index i) noexcept:
    return row.spare if i >= row.full_steps else first_lanes(LANES, 0)


cdef inline char* address_at(View view, Index i) noexcept:
    return view.data + <ptrdiff_t>i * view.advance


cdef inline vec load_step(Row row, View view, Index i, Storage storage) noexcept:
    if i < row.full_steps and view.stride == <ptrdiff_t>item_bytes(storage):
        return load(address_at(view, i), view.gap, storage)
    return load_some(address_at(view, i), view.stride, view.gap, storage, lanes_at(row, i))


cdef inline void store_step(Row row, View view, Index i, Storage storage, vec value) noexcept:
    if i < row.full_steps and view.stride == <ptrdiff_t>item_bytes(storage):
        store(address_at(view, i), view.gap, storage, value, False)
    else:
        store_some(address_at(view, i), view.stride, view.gap, storage, lanes_at(row, i), value)


cdef inline mask whole_mask(Row row, Index i) noexcept:
    return nonzero_bytes(address_at(row.wanted, i), row.wanted.gap)


cdef inline mask mask_at(Row row, Index i) noexcept:
    cdef View wanted = row.wanted
    if i < row.full_steps and wanted.stride == 1:
        return whole_mask(row, i)
    return some_nonzero_bytes(address_at(wanted, i), wanted.stride, wanted.gap, lanes_at(row, i))


cdef inline void fill_hidden(Row row, vec fill) noexcept:
    """Write the entries that `causal` hides."""
    cdef ptrdiff_t stride = row.out.stride, gap = stride * REGISTER_LANES
    cdef size_t index, column, count
    cdef char* address
    for index in range(row.count):
        column = row.visible + index
        while column < row.rows.length:
            address = row.out.data + <ptrdiff_t>index * row.out.gap + <ptrdiff_t>column * stride
            count = min(row.rows.length - column, <size_t>LANES)
            store_some(address, stride, gap, row.storage, first_lanes(count, REGISTER_LANES), fill)
            column += LANES
