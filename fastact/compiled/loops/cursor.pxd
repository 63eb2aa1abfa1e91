# Where a row algorithm's steps lie in memory, and how to load and store one.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.simd cimport *
from fastact.compiled.loops.work cimport Grid, Replay, Rows

ctypedef size_t Index


ctypedef struct Entries:
    char* data  # NULL if the operand is absent
    ptrdiff_t advance, stride, gap  # bytes to the next step, lane and register
    ptrdiff_t onward  # bytes to the next rows, or 0 if fetching them early does not pay
    Index whole_steps  # the first so many have all their lanes, side by side


ctypedef struct Cursor:
    const Rows* rows
    size_t first, count  # the rows at hand
    int width  # the lanes that each has
    size_t visible  # entries of the first that `causal` does not hide
    Index steps, full_steps
    mask spare  # the lanes that the other steps have
    bint plain  # as a constant, this strips an algorithm of the cases that `Rows.plain` rules out
    Storage storage
    Entries flags, kept  # the mask, and what a pass keeps
    vec fill


ctypedef Cursor* Row


cdef inline char* row_start(Row row, int slot) noexcept:
    return row.rows.grids[slot].data + <ptrdiff_t>row.first * row.rows.grids[slot].next


cdef inline Entries view_of(Row row, int slot, ptrdiff_t size) noexcept:
    cdef Grid grid = row.rows.grids[slot]
    cdef ptrdiff_t stride = size if row.plain else grid.next if row.width == 1 else grid.along
    cdef ptrdiff_t gap = stride * REGISTER_LANES, onward = 0
    if row.width == REGISTER_LANES:
        gap = grid.next if row.count > 1 else 0  # an odd row pairs with itself
    if row.width > 1 and row.first + row.count < row.rows.count:
        onward = grid.next * <ptrdiff_t>row.count
    return Entries(row_start(row, slot), grid.along * row.width, stride, gap, onward,
                   row.full_steps if stride == size else 0)


cdef inline Entries entries(Row row, int slot) noexcept:
    return view_of(row, slot, item_bytes(row.storage))


cdef inline Entries no_entries() noexcept:
    return Entries(NULL, 0, 0, 0, 0, 0)


cdef inline void open_cursor(Row row, const Rows* rows, bint plain) noexcept:
    row.rows = rows
    row.width = LANES if rows.tile_rows == 1 else REGISTER_LANES if rows.tile_rows == 2 else 1
    row.storage = NATIVE if DOUBLE or plain else rows.job.storage
    row.plain = plain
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


cdef inline bint next_rows(Row row, int mask_slot) noexcept:
    """`mask_slot` is -1 if there is no mask."""
    row.first += row.count
    row.count = min(row.rows.count - row.first, row.rows.tile_rows)
    if row.count == 0:
        return False
    count_steps(row)
    row.flags = no_entries() if mask_slot < 0 else view_of(row, mask_slot, 1)
    row.kept = Entries(row.rows.scratch, sizeof(vec), sizeof(real), REAL_GAP, 0, row.steps)
    if unlikely(not row.kept.data) and row.rows.spare_output >= 0:
        row.kept = entries(row, row.rows.spare_output)
    return True


cdef inline mask lanes_at(Row row, Index i) noexcept:
    return row.spare if i >= row.full_steps else first_lanes(LANES, 0)


cdef inline char* address_at(Entries view, Index i) noexcept:
    return view.data + <ptrdiff_t>i * view.advance


cdef inline vec load_step(Row row, Entries view, Index i, Storage storage) noexcept:
    if likely(i < view.whole_steps):
        return load(address_at(view, i), view.gap, storage)
    return load_some(address_at(view, i), view.stride, view.gap, storage, lanes_at(row, i))


cdef inline void store_step(Row row, Entries view, Index i, Storage storage, vec value) noexcept:
    if likely(i < view.whole_steps):
        store(address_at(view, i), view.gap, storage, value, False)
    else:
        store_some(address_at(view, i), view.stride, view.gap, storage, lanes_at(row, i), value)


cdef inline mask mask_at(Row row, Index i) noexcept:
    cdef Entries view = row.flags
    if likely(i < view.whole_steps):
        return nonzero_bytes(address_at(view, i), view.gap)
    return some_nonzero_bytes(address_at(view, i), view.stride, view.gap, lanes_at(row, i))


cdef inline void fill_hidden(Row row, Entries out, vec fill) noexcept:
    """Write the entries that `causal` hides."""
    cdef ptrdiff_t stride = out.stride, gap = stride * REGISTER_LANES
    cdef size_t index, column, count
    cdef char* address
    for index in range(row.count):
        column = row.visible + index
        while column < row.rows.length:
            address = out.data + <ptrdiff_t>index * out.gap + <ptrdiff_t>column * stride
            count = min(row.rows.length - column, <size_t>LANES)
            store_some(address, stride, gap, row.storage, first_lanes(count, REGISTER_LANES), fill)
            column += LANES
