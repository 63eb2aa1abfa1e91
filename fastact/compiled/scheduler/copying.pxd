# Strided copies, by which awkward layouts and other types reach the loops through small buffers.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport Grid, Storage, stored_bytes
from fastact.compiled.loops.work cimport active_isa

cdef enum:
    STAGE_BYTES = 8192  # of one operand's buffer
    LINE = 64  # bytes in a cache line

cdef extern from "copies.h":
    ctypedef void (*GridCopier)(const Grid* to, const Grid* source, size_t rows,
                                size_t columns) noexcept

    ctypedef struct Copies:
        GridCopier* by_size

    const Copies** copy_variants

cdef extern from "jobs.h":
    void converted_copy "convert_grid"(Grid to, Storage, Grid source, Storage, size_t rows,
                                       size_t columns)


cdef inline char* cell(Grid grid, size_t row, size_t column) noexcept:
    return grid.data + <ptrdiff_t>row * grid.next + <ptrdiff_t>column * grid.along


cdef inline char* next_line(char* address) noexcept:
    return address + (-<size_t>address & (LINE - 1))


cdef inline Grid flipped(Grid grid) noexcept:
    return Grid(grid.data, grid.next, grid.along)


cdef inline void copy_grid(Grid to, Grid source, size_t rows, size_t columns,
                           size_t size) noexcept:
    copy_variants[active_isa].by_size[min(size // 2, 3)](&to, &source, rows, columns)


cdef inline void move_grid(Grid to, Storage to_storage, Grid source, Storage source_storage,
                           size_t rows, size_t columns) noexcept:
    """A copy, which converts if the types differ."""
    if to_storage == source_storage:
        copy_grid(to, source, rows, columns, stored_bytes(to_storage))
    else:
        converted_copy(to, to_storage, source, source_storage, rows, columns)
