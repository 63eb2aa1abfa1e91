# Copies that change the type of the numbers. The loops that do so take contiguous lines, so a grid
# goes tile by tile: packed if need be, converted, and unpacked.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport Conversions, Converter, active_isa, conversion_variants
from fastact.compiled.scheduler.copying cimport LINE, cell, copy_grid, flipped, next_line

cdef enum:
    TILE_BYTES = 4096
    SHORT_LINE = 64  # numbers, as in a step of the loops. Shorter lines are packed into one
    REPEATED_ROWS = 128  # at a time
    TRANSPOSED_ROWS = 16  # as many as a register has lanes


# What is done to each number: a swap of its bytes, a change of type, or both.
ctypedef struct Route:
    int count
    Converter[2] steps
    ptrdiff_t[3] sizes  # of a number before each step, and after the last


cdef inline void add_step(Route* route, Converter step, Storage result) noexcept:
    route.steps[route.count] = step
    route.count += 1
    route.sizes[route.count] = stored_bytes(result)


cdef inline void find_route(Route* route, Storage to, Storage source) noexcept:
    cdef const Conversions* loops = conversion_variants[active_isa]
    route.count, route.sizes[0] = 0, stored_bytes(source)
    if source != unswapped(source):
        add_step(route, loops.swaps[stored_bytes(source) // 4], source)
    if unswapped(to) != unswapped(source) or to == source:
        add_step(route, loops.casts[<int>unswapped(to)][<int>unswapped(source)], to)
    if to != unswapped(to):
        add_step(route, loops.swaps[stored_bytes(to) // 4], to)


cdef inline bint is_dense(Grid grid, ptrdiff_t size, size_t rows, size_t columns) noexcept:
    return grid.along == size and (rows == 1 or grid.next == <ptrdiff_t>columns * size)


cdef inline bint has_lines(Grid grid, ptrdiff_t size, size_t rows, size_t columns) noexcept:
    """Whether the loops can take it as it lies."""
    return is_dense(grid, size, rows, columns) or grid.along == size and columns >= SHORT_LINE


cdef inline void convert_tile(const Route* route, Grid to, Grid source, size_t rows,
                              size_t columns, char* room) noexcept:
    """`room` holds two tiles, which take turns."""
    cdef ptrdiff_t size = route.sizes[0], next_size
    cdef Grid result = Grid(room + TILE_BYTES, size, columns * size)
    cdef size_t row
    if not has_lines(source, size, rows, columns):
        copy_grid(result, source, rows, columns, size)
        source = result
    for step in range(route.count):
        next_size = route.sizes[step + 1]
        result = Grid(room + step * TILE_BYTES, next_size, columns * next_size)
        if step + 1 == route.count and has_lines(to, next_size, rows, columns):
            result = to
        if is_dense(source, size, rows, columns) and is_dense(result, next_size, rows, columns):
            route.steps[step](result.data, source.data, rows * columns)
        else:
            for row in range(rows):
                route.steps[step](cell(result, row, 0), cell(source, row, 0), columns)
        source, size = result, next_size
    if result.data != to.data:
        copy_grid(to, result, rows, columns, size)


cdef inline void convert_repeats(const Route* route, Grid to, Grid source, size_t rows,
                                 size_t columns, char* room) noexcept:
    """Each row of `source` repeats one number, which is converted once."""
    cdef ptrdiff_t size = route.sizes[route.count]
    cdef double[REPEATED_ROWS] converted
    cdef char* numbers = <char*>converted
    cdef size_t row = 0, tall
    while row < rows:
        tall = min(rows - row, <size_t>REPEATED_ROWS)
        convert_tile(route, Grid(numbers, size, 0), Grid(cell(source, row, 0), source.next, 0),
                     1, tall, room)
        copy_grid(Grid(cell(to, row, 0), to.along, to.next), Grid(numbers, 0, size),
                  tall, columns, size)
        row += tall


cdef inline bint is_better_flipped(Grid narrow, ptrdiff_t narrow_size, Grid wide,
                                   ptrdiff_t wide_size) noexcept:
    """Lines follow the narrower type, since the wider one is quicker to transpose."""
    if narrow_size in (narrow.along, narrow.next):
        return narrow.along != narrow_size
    return wide.along != wide_size and wide.next == wide_size


cdef public void convert_grid(Grid to, Storage to_storage, Grid source, Storage source_storage,
                              size_t rows, size_t columns) noexcept:
    cdef char[2 * TILE_BYTES + LINE] room
    cdef Route route
    find_route(&route, to_storage, source_storage)
    cdef ptrdiff_t source_size = route.sizes[0], to_size = route.sizes[route.count]
    if rows == 0 or columns == 0:
        return
    if source.along == 0 and columns > 1:
        convert_repeats(&route, to, source, rows, columns, next_line(room))
        return
    if rows > 1 and (columns == 1 or (is_better_flipped(source, source_size, to, to_size)
                                      if source_size <= to_size else
                                      is_better_flipped(to, to_size, source, source_size))):
        to, source, rows, columns = flipped(to), flipped(source), columns, rows
    cdef size_t capacity = TILE_BYTES // max(source_size, to_size), fewest_rows = 1
    if to.along != to_size or source.along != source_size:
        fewest_rows = min(rows, <size_t>TRANSPOSED_ROWS)
    cdef size_t width = min(columns, capacity // fewest_rows), row = 0, column
    cdef size_t height = capacity // width // fewest_rows * fewest_rows
    while row < rows:
        column = 0
        while column < columns:
            convert_tile(&route, Grid(cell(to, row, column), to.along, to.next),
                         Grid(cell(source, row, column), source.along, source.next),
                         min(height, rows - row), min(width, columns - column), next_line(room))
            column += width
        row += height
