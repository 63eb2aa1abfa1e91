# Strided copies, by which awkward layouts and other types reach the loops through small buffers.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fastact.compiled.jobs cimport Grid, Storage, stored_bytes
from fastact.compiled.loops.work cimport RowLoops, active_isa, row_variants

cdef enum:
    STAGE_BYTES = 8192  # of one operand's buffer
    LINE = 64  # bytes in a cache line

ctypedef fused Item:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef extern from "simd/shuffles.h":
    void copy_line(void* to, ptrdiff_t to_stride, void* source, ptrdiff_t source_stride,
                   size_t count)
    void transpose_square(void* to, ptrdiff_t to_stride, void* source, ptrdiff_t source_stride)

cdef extern from "jobs.h":
    void converted_copy "convert_grid"(Grid to, Storage, Grid source, Storage, size_t rows,
                                       size_t columns)


cdef inline char* cell(Grid grid, size_t row, size_t column) noexcept:
    return grid.data + <ptrdiff_t>row * grid.next + <ptrdiff_t>column * grid.along


cdef inline char* next_line(char* address) noexcept:
    return address + (-<size_t>address & (LINE - 1))


cdef inline Grid flipped(Grid grid) noexcept:
    return Grid(grid.data, grid.next, grid.along)


cdef inline void transpose(Item kind, Grid to, Grid source, size_t rows, size_t columns) noexcept:
    """`source` is contiguous along rows, `to` across them. The last squares overlap."""
    cdef size_t side = 16 // sizeof(Item), row = 0, column, r, c
    while row < rows:
        r = min(row, rows - side)
        column = 0
        while column < columns:
            c = min(column, columns - side)
            transpose_square(<Item*>cell(to, r, c), to.along,
                             <Item*>cell(source, r, c), source.next)
            column += side
        row += side


cdef inline void copy_items(Item kind, Grid to, Grid source, size_t rows, size_t columns) noexcept:
    cdef ptrdiff_t size = sizeof(Item)
    cdef size_t row
    if min(rows, columns) * size >= 16:
        if source.along == size and to.next == size:
            transpose(kind, to, source, rows, columns)
            return
        if source.next == size and to.along == size:
            transpose(kind, flipped(to), flipped(source), columns, rows)
            return
    if columns < 8 and rows > columns:
        to, source, rows, columns = flipped(to), flipped(source), columns, rows
    for row in range(rows):
        copy_line(<Item*>cell(to, row, 0), to.along,
                  <Item*>cell(source, row, 0), source.along, columns)


cdef inline bint transposed_in_registers(Grid to, Grid source, size_t rows, size_t columns,
                                         ptrdiff_t size) noexcept:
    """The row loops can do that for numbers of 4 or 8 bytes, unless there are too few."""
    cdef const RowLoops* loops = row_variants[active_isa][size == 8]
    if source.along == to.next == size:
        return loops.transpose(to.data, to.along, source.data, source.next, rows, columns)
    return source.next == to.along == size and loops.transpose(
        to.data, to.next, source.data, source.along, columns, rows)


cdef inline void copy_grid(Grid to, Grid source, size_t rows, size_t columns,
                           size_t size) noexcept:
    cdef size_t row
    if to.along == source.along == <ptrdiff_t>size and (columns >= 4 or rows == 1):
        for row in range(rows):
            memcpy(cell(to, row, 0), cell(source, row, 0), columns * size)
    elif size >= 4 and transposed_in_registers(to, source, rows, columns, size):
        return
    elif size == 4:
        copy_items(<uint32_t>0, to, source, rows, columns)
    elif size == 8:
        copy_items(<uint64_t>0, to, source, rows, columns)
    elif size == 2:
        copy_items(<uint16_t>0, to, source, rows, columns)
    else:
        copy_items(<uint8_t>0, to, source, rows, columns)


cdef inline void move_grid(Grid to, Storage to_storage, Grid source, Storage source_storage,
                           size_t rows, size_t columns) noexcept:
    """A copy, which converts if the types differ."""
    if to_storage == source_storage:
        copy_grid(to, source, rows, columns, stored_bytes(to_storage))
    else:
        converted_copy(to, to_storage, source, source_storage, rows, columns)
