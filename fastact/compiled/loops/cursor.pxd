# Where a row algorithm's steps lie in memory, and how to load and store one.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.simd cimport *
from fastact.compiled.loops.work cimport Grid, Replay, Rows

ctypedef ptrdiff_t Index


ctypedef struct View:
    char* data
    ptrdiff_t advance, stride, gap  # bytes to the next step, lane and register
    ptrdiff_t onward
    Storage storage
    bint is_contiguous  # within a register
    bint is_present  # unlike `data`, the compiler knows that this stays the same from row to row
    bint may_repeat  # one number in all the lanes of a register, as an optional input may


ctypedef const View* Entries  # by value, the compiler leaves copies of it in the loops


ctypedef struct Cursor:
    const Rows* rows
    size_t tile_rows
    size_t first, count  # the rows at hand
    int width  # the lanes that each has
    size_t visible  # entries of the first that `causal` does not hide
    Index steps, full_steps, whole_kept  # the last needs no masks to be kept
    mask spare  # the lanes that the other steps have
    bint plain
    Storage storage
    View flags, kept  # the mask, and what a pass keeps
    Replay* replay
    bint wary, causal, hopeful, has_given_up


ctypedef Cursor* Row


cdef inline char* row_start(Row row, int slot) noexcept:
    return row.rows.grids[slot].data + <ptrdiff_t>row.first * row.rows.grids[slot].next


cdef inline View view_of(Row row, int slot, Storage storage, ptrdiff_t size, bint is_present,
                         bint may_repeat) noexcept:
    cdef Grid grid = row.rows.grids[slot]
    cdef ptrdiff_t stride = grid.next if row.width == 1 else grid.along
    if row.plain and not may_repeat:
        stride = size
    cdef ptrdiff_t gap = stride * REGISTER_LANES
    if row.width == REGISTER_LANES:
        gap = grid.next if row.count > 1 else 0  # an odd row pairs with itself
    cdef ptrdiff_t advance = grid.along if row.width == 1 else stride * row.width
    return View(row_start(row, slot), advance, stride, gap, row.rows.onward[slot], storage,
                stride == size, is_present, may_repeat)


cdef inline View numbers(Row row, int slot, Storage storage, bint is_present,
                         bint may_repeat) noexcept:
    return view_of(row, slot, storage, item_bytes(storage), is_present, may_repeat)


cdef inline Entries no_entries() noexcept:
    return NULL


cdef inline void open_cursor(Row row, const Rows* rows, size_t first, Storage storage, bint plain,
                             bint causal, size_t tile_rows, bint hopeful) noexcept:
    """From `storage` on, these are constants, which strip an algorithm of the cases they rule out.

    `causal` says that the rows may be so, and a `tile_rows` of 0 leaves that to `rows`.
    """
    row.rows = rows
    row.plain, row.causal = plain, causal and rows.causal
    row.tile_rows = tile_rows or rows.tile_rows
    row.width = LANES if row.tile_rows == 1 else REGISTER_LANES if row.tile_rows == 2 else 1
    row.storage = NATIVE if DOUBLE else storage
    row.replay = <Replay*>NULL if tile_rows else rows.replay
    # For one short row, a wrong guess costs no more than looking first.
    row.wary = tile_rows != 2 or rows.count > 1
    row.hopeful, row.has_given_up = hopeful, False
    row.first, row.count = first, 0


cdef inline void count_steps(Row row) noexcept:
    cdef const Rows* rows = row.rows
    cdef int rest, longer
    row.visible = rows.length
    if row.causal:
        later = 0 if row.width == 1 else <ptrdiff_t>row.first
        row.visible = min(max(rows.visible + later, 0), <ptrdiff_t>rows.length)
    if row.width == 1:
        row.steps = row.visible
        row.full_steps = row.steps if row.count == LANES else 0
        row.spare = first_lanes(row.count, REGISTER_LANES)
        return
    row.full_steps = row.visible // LANES if row.width == LANES else row.visible // REGISTER_LANES
    rest = row.visible - row.full_steps * row.width
    longer = row.causal and row.count > 1  # the second row sees one more
    row.steps = row.full_steps + (rest + longer != 0)
    row.spare = first_lanes(rest, REGISTER_LANES if row.width == LANES else -longer)


cdef inline bint next_rows(Row row, bint is_masked, int mask_slot) noexcept:
    if row.has_given_up:
        return False
    row.first += row.count
    row.count = min(row.rows.count - row.first, row.tile_rows)
    if row.count == 0:
        return False
    count_steps(row)
    row.flags = view_of(row, mask_slot, NATIVE, 1, is_masked, row.width == 1)
    row.kept = View(row.rows.scratch, sizeof(vec), sizeof(real), REAL_GAP, 0, NATIVE, True, False,
                    False)
    row.whole_kept = row.steps if row.kept.data else 0
    if not row.hopeful and not row.kept.data and row.rows.spare_output >= 0:
        row.kept = numbers(row, row.rows.spare_output, row.storage, False, False)
        row.whole_kept = row.full_steps if row.kept.is_contiguous else 0
    return True


cdef inline mask lanes_at(Row row, Index i) noexcept:
    return row.spare if i >= row.full_steps else first_lanes(LANES, 0)


cdef inline char* address_at(Entries view, Index i) noexcept:
    return view.data + <ptrdiff_t>i * view.advance


cdef inline bint is_whole(Row row, Entries view, Index i) noexcept:
    return likely(i < row.full_steps) and (row.plain or view.is_contiguous)


cdef inline vec load_step(Row row, Entries view, Index i, Storage storage) noexcept:
    if is_whole(row, view, i):
        return load(address_at(view, i), view.gap, storage)
    return load_some(address_at(view, i), view.stride, view.gap, storage, lanes_at(row, i))


cdef inline void store_step(Row row, Entries view, Index i, Storage storage, vec value) noexcept:
    if is_whole(row, view, i):
        store(address_at(view, i), view.gap, storage, value, False)
    else:
        store_some(address_at(view, i), view.stride, view.gap, storage, lanes_at(row, i), value)


cdef inline mask mask_at(Row row, Index i) noexcept:
    cdef Entries view = &row.flags
    if view.may_repeat and view.stride == 0:
        return first_lanes(row.count * (address_at(view, i)[0] != 0), REGISTER_LANES)
    if is_whole(row, view, i):
        return nonzero_bytes(address_at(view, i), view.gap)
    return some_nonzero_bytes(address_at(view, i), view.stride, view.gap, lanes_at(row, i))


cdef inline void fill_hidden(Row row, Entries out, vec fill) noexcept:
    """Write the entries that `causal` hides."""
    cdef ptrdiff_t stride = out.stride, gap = stride * REGISTER_LANES
    cdef size_t index, column, count
    cdef char* address
    if row.width == 1:
        for column in range(row.visible, row.rows.length):
            store_some(address_at(out, column), stride, gap, row.storage, row.spare, fill)
        return
    for index in range(row.count):
        column = row.visible + index
        while column < row.rows.length:
            address = out.data + <ptrdiff_t>index * out.gap + <ptrdiff_t>column * stride
            prefetch(address + out.onward, REAL_GAP)
            count = min(row.rows.length - column, <size_t>LANES)
            store_some(address, stride, gap, row.storage, first_lanes(count, REGISTER_LANES), fill)
            column += LANES
