# The primitives of fastact/formulas/rows/access.py, on SIMD registers.
from libc.stdint cimport int64_t
from libc.string cimport memcpy

cdef extern from "loops.h":
    void replay_reduce(Replay*, double* values, bint is_sum)

ctypedef (vec, vec) Total


ctypedef struct Peak:
    vec top, scale, unit, rate
    bint any_extreme


cdef inline bint begin_pass(Row row) noexcept:
    """Whether it is to run."""
    if likely(not row.replay):
        return True
    row.replay.passes += 1
    return row.replay.passes - 1 == row.replay.round


cdef inline Index steps(Row row) noexcept:
    return row.steps if begin_pass(row) else 0


cdef inline Index writing_steps(Row row, vec fill) noexcept:
    if not begin_pass(row):
        return 0
    row.fill = fill
    if row.visible < row.rows.length:
        fill_hidden(row, fill)
    return row.steps


cdef inline vec if_present(Row row, Index i, vec value, vec fill) noexcept:
    if row.wanted.data:
        value = where(mask_at(row, i), value, fill)
    if unlikely(i >= row.full_steps):
        value = where(row.spare, value, fill)
    return value


cdef inline vec read_view(Row row, View view, Index i, vec fill) noexcept:
    if likely(i < view.plain_steps):
        return load(address_at(view, i), view.gap, NATIVE)
    if i < view.half_steps:
        return load(address_at(view, i), view.gap, row.storage)
    if i < view.masked_steps:
        return where(whole_mask(row, i), load(address_at(view, i), view.gap, NATIVE), fill)
    return if_present(row, i, load_step(row, view, i, row.storage), fill)


cdef inline vec entry(Row row, Index i, vec fill) noexcept:
    return read_view(row, row.x, i, fill)


cdef inline vec gradient(Row row, Index i) noexcept:
    return read_view(row, row.grad, i, 0.0)


cdef inline vec with_bias(Row row, Index i, vec x) noexcept:
    return x + read_view(row, row.bias, i, 0.0) if row.bias.data else x


cdef inline void put(Row row, Index i, vec value) noexcept:
    if likely(i < row.out.plain_steps):
        store(address_at(row.out, i), row.out.gap, NATIVE, value, False)
    elif i < row.out.half_steps:
        store(address_at(row.out, i), row.out.gap, row.storage, value, False)
    elif i < row.out.masked_steps:
        value = where(whole_mask(row, i), value, row.fill)
        store(address_at(row.out, i), row.out.gap, NATIVE, value, False)
    else:
        if row.wanted.data:
            value = where(mask_at(row, i), value, row.fill)
        store_step(row, row.out, i, row.storage, value)


cdef inline bint can_keep(Row row) noexcept:
    return row.plain or likely(row.kept.data != NULL)


cdef inline void keep(Row row, Index i, vec value) noexcept:
    if row.plain or likely(i < row.kept.plain_steps):
        store(address_at(row.kept, i), row.kept.gap, NATIVE, value, False)
    elif can_keep(row):
        store_step(row, row.kept, i, NATIVE, value)


cdef inline vec kept(Row row, Index i) noexcept:
    if row.plain or likely(i < row.kept.plain_steps):
        return load(address_at(row.kept, i), row.kept.gap, NATIVE)
    return load_step(row, row.kept, i, NATIVE)


cdef inline void look_ahead(Row row, Index i) noexcept:
    if not row.onward:
        return
    prefetch(address_at(row.x, i) + row.onward, row.x.gap)
    if row.out.data:
        prefetch(address_at(row.out, i), row.out.gap)
    if row.grad.data:
        prefetch(address_at(row.grad, i) + row.onward, row.grad.gap)


cdef inline vec position(Row row, Index i) noexcept:
    return positions(row.rows.first_position + i * row.width, row.width)


cdef inline mask rows_at_hand(Row row) noexcept:
    return first_lanes(row.count, REGISTER_LANES)


cdef inline vec from_rows(Row row, real* values) noexcept:
    """One value for each row at hand, in that row's lanes."""
    if row.width == 1:
        return where(rows_at_hand(row), load(<char*>values, REAL_GAP, NATIVE), 0.0)
    return two_rows(values[0], values[row.count - 1])


cdef inline vec label(Row row) noexcept:
    cdef real[LANES] values
    cdef int64_t index
    cdef char* address = row_start(row, ROW_LABELS)
    for k in range(<ptrdiff_t>row.count):
        memcpy(&index, address + k * row.rows.grids[ROW_LABELS].next, sizeof(index))
        values[k] = 0 if index == row.rows.job.ignore_index else position_of(index)
    return from_rows(row, values)


cdef inline vec factor(Row row) noexcept:
    cdef real[LANES] values
    cdef ptrdiff_t stride = row.rows.grids[ROW_FACTOR].next
    cdef vec factors = load_some(row_start(row, ROW_FACTOR), stride, stride * REGISTER_LANES,
                                 row.storage, rows_at_hand(row))
    store(<char*>values, REAL_GAP, NATIVE, factors, False)
    return from_rows(row, values)


cdef inline void put_result(Row row, vec value) noexcept:
    cdef ptrdiff_t stride = row.rows.grids[ROW_RESULT].next
    if row.rows.grids[ROW_RESULT].data:
        store_some(row_start(row, ROW_RESULT), stride, stride * REGISTER_LANES,
                   row.rows.job.result_storage, rows_at_hand(row), one_per_row(value, row.width))


cdef inline vec over_segments(Row row, vec partial, bint is_sum) noexcept:
    cdef real[LANES] values
    cdef double[LANES] wide
    if likely(not row.replay):
        return partial
    store(<char*>values, REAL_GAP, NATIVE, partial, False)
    for k in range(row.count):
        wide[k] = values[k * row.width]
    replay_reduce(row.replay, wide, is_sum)
    for k in range(row.count):
        values[k] = <real>wide[k]
    return from_rows(row, values)


cdef inline vec row_max(Row row, vec partial) noexcept:
    return over_segments(row, max_of_lanes(partial, row.width), False)


cdef inline vec row_sum(Row row, vec partial) noexcept:
    return over_segments(row, sum_of_lanes(partial, row.width), True)
