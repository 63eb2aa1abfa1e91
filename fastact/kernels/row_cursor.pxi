# Where a row algorithm's steps lie in memory, and how to load and store one.
from libc.stddef cimport ptrdiff_t

cdef extern from "loops.h":
    void copy_grid(Grid to, Grid source, size_t rows, size_t columns, size_t size)

ctypedef size_t Index
ctypedef char[128] Buffer  # for a vec


ctypedef struct View:
    char* data
    ptrdiff_t advance  # bytes from step to step
    ptrdiff_t stride  # bytes from lane to lane
    Index plain_steps  # so many steps are whole vecs of contiguous `real`s, with no mask


ctypedef struct Cursor:
    const Rows* rows
    size_t first  # the index of the row, or of the first lane's row
    size_t following  # and of the next one
    size_t visible  # entries that `causal` does not hide
    Index steps, full_steps
    int spare  # how many lanes the other steps use
    bint across
    Storage storage
    Replay* replay
    View x, grad, bias, mask, out, kept
    ptrdiff_t onward  # bytes to the same place in the next row or rows
    char* scratch
    vec fill


ctypedef Cursor* Row


cdef inline char* row_start(Row row, int operand) noexcept:
    return row.rows.grids[operand].data + <ptrdiff_t>row.first * row.rows.grids[operand].next


cdef inline View view_of(Row row, int operand) noexcept:
    cdef Grid grid = row.rows.grids[operand]
    cdef ptrdiff_t stride = grid.next if row.across else grid.along
    cdef bint plain = (row.storage == NATIVE and stride == sizeof(real)
                       and not row.rows.grids[ROW_MASK].data)
    return View(row_start(row, operand), grid.along if row.across else grid.along * LANES, stride,
                row.full_steps if plain else 0)


cdef inline void open_cursor(Row row, const Rows* rows, char* room) noexcept:
    """`room` has KEEP_BYTES and a cache line to spare."""
    row.rows = rows
    row.scratch = room + (-<size_t>room & 63)
    row.across = rows.across
    row.storage = NATIVE if DOUBLE else rows.job.storage
    row.replay = rows.replay
    row.onward = rows.grids[ROW_X].next * (LANES if rows.across else 1)
    row.following = 0


cdef inline bint next_row(Row row) noexcept:
    cdef const Rows* rows = row.rows
    row.first = row.following
    if row.first >= rows.count:
        return False
    if row.across:
        row.following += LANES
        row.spare = min(rows.count - row.first, <size_t>LANES)
        row.visible = row.steps = rows.length
        row.full_steps = row.steps if row.spare == LANES else 0
    else:
        row.following += 1
        row.visible = min(max(rows.visible + <ptrdiff_t>row.first * rows.job.causal, 0),
                          <ptrdiff_t>rows.length)
        row.full_steps = row.visible // LANES
        row.spare = row.visible % LANES
        row.steps = row.full_steps + (row.spare != 0)
    row.x = view_of(row, ROW_X)
    row.grad = view_of(row, ROW_GRAD)
    row.bias = view_of(row, ROW_BIAS)
    row.mask = view_of(row, ROW_MASK)
    row.out = view_of(row, ROW_OUT)

    row.kept = row.out
    if not row.replay and row.steps * sizeof(vec) <= KEEP_BYTES:
        row.kept = View(row.scratch, sizeof(vec), sizeof(real), row.steps)
    elif row.storage != NATIVE or row.out.data == row.grad.data:
        row.kept = View(NULL, 0, 0, 0)
    return True


cdef inline int lanes_at(Row row, Index i) noexcept:
    return LANES if i < row.full_steps else row.spare


cdef inline char* address_at(View view, Index i) noexcept:
    return view.data + <ptrdiff_t>i * view.advance


cdef inline char* gathered(char* buffer, char* address, ptrdiff_t stride, int count,
                          ptrdiff_t size) noexcept:
    """Where a whole vec of these items can be loaded from. Those from `count` on are undefined."""
    if likely(count == LANES and stride == size):
        return address
    if stride == size and size * LANES <= 64:
        load_bytes(buffer, address, count * size)
    else:
        copy_grid(Grid(buffer, size, 0), Grid(address, stride, 0), 1, count, size)
    return buffer


cdef inline vec load_lanes(char* address, ptrdiff_t stride, int count, Storage storage) noexcept:
    cdef Buffer buffer
    if MASKED_MEMORY and storage == NATIVE and stride == sizeof(real):
        return load(address, NATIVE) if count == LANES else load_first(address, count)
    return load(gathered(buffer, address, stride, count, item_bytes(storage)), storage)


cdef inline void store_lanes(char* address, ptrdiff_t stride, int count, Storage storage,
                             vec value) noexcept:
    cdef Buffer buffer
    cdef ptrdiff_t size = item_bytes(storage)
    if count == LANES and stride == size:
        store(address, storage, value, False)
    elif MASKED_MEMORY and storage == NATIVE and stride == size:
        store_first(address, count, value)
    else:
        store(buffer, storage, value, False)
        if stride == size and size * LANES <= 64:
            store_bytes(address, buffer, count * size)
        else:
            copy_grid(Grid(address, stride, 0), Grid(&buffer[0], size, 0), 1, count, size)


cdef inline mask mask_at(Row row, Index i) noexcept:
    cdef Buffer buffer
    return nonzero_bytes(
        gathered(buffer, address_at(row.mask, i), row.mask.stride, lanes_at(row, i), 1))
