# The primitives of fastact/formulas/rows/access.py, on SIMD registers, and the operands that have
# one value per row.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.cursor cimport *
from fastact.compiled.loops.simd cimport *
from fastact.compiled.loops.work cimport LARGEST_APART, ROW_MAX, ROW_SUM, VEC_BYTES, Replay

cdef extern from "loops.h":
    void replay_record(Replay*, const double* values, int kind)


cdef inline bint begin_pass(Row row) noexcept:
    """Whether it is to run."""
    cdef Replay* replay = row.replay
    if likely(not replay):
        return True
    replay.passes += 1
    return replay.passes - 1 == replay.round


cdef inline Index steps(Row row) noexcept:
    return row.steps if begin_pass(row) else 0


cdef inline Index first_step(Row row) noexcept:
    return min(steps(row), 1)


cdef inline Index search_steps(Row row) noexcept:
    return min(steps(row), <Index>row.count)


cdef inline Index step_near(Row row, vec wanted, Index k) noexcept:
    if row.steps <= <Index>row.count:
        return k
    cdef size_t index = index_in_lane(wanted, k * row.width) - row.rows.first_position
    return min(index >> lowest_bit(row.width), <size_t>row.steps - 1)


cdef inline Index writing_steps(Row row, Entries out, vec fill) noexcept:
    if row.has_given_up or not begin_pass(row):
        return 0
    if row.causal and row.visible < row.rows.length:
        fill_hidden(row, out, fill)
    return row.steps


cdef inline bint is_lone(Row row) noexcept:
    return False


cdef inline bint is_wary(Row row) noexcept:
    return row.wary


cdef inline void set_wary(Row row, bint wary) noexcept:
    row.wary = wary


cdef inline bint is_hopeful(Row row) noexcept:
    return row.hopeful


cdef inline bint needs_care(Row row, bint rare) noexcept:
    if row.hopeful and unlikely(rare):
        row.has_given_up, row.steps = True, 0
    return rare and not row.hopeful


cdef inline bint is_across(Row row) noexcept:
    return row.width == 1


cdef inline bint is_given(Entries operand) noexcept:
    return operand != NULL and operand.is_present


cdef inline bint is_masked(Row row) noexcept:
    return row.flags.is_present


cdef inline vec row_length(Row row) noexcept:
    return row.rows.whole_length


cdef inline vec if_present(Row row, Index i, vec value, vec fill) noexcept:
    if is_masked(row):
        return where(mask_at(row, i), value, fill)
    return where(row.spare, value, fill) if unlikely(i >= row.full_steps) else value


cdef inline vec unmasked_entry(Row row, Entries operand, Index i) noexcept:
    if operand.may_repeat and operand.stride == 0:
        return load_repeated(address_at(operand, i), operand.gap, operand.storage)
    return load_step(row, operand, i, operand.storage)


cdef inline vec entry(Row row, Entries operand, Index i, vec fill) noexcept:
    return if_present(row, i, unmasked_entry(row, operand, i), fill)


cdef inline void put(Row row, Entries out, Index i, vec value) noexcept:
    store_step(row, out, i, out.storage, value)


cdef inline bint can_keep(Row row) noexcept:
    return row.plain or likely(row.kept.data != NULL)


cdef inline void keep(Row row, Index i, vec value) noexcept:
    if row.hopeful or likely(i < row.whole_kept):
        store(address_at(&row.kept, i), row.kept.gap, NATIVE, value, False)
    elif can_keep(row):
        store_step(row, &row.kept, i, NATIVE, value)


cdef inline vec kept(Row row, Index i) noexcept:
    if row.hopeful or likely(i < row.whole_kept):
        return load(address_at(&row.kept, i), row.kept.gap, NATIVE)
    return load_step(row, &row.kept, i, NATIVE)


cdef inline void fetch(Row row, Entries operand, Index i) noexcept:
    if is_given(operand):
        prefetch(address_at(operand, i) + operand.onward, operand.gap)


cdef inline vec position(Row row, Index i) noexcept:
    return positions(row.rows.first_position + i * row.width, row.width)


cdef inline mask rows_at_hand(Row row) noexcept:
    return first_lanes(row.count, REGISTER_LANES)


cdef inline vec from_rows(Row row, real* values) noexcept:
    """One value for each row at hand, in that row's lanes."""
    if row.width == 1:
        return where(rows_at_hand(row), load(<char*>values, REAL_GAP, NATIVE), 0.0)
    return two_rows(values[0], values[row.count - 1])


cdef inline vec over_segments(Row row, vec partial, int kind) noexcept:
    """The whole row's result if an earlier round has found it, else NaN."""
    cdef real[LANES] values
    cdef double[LANES] wide
    cdef Replay* replay = row.replay
    if likely(not replay):
        return partial
    replay.reductions += 1
    if replay.reductions <= replay.known:
        memcpy(values, replay.totals + (replay.reductions - 1) * VEC_BYTES, sizeof(values))
        return from_rows(row, values)
    if replay.passes - 1 == replay.round:
        store(<char*>values, REAL_GAP, NATIVE, partial, False)
        for k in range(row.count):
            wide[k] = values[k * row.width]
        replay_record(replay, wide, kind)
    return NAN


cdef inline vec row_max(Row row, vec partial) noexcept:
    return over_segments(row, max_of_lanes(partial, row.width), ROW_MAX)


cdef inline vec row_sum(Row row, vec partial) noexcept:
    return over_segments(row, sum_of_lanes(partial, row.width), ROW_SUM)


cdef inline (vec, vec) largest_apart(Row row, vec most, vec rest) noexcept:
    set_largest_apart(&most, &rest, row.width)
    most = over_segments(row, most, LARGEST_APART)
    return most, over_segments(row, rest, ROW_SUM)


cdef inline vec read_positions(Row row, int slot) noexcept:
    cdef int64_t[LANES] labels
    cdef char* address = row_start(row, slot)
    cdef ptrdiff_t stride = row.rows.grids[slot].next
    if row.width != 1:
        return label_positions(row.rows.job, address, stride * (row.count - 1), True)
    if unlikely(stride != sizeof(int64_t) or row.count < LANES):
        for k in range(<ptrdiff_t>LANES):
            memcpy(&labels[k], address + min(k, <ptrdiff_t>row.count - 1) * stride, sizeof(int64_t))
        address = <char*>&labels[0]
    return label_positions(row.rows.job, address, REGISTER_LANES * sizeof(int64_t), False)


cdef inline vec read_per_row(Row row, int slot, Storage storage) noexcept:
    cdef char* address = row_start(row, slot)
    cdef ptrdiff_t stride = row.rows.grids[slot].next
    if row.width != 1 or stride == 0:
        return load_repeated(address, stride * (row.count - 1), storage)
    return load_some(address, stride, stride * REGISTER_LANES, storage, rows_at_hand(row))


cdef inline void write_per_row(Row row, int slot, vec value) noexcept:
    cdef ptrdiff_t stride = row.rows.grids[slot].next
    if not row.has_given_up and (likely(not row.replay) or row.replay.round < 0):
        store_some(row_start(row, slot), stride, stride * REGISTER_LANES,
                   row.rows.job.result_storage, rows_at_hand(row), one_per_row(value, row.width))
