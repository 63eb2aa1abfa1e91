# Walking a span, one vec at a time. Each formula is compiled for `plain` vecs of each storage type,
# which are whole, and once for all others, which it tells apart at run time.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.simd cimport *
from fastact.compiled.loops.work cimport Span


ctypedef struct Walk:
    ptrdiff_t start, stop, step  # offsets within a row


ctypedef struct Sweep:
    const Span* span
    Storage storage
    bint streaming
    char* data[MAX_OPERANDS]
    size_t row
    ptrdiff_t offset, stride, row_bytes, ahead
    Walk plain, others
    mask last_lanes


cdef inline Walk walk(ptrdiff_t begin, ptrdiff_t end, ptrdiff_t step, bint backwards) noexcept:
    return Walk(end - step, begin - step, -step) if backwards else Walk(begin, end, step)


cdef inline Sweep open_sweep(const Span* span) noexcept:
    cdef Sweep sweep
    sweep.span = span
    sweep.streaming, sweep.ahead = span.streaming, span.ahead
    sweep.storage = NATIVE if DOUBLE else span.storage
    sweep.stride = LANES * item_bytes(sweep.storage)
    sweep.row_bytes = span.columns * item_bytes(sweep.storage)
    sweep.last_lanes = first_lanes(span.columns % LANES)
    sweep.row = 0
    cdef ptrdiff_t split = 0, end = (sweep.row_bytes + sweep.stride - 1) & -sweep.stride
    if sweep.storage == NATIVE or IS_TUNED:
        split = sweep.row_bytes & -sweep.stride
    sweep.plain = walk(0, split, sweep.stride, span.backwards)
    sweep.others = walk(split, end, sweep.stride, span.backwards)
    return sweep


cdef inline void point_at_row(Sweep* sweep, int operand) noexcept:
    cdef ptrdiff_t row = sweep.row - 1
    sweep.data[operand] = sweep.span.data[operand] + row * sweep.span.next[operand]


cdef inline bint next_row(Sweep* sweep) noexcept:
    if sweep.row == sweep.span.rows:
        return False
    sweep.row += 1
    return True


cdef inline bint is_short(Sweep* sweep, Storage storage) noexcept:
    """Whether the row ends within this vec, which the scheduler allows only if that is cheap."""
    return masks_memory(storage) and sweep.offset + sweep.stride > sweep.row_bytes


cdef inline vec take(Sweep* sweep, int operand, bint plain, Storage storage) noexcept:
    cdef char* address = sweep.data[operand] + sweep.offset
    if unlikely(sweep.ahead):
        prefetch(address + sweep.ahead)
    if storage == NATIVE:
        if not plain and is_short(sweep, NATIVE):
            return load_some(address, sizeof(real), NATIVE, sweep.last_lanes)
        return load(address, NATIVE)
    if not plain and unlikely(is_short(sweep, storage)):
        return load_some(address, 2, storage, sweep.last_lanes)
    return load_in_any_order(address, storage)


cdef inline vec take_with_bias(Sweep* sweep, int operand, int bias, bint plain,
                               Storage storage) noexcept:
    cdef vec x = take(sweep, operand, plain, storage)
    return x + take(sweep, bias, plain, storage) if unlikely(sweep.data[bias] != NULL) else x


cdef inline void give(Sweep* sweep, int operand, bint plain, Storage storage, vec value) noexcept:
    cdef char* address = sweep.data[operand] + sweep.offset
    if storage == NATIVE:
        if not plain and is_short(sweep, NATIVE):
            store_some(address, sizeof(real), NATIVE, sweep.last_lanes, value)
        else:
            store(address, NATIVE, value, unlikely(sweep.streaming))
    elif not plain and unlikely(is_short(sweep, storage)):
        store_some(address, 2, storage, sweep.last_lanes, value)
    else:
        store_in_any_order(address, storage, value, sweep.streaming)
