# Asking memory for a part of an array before it is needed. The CPU's own prefetch follows only a
# few long runs in one direction, and only while something reads them.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.scheduler.axes cimport magnitude
from fastact.compiled.scheduler.copying cimport LINE

cdef enum:
    TILE_AXES = 16  # more than fit in a buffer, at two elements each
    GAPPED_ROW_BYTES = 16384  # in a longer row, the CPU's own prefetch has time to catch up

cdef extern from "copies.h":
    void fetch_line(const char* address)


cdef inline bint has_gaps(ptrdiff_t row_bytes, ptrdiff_t pitch) noexcept:
    """Whether rows that start so far apart would keep interrupting the CPU's own prefetch."""
    return 0 < row_bytes <= GAPPED_ROW_BYTES and magnitude(pitch) > row_bytes + row_bytes // 8


cdef inline ptrdiff_t across_gaps(ptrdiff_t wanted, ptrdiff_t row_bytes, ptrdiff_t pitch) noexcept:
    """The distance to the same column of a later row, past at least the `wanted` bytes of rows."""
    return pitch * ((wanted - 1) // row_bytes + 1)


ctypedef struct Repeat:
    size_t count, stride


# The bytes of a tile: a run that starts at `lowest` from its first element, and repeats of the run.
ctypedef struct Footprint:
    ptrdiff_t lowest
    size_t run_bytes
    int rank
    Repeat[TILE_AXES] repeats  # the nearest first


cdef inline void open_footprint(Footprint* footprint, size_t item_bytes) noexcept:
    footprint.lowest, footprint.run_bytes, footprint.rank = 0, item_bytes, 0


cdef inline void add_axis(Footprint* footprint, size_t length, ptrdiff_t stride) noexcept:
    cdef int place = footprint.rank
    footprint.lowest += min(stride, 0) * <ptrdiff_t>(length - 1)
    while place and footprint.repeats[place - 1].stride > <size_t>magnitude(stride):
        footprint.repeats[place] = footprint.repeats[place - 1]
        place -= 1
    footprint.repeats[place] = Repeat(length, magnitude(stride))
    footprint.rank += 1


cdef inline void join_runs(Footprint* footprint) noexcept:
    """Runs with less than a cache line between them become one."""
    cdef Repeat repeat
    cdef int apart = 0
    for repeat in footprint.repeats[:footprint.rank]:
        if repeat.count == 1 or repeat.stride < footprint.run_bytes + LINE:
            footprint.run_bytes += (repeat.count - 1) * repeat.stride
        else:
            footprint.repeats[apart] = repeat
            apart += 1
    footprint.rank = apart


cdef inline void fetch_runs(const Footprint* footprint, const char* start, int rank) noexcept:
    cdef size_t line = <size_t>start & -<size_t>LINE
    if rank == 0:
        while line < <size_t>start + footprint.run_bytes:
            fetch_line(<char*>line)
            line += LINE
        return
    for _ in range(footprint.repeats[rank - 1].count):
        fetch_runs(footprint, start, rank - 1)
        start += footprint.repeats[rank - 1].stride


cdef inline void fetch(const Footprint* footprint, const char* first_element) noexcept:
    fetch_runs(footprint, first_element + footprint.lowest, footprint.rank)
