# The primitives of fastact/formulas/rows/access.py, on SIMD registers.
from libc.stdint cimport int64_t
from libc.string cimport memcpy

cdef extern from "loops.h":
    void replay_reduce(Replay*, double* values, bint is_sum)

ctypedef (vec, vec, vec) Total


cdef inline bint begin_pass(Row row) noexcept:
    """Whether it is to run."""
    if likely(not row.replay):
        return True
    row.replay.passes += 1
    return row.replay.passes - 1 == row.replay.round


cdef inline Index steps(Row row) noexcept:
    return row.steps if begin_pass(row) else 0


cdef inline Index writing_steps(Row row, vec fill) noexcept:
    cdef size_t hidden = row.visible
    if not begin_pass(row):
        return 0
    row.fill = fill
    while hidden < row.rows.length:
        store_lanes(row.out.data + <ptrdiff_t>hidden * row.out.stride, row.out.stride,
                    min(row.rows.length - hidden, <size_t>LANES), row.storage, fill)
        hidden += LANES
    return row.steps


cdef inline vec if_present(Row row, Index i, vec value, vec fill) noexcept:
    if row.mask.data:
        value = where(mask_at(row, i), value, fill)
    if unlikely(i >= row.full_steps):
        value = where(first_lanes(row.spare), value, fill)
    return value


cdef inline vec read_view(Row row, View view, Index i, vec fill) noexcept:
    cdef char* address = address_at(view, i)
    if likely(i < view.plain_steps):
        return load(address, NATIVE)
    return if_present(row, i, load_lanes(address, view.stride, lanes_at(row, i), row.storage), fill)


cdef inline vec entry(Row row, Index i, vec fill) noexcept:
    return read_view(row, row.x, i, fill)


cdef inline vec gradient(Row row, Index i) noexcept:
    return read_view(row, row.grad, i, 0.0)


cdef inline vec with_bias(Row row, Index i, vec x) noexcept:
    return x + read_view(row, row.bias, i, 0.0) if row.bias.data else x


cdef inline void put(Row row, Index i, vec value) noexcept:
    cdef char* address = address_at(row.out, i)
    if likely(i < row.out.plain_steps):
        store(address, NATIVE, value, False)
        return
    if row.mask.data:
        value = where(mask_at(row, i), value, row.fill)
    store_lanes(address, row.out.stride, lanes_at(row, i), row.storage, value)


cdef inline bint can_keep(Row row) noexcept:
    return likely(row.kept.data != NULL)


cdef inline void keep(Row row, Index i, vec value) noexcept:
    if likely(i < row.kept.plain_steps):
        store(address_at(row.kept, i), NATIVE, value, False)
    elif can_keep(row):
        store_lanes(address_at(row.kept, i), row.kept.stride, lanes_at(row, i), NATIVE, value)


cdef inline vec kept(Row row, Index i) noexcept:
    if likely(i < row.kept.plain_steps):
        return load(address_at(row.kept, i), NATIVE)
    return load_lanes(address_at(row.kept, i), row.kept.stride, lanes_at(row, i), NATIVE)


cdef inline void look_ahead(Row row, Index i) noexcept:
    prefetch(address_at(row.x, i) + row.onward)
    if row.out.data:
        prefetch(address_at(row.out, i))
    if row.grad.data:
        prefetch(address_at(row.grad, i) + row.onward)


cdef inline int rows_at_hand(Row row) noexcept:
    return lanes_at(row, 0) if row.across else 1


cdef inline vec per_row(Row row, vec lanes) noexcept:
    """Along a row, spread the first lane over the others."""
    cdef real[LANES] values
    if row.across:
        return where(first_lanes(row.spare), lanes, 0.0)
    store(<char*>values, NATIVE, lanes, False)
    return <double>values[0]


cdef inline vec position(Row row, Index i) noexcept:
    if row.across:
        return positions(row.rows.first_position + i, 0)
    return positions(row.rows.first_position + i * LANES, 1)


cdef inline vec label(Row row) noexcept:
    cdef real[LANES] values
    cdef int64_t index
    cdef char* address = row_start(row, ROW_LABELS)
    for lane in range(rows_at_hand(row)):
        memcpy(&index, address + lane * row.rows.grids[ROW_LABELS].next, sizeof(index))
        values[lane] = 0 if index == row.rows.job.ignore_index else position_of(index)
    if not row.across:
        return <double>values[0]
    return per_row(row, load(<char*>values, NATIVE))


cdef inline vec factor(Row row) noexcept:
    return per_row(row, load_lanes(row_start(row, ROW_FACTOR), per_row_stride(row, ROW_FACTOR, row.storage),
                                   rows_at_hand(row), row.storage))


cdef inline ptrdiff_t per_row_stride(Row row, int operand, Storage storage) noexcept:
    return row.rows.grids[operand].next if row.across else <ptrdiff_t>item_bytes(storage)


cdef inline void put_result(Row row, vec value) noexcept:
    cdef Storage storage = row.rows.job.result_storage
    if row.rows.grids[ROW_RESULT].data:
        store_lanes(row_start(row, ROW_RESULT), per_row_stride(row, ROW_RESULT, storage),
                    rows_at_hand(row), storage, value)


cdef inline vec over_segments(Row row, vec partial, bint is_sum) noexcept:
    cdef real[LANES] lanes
    cdef double[LANES] values
    cdef int lane
    if likely(not row.replay):
        return partial
    store(<char*>lanes, NATIVE, partial, False)
    for lane in range(LANES):
        values[lane] = lanes[lane]
    replay_reduce(row.replay, values, is_sum)
    if not row.across:
        return values[0]
    for lane in range(LANES):
        lanes[lane] = <real>values[lane]
    return per_row(row, load(<char*>lanes, NATIVE))


cdef inline vec row_max(Row row, vec partial) noexcept:
    return over_segments(row, partial if row.across else max_of_lanes(partial), False)


cdef inline vec row_sum(Row row, vec partial) noexcept:
    return over_segments(row, partial if row.across else sum_of_lanes(partial), True)
