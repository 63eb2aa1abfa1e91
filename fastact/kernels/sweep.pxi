# Walking a span, one vec at a time. Storage type, bias and streaming are decided at run time:
# scalar branches are nearly free beside the vector work, and each formula is compiled only once.
from libc.stddef cimport ptrdiff_t

cdef enum:
    PREFETCH_BYTES = 2048  # the hardware's own prefetch stops at each page


ctypedef struct Sweep:
    Span span  # a copy, which no store can alias
    char* data[ELEMENTWISE_OPERANDS]
    size_t row, offset, stride, row_bytes
    size_t plain_bytes  # of each row, in whole vecs of `real`s


cdef inline void point_at_row(Sweep* sweep, int operand) noexcept:
    sweep.data[operand] = sweep.span.data[operand] + <ptrdiff_t>sweep.row * sweep.span.next[operand]


cdef inline void go_to_row(Sweep* sweep) noexcept:
    # A loop here would keep the pointers out of registers.
    point_at_row(sweep, INPUT_0)
    point_at_row(sweep, INPUT_1)
    point_at_row(sweep, INPUT_2)
    point_at_row(sweep, BIAS)
    point_at_row(sweep, OUTPUT_0)
    point_at_row(sweep, OUTPUT_1)


cdef inline Sweep open_sweep(const Span* span) noexcept:
    cdef Sweep sweep
    sweep.span = span[0]
    sweep.row = 0
    go_to_row(&sweep)
    sweep.span.storage = NATIVE if DOUBLE else span.storage
    sweep.stride = LANES * item_bytes(sweep.span.storage)
    sweep.row_bytes = span.columns * item_bytes(sweep.span.storage)
    sweep.plain_bytes = sweep.row_bytes & -sweep.stride if sweep.span.storage == NATIVE else 0
    sweep.offset = 0
    return sweep


cdef inline bint move_on(Sweep* sweep) noexcept:
    """Whether there is more."""
    cdef Span* span = &sweep.span
    sweep.offset += sweep.stride
    if likely(sweep.offset < sweep.row_bytes):
        return True
    sweep.offset = 0
    sweep.row += 1
    if sweep.row == span.rows:
        if span.streaming:
            end_streaming()
        return False
    go_to_row(sweep)
    return True


cdef inline bint is_short(Sweep* sweep, Storage storage) noexcept:
    """Whether the row ends within this vec, which the scheduler allows only if that is cheap."""
    return masks_memory(storage) and unlikely(sweep.offset + sweep.stride > sweep.row_bytes)


cdef inline mask last_lanes(Sweep* sweep) noexcept:
    return first_lanes(sweep.span.columns % LANES, REGISTER_LANES)


cdef inline vec take(Sweep* sweep, int operand) noexcept:
    cdef char* address = sweep.data[operand] + sweep.offset
    cdef Storage storage = sweep.span.storage
    if unlikely(sweep.span.streaming):
        prefetch(address + PREFETCH_BYTES, REAL_GAP)
    if likely(sweep.offset < sweep.plain_bytes):
        return load(address, REAL_GAP, NATIVE)
    if masks_memory(NATIVE) and storage == NATIVE:
        return load_some(address, sizeof(real), REAL_GAP, NATIVE, last_lanes(sweep))
    if storage != NATIVE and is_short(sweep, storage):
        return load_some(address, 2, HALF_GAP, storage, last_lanes(sweep))
    return load_in_any_order(address, storage)


cdef inline vec take_with_bias(Sweep* sweep, int operand) noexcept:
    cdef vec x = take(sweep, operand)
    return x + take(sweep, BIAS) if unlikely(sweep.data[BIAS] != NULL) else x


cdef inline void give(Sweep* sweep, int operand, vec value) noexcept:
    cdef char* address = sweep.data[operand] + sweep.offset
    cdef Storage storage = sweep.span.storage
    if likely(sweep.offset < sweep.plain_bytes):
        store(address, REAL_GAP, NATIVE, value, sweep.span.streaming)
    elif masks_memory(NATIVE) and storage == NATIVE:
        store_some(address, sizeof(real), REAL_GAP, NATIVE, last_lanes(sweep), value)
    elif storage != NATIVE and is_short(sweep, storage):
        store_some(address, 2, HALF_GAP, storage, last_lanes(sweep), value)
    else:
        store_in_any_order(address, storage, value, sweep.span.streaming)
