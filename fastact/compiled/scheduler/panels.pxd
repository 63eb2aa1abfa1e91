# Running an elementwise loop on a panel: rows that are contiguous, and of the loop's own type.
from libc.stddef cimport ptrdiff_t
from libc.string cimport memset

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport Axes
from fastact.compiled.scheduler.copying cimport LINE, copy_grid, next_line

cdef enum:
    LONG_ROW = 1024  # elements, from which it pays to mind the addresses
    PAGE = 4096
    STORES_IN_FLIGHT = 768  # bytes
    END_BYTES = 256  # of each operand's buffer for the ends of rows: whole vecs


ctypedef struct Plan:
    const Kernel* kernel
    SpanLoop loop
    size_t lanes, size
    Storage storage
    const double* parameters
    bint masks_ends, streaming, may_reverse
    ptrdiff_t ahead  # as in a `Span`
    char* data[MAX_OPERANDS]
    Storage storages[MAX_OPERANDS]
    Axes axes


cdef inline bint is_better_backwards(Pointers data, int output) noexcept:
    """A load waits for a pending store whose address ends in the same bits. malloc often puts an
    output just past an input, modulo a page, and going forwards is then up to three times slower.
    """
    cdef size_t lead, votes = 0
    for k in range(output):
        lead = <size_t>(data[output] - data[k]) % PAGE if data[k] else 0
        if lead > PAGE - STORES_IN_FLIGHT:
            return False
        votes += 0 < lead < STORES_IN_FLIGHT
    return votes != 0


cdef inline void run_span(const Plan* plan, Pointers data, const ptrdiff_t* next_row, size_t rows,
                          size_t columns, bint streaming) noexcept:
    cdef bint backwards = (columns >= LONG_ROW and plan.may_reverse and not streaming
                           and is_better_backwards(data, plan.kernel.first_output))
    cdef Span span = Span(data, next_row, rows, columns, plan.storage, streaming, backwards,
                          plan.ahead, plan.parameters)
    plan.loop(&span)


cdef inline void run_ends(const Plan* plan, Pointers data, const ptrdiff_t* next_row, size_t rows,
                          size_t columns) noexcept:
    """Rows that are shorter than a vec are packed, for a loop that takes only whole ones."""
    cdef char[MAX_OPERANDS * END_BYTES + LINE] room
    cdef char* packed[MAX_OPERANDS]
    cdef Grid[MAX_OPERANDS] parts
    cdef size_t size = plan.size, height = END_BYTES // (columns * size), row = 0, tall, padded
    while row < rows:
        tall = min(height, rows - row)
        padded = (tall * columns + plan.lanes - 1) & -plan.lanes
        for k in range(plan.kernel.operand_count):
            packed[k] = next_line(room) + k * END_BYTES if data[k] else NULL
            if not data[k]:
                continue
            parts[k] = Grid(data[k] + <ptrdiff_t>row * next_row[k], size, next_row[k])
            if k < plan.kernel.first_output:
                memset(packed[k], 0, padded * size)  # stray numbers might be slow ones
                copy_grid(Grid(packed[k], size, columns * size), parts[k], tall, columns, size)
        run_span(plan, packed, next_row, 1, padded, False)
        for k in range(plan.kernel.first_output, plan.kernel.operand_count):
            copy_grid(parts[k], Grid(packed[k], size, columns * size), tall, columns, size)
        row += tall


cdef inline bint outputs_start_lines(const Plan* plan, Pointers data,
                                     const ptrdiff_t* next_row) noexcept:
    for k in range(plan.kernel.first_output, plan.kernel.operand_count):
        if (<size_t>data[k] | next_row[k]) % LINE:
            return False
    return True


cdef inline void skip(const Plan* plan, char** data, size_t columns) noexcept:
    for k in range(plan.kernel.operand_count):
        data[k] += columns * plan.size if data[k] else 0


cdef inline void run_columns(const Plan* plan, char** data, const ptrdiff_t* next_row, size_t rows,
                             size_t columns) noexcept:
    """Moves the pointers past these columns."""
    cdef size_t body = columns if plan.masks_ends else columns & -plan.lanes
    if body:
        run_span(plan, data, next_row, rows, body,
                 plan.streaming and outputs_start_lines(plan, data, next_row))
        skip(plan, data, body)
    if body < columns:
        run_ends(plan, data, next_row, rows, columns - body)
        skip(plan, data, columns - body)


cdef inline void run_panel(const Plan* plan, char** data, const ptrdiff_t* next_row, size_t rows,
                           size_t columns) noexcept:
    """Moves the pointers."""
    cdef size_t head = 0
    cdef int output = plan.kernel.first_output
    # A store that straddles two cache lines costs double.
    if columns >= LONG_ROW and (rows == 1 or next_row[output] % LINE == 0):
        head = -<size_t>data[output] % LINE // plan.size
        run_columns(plan, data, next_row, rows, head)
    run_columns(plan, data, next_row, rows, columns - head)
