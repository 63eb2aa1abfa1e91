# The primitives of fastact/formulas/rows/access.py, on SIMD registers, and the operands that have
# one value for each row.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.cursor cimport *
from fastact.compiled.loops.simd cimport *
from fastact.compiled.loops.work cimport Layout


cdef inline Entries no_entries() noexcept:
    return NULL


cdef inline bint is_given(Entries operand) noexcept:
    return operand != NULL and operand.is_given


cdef inline bint is_masked(Row row) noexcept:
    return row.flags.is_given


# ---- Between passes ----

cdef inline vec row_length(Row row) noexcept:
    return <double>row.block.layout.row_length


cdef inline vec in_every_lane(Row row, vec values) noexcept:
    """Lanes without a row repeat the others, so they suit the folds of a row, and are not rare."""
    return values if row.block.count == LANES else repeating(values, 0, row.block.count)


cdef inline vec entry_at(Row row, Entries operand, vec wanted) noexcept:
    cdef const Layout* layout = row.block.layout
    cdef Storage own = layout.storages[operand.slot]
    if unlikely(own != operand.storage):
        found = load_converted_at(group_start(row, operand.slot), operand.along,
                                  layout.next[operand.slot], own, row.block.count,
                                  layout.row_length, operand.storage, wanted)
    else:
        found = load_at(group_start(row, operand.slot), operand.along, layout.next[operand.slot],
                        row.block.count, layout.row_length, operand.storage, wanted)
    return in_every_lane(row, found)


cdef inline mask rows_at_hand(Row row) noexcept:
    return first_lanes(row.block.count)


cdef inline vec read_positions(Row row, int slot) noexcept:
    cdef int64_t[LANES] labels
    cdef char* address = group_start(row, slot)
    cdef ptrdiff_t stride = row.block.layout.next[slot], count = row.block.count
    if unlikely(stride != sizeof(int64_t) or count < LANES):
        for k in range(<ptrdiff_t>LANES):
            memcpy(&labels[k], address + min(k, count - 1) * stride, sizeof(int64_t))
        address = <char*>&labels[0]
    return in_every_lane(row, label_positions(row.block.layout.job, address))


cdef inline vec read_per_row(Row row, int slot, Storage storage) noexcept:
    cdef char* address = group_start(row, slot)
    cdef ptrdiff_t stride = row.block.layout.next[slot]
    cdef Storage own = row.block.layout.storages[slot]
    if unlikely(own != storage):
        return in_every_lane(row, load_converted(address, stride, own, row.block.count, storage))
    if stride == 0 or row.block.count == 1:
        return load_repeated(address, storage)
    return in_every_lane(row, load_some(address, stride, storage, rows_at_hand(row)))


cdef inline void write_per_row(Row row, int slot, vec value) noexcept:
    cdef const Layout* layout = row.block.layout
    cdef Storage own = layout.storages[slot], storage = NATIVE if DOUBLE else own
    cdef ptrdiff_t stride = layout.next[slot] if row.block.count > 1 else item_bytes(storage)
    if unlikely(own != NATIVE and own != layout.job.storage):
        store_converted(group_start(row, slot), stride, own, row.block.count, value)
    elif row.block.count == LANES and stride == <ptrdiff_t>item_bytes(storage):
        store(group_start(row, slot), storage, value, False)
    else:
        store_some(group_start(row, slot), stride, storage, rows_at_hand(row), value)


# ---- Within a step ----

cdef inline vec unless_masked(Step i, vec value, vec fill) noexcept:
    cdef char* address = address_at(&i.flags, i)
    if i.flags.repeats:
        return where(first_lanes(LANES * (address_of_repeated(&i.flags, i)[0] != 0)), value, fill)
    if i.pace.is_whole:
        return where(nonzero_bytes(address), value, fill)
    return where(some_nonzero_bytes(address, 1, i.lanes), value, fill)


cdef inline vec if_present(Step i, vec value, vec fill) noexcept:
    if is_masked(i):
        value = unless_masked(i, value, fill)
    if i.is_causal:
        value = where(positions_from(i, LANES) < i.horizon, value, fill)
    return value if i.pace.is_whole else where(i.lanes, value, fill)


cdef inline vec unmasked_entry(Entries operand, Step i) noexcept:
    cdef char* address = address_at(operand, i)
    if operand.repeats:
        return load_repeated(address_of_repeated(operand, i), operand.storage)
    if operand.is_fetched:
        prefetch(address + operand.onward)
    if i.pace.is_whole:
        return load(address, operand.storage)
    return load_some(address, operand.size, operand.storage, i.lanes)


cdef inline vec entry(Entries operand, Step i, vec fill) noexcept:
    return if_present(i, unmasked_entry(operand, i), fill)


cdef inline vec position(Step i) noexcept:
    return positions_from(i, i.first_position)


cdef inline void put(Entries out, Step i, vec value) noexcept:
    cdef char* address = address_at(out, i)
    prefetch(address + out.onward)
    if i.pace.is_whole:
        store(address, out.storage, value, False)
    else:
        store_some(address, out.size, out.storage, i.lanes, value)


cdef inline void fetch_for_later(Entries out, Step i) noexcept:
    """The pass that computes most leaves memory idle, and the last would wait for it."""
    if not i.case.across and is_given(out):
        prefetch(address_at(out, i))


cdef inline bint is_carrying(Step i) noexcept:
    return seldom(i.pace.lane + LANES & 3 * LANES == 0)


cdef inline bint is_overlapped(Step i) noexcept:
    return i.case.overlaps


cdef inline bint is_kept(Step i, int which) noexcept:
    return i.is_kept[which]


cdef inline void keep(Step i, int which, vec value) noexcept:
    if is_kept(i, which):
        store(kept_at(i, which), NATIVE, value, False)


cdef inline vec kept(Step i, int which) noexcept:
    return load(kept_at(i, which), NATIVE)
