"""Running a call on segments whose floats have one type, and one contiguous order."""

cimport numpy as cnp
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport INT32_MAX, int64_t, uint32_t
from libc.string cimport memcpy

from fastact.compiled.binding.arrays cimport *
from fastact.compiled.binding.backend cimport library
from fastact.compiled.binding.draft cimport *
from fastact.compiled.binding.partition cimport *
from fastact.compiled.binding.results cimport empty, recycled
from fastact.compiled.binding.scalars cimport read_axes, read_integer
from fastact.compiled.binding.signature cimport *
from fastact.compiled.jobs cimport *

cnp.import_array()

cdef extern from *:
    void prefetch "__builtin_prefetch"(const void*)

cdef enum:
    # Beyond the second-level cache, an entry's place is worth fetching this many entries ahead.
    LARGE_BYTES = 1 << 21
    AHEAD = 48


cdef object run_segmented(Signature signature, Arguments arguments, int storage):
    cdef cnp.ndarray x = <cnp.ndarray>arguments[signature.at.x], offsets, places = None
    ids, given = <object>arguments[signature.at.ids], <object>arguments[signature.at.offsets]
    cdef cnp.ndarray plain
    cdef AxisSet axes
    cdef int64_t count, runs
    if (not read_axes(<object>arguments[signature.at.axis], x.ndim, False, &axes)
            or not read_count(signature, arguments, &count) or cnp.PyArray_SIZE(x) == 0
            or (ids is None) == (given is None)
            or (plain := plain_integers(given if ids is None else ids)) is None):
        return None
    cdef ptrdiff_t length = x.shape[lowest_bit(axes)]
    if ids is None:
        offsets = checked_offsets(plain, length, &count)
    elif plain.shape[0] != length:
        return None
    elif (offsets := offsets_of_runs(plain, &runs)) is not None:
        offsets = numbered(plain, offsets, runs, &count)
    elif length < INT32_MAX:
        places = integers(cnp.NPY_UINT32, length, x)
        offsets = counting_sort(plain, cnp.PyArray_ISUNSIGNED(<cnp.ndarray>ids),
                                <uint32_t*>places.data, &count)
    if offsets is None:
        return None
    return run(signature, arguments, storage, lowest_bit(axes), offsets, count, places)


cdef inline bint read_count(Signature signature, Arguments arguments, int64_t* count) noexcept:
    count[0] = AS_LABELS if signature.at.num_segments == ABSENT else UP_TO_LARGEST
    if count[0] == AS_LABELS or <object>arguments[signature.at.num_segments] is None:
        return True
    value = <object>arguments[signature.at.num_segments]
    return read_integer(value, count) and 0 <= count[0] < INT32_MAX


cdef object run(Signature signature, Arguments arguments, int storage, int axis,
                cnp.ndarray offsets, int64_t count, cnp.ndarray places):
    """`places` is None unless the entries have to be sorted by segment."""
    cdef cnp.ndarray x = <cnp.ndarray>arguments[signature.at.x], array, sorted_x = None
    cdef const OperandRule* output = &signature.operands[signature.input_count]
    cdef const OperandRule* rule
    cdef ptrdiff_t[MAX_DIMS] by_segment
    memcpy(by_segment, x.shape, x.ndim * sizeof(ptrdiff_t))
    by_segment[axis] = count
    cdef const ptrdiff_t* shape = &by_segment[0] if output.is_per_row else shape_of(x)

    out = <object>arguments[signature.at.out]
    cdef bint is_fortran = places is None and not cnp.PyArray_IS_C_CONTIGUOUS(x)
    cdef bint gives_fortran = is_fortran and not output.is_per_row
    if out is None and gives_fortran:
        out = recycled(x.descr, x.ndim, shape, x, True)
    elif out is None:
        out = empty(x.descr, x.ndim, shape, x)
    elif not (storage_of(out) == storage and can_receive(out, x.ndim, shape)
              and is_contiguous(out, gives_fortran) and lie_apart(offsets, <cnp.ndarray>out)):
        return None

    cdef Draft draft
    begin(&draft, signature.kernel, x, storage)
    draft.job.row_axes = axis_bit(axis)
    for index in range(<int>MAX_PARAMETERS):
        draft.job.parameters[index] = 1.0
    copies = []
    for index in range(signature.at.x + 1):  # x, and the gradient before it
        rule, array = &signature.operands[index], <cnp.ndarray>arguments[index]
        if storage_of(array) != storage or not has_shape(
                array, x.ndim, &by_segment[0] if rule.is_per_row else shape_of(x)):
            return None
        is_in_place = array is out and rule.is_per_row == output.is_per_row
        if not is_in_place and not lie_apart(array, <cnp.ndarray>out):
            return None
        if not rule.is_per_row and not is_contiguous(array, is_fortran):
            return None
        if not rule.is_per_row and places is not None:
            sorted_x = empty(x.descr, x.ndim, shape_of(x), x)
            reorder(sorted_x, array, places, axis, True)
            array = sorted_x
            copies.append(array)
        add_array(&draft, rule.slot, array)

    cdef bint is_reordered = places is not None and not output.is_per_row
    add_array(&draft, output.slot, sorted_x if is_reordered else <cnp.ndarray>out)
    run_draft_by_segment(&draft, <Offset*>offsets.data, count, &library)
    if is_reordered:
        reorder(sorted_x, <cnp.ndarray>out, places, axis, False)
    return out


cdef inline bint is_contiguous(object array, bint as_in_fortran) noexcept:
    if as_in_fortran:
        return cnp.PyArray_IS_F_CONTIGUOUS(<cnp.ndarray>array)
    return cnp.PyArray_IS_C_CONTIGUOUS(<cnp.ndarray>array)


cdef inline void add_array(Draft* draft, int slot, cnp.ndarray array) noexcept:
    put_operand(draft, slot, array)
    for axis in range(array.ndim):
        draft.strides[slot][axis] = array.strides[axis] if array.shape[axis] > 1 else 0


cdef inline bint lie_apart(cnp.ndarray array, cnp.ndarray contiguous) noexcept:
    cdef char* start = array.data
    cdef char* end = start + cnp.PyArray_ITEMSIZE(array)
    for axis in range(array.ndim):
        reach = (array.shape[axis] - 1) * array.strides[axis]
        start, end = start + min(reach, 0), end + max(reach, 0)
    return end <= contiguous.data or contiguous.data + cnp.PyArray_NBYTES(contiguous) <= start


cdef inline void move(char* by_segment, char* by_entry, const uint32_t* places, size_t length,
                      size_t size, bint sorts) noexcept:
    cdef size_t index, fetching = 0
    if length * size >= LARGE_BYTES and length > AHEAD:
        fetching = length - AHEAD
    for index in range(fetching):
        prefetch(by_segment + places[index + AHEAD] * size)
        move_one(by_segment + places[index] * size, by_entry + index * size, size, sorts)
    for index in range(fetching, length):
        move_one(by_segment + places[index] * size, by_entry + index * size, size, sorts)


cdef inline void move_one(char* by_segment, char* by_entry, size_t size, bint sorts) noexcept:
    memcpy(by_segment if sorts else by_entry, by_entry if sorts else by_segment, size)


cdef void reorder(cnp.ndarray by_segment, cnp.ndarray by_entry, cnp.ndarray places, int axis,
                  bint sorts) noexcept:
    """Copies the second to the first if it `sorts`, and otherwise back. Both are in C order."""
    cdef size_t length = places.shape[0], size = cnp.PyArray_ITEMSIZE(by_entry), start = 0
    cdef const uint32_t* each = <uint32_t*>places.data
    for inner in range(axis + 1, by_entry.ndim):
        size *= by_entry.shape[inner]
    while start < <size_t>cnp.PyArray_NBYTES(by_entry):
        # A constant size makes each copy a few instructions.
        if size == 4:
            move(by_segment.data + start, by_entry.data + start, each, length, 4, sorts)
        elif size == 8:
            move(by_segment.data + start, by_entry.data + start, each, length, 8, sorts)
        elif size == 16:
            move(by_segment.data + start, by_entry.data + start, each, length, 16, sorts)
        elif size == 32:
            move(by_segment.data + start, by_entry.data + start, each, length, 32, sorts)
        else:
            move(by_segment.data + start, by_entry.data + start, each, length, size, sorts)
        start += length * size
