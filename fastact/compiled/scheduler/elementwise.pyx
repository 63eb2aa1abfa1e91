# Elementwise jobs. The loops take rows of contiguous data of one type. Everything else is packed or
# converted into buffers for them, so that every element meets the same instructions.
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.copying cimport *

cdef enum:
    ROOM_BYTES = 3 * STAGE_BYTES  # for all buffers. A thread may have only 64 KiB of stack
    BLOCK = 1024  # elements that stay on one thread
    PAGE = 4096
    STORES_IN_FLIGHT = 768  # bytes
    HOT_ELEMENTS = 16384  # still in cache when the ends of their rows are done


ctypedef struct Plan:
    const Kernel* kernel
    SpanLoop loop
    size_t lanes, size
    Storage storage
    const double* parameters
    bint direct  # every operand is contiguous along a row, and has that type
    bint masks_ends, streaming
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


cdef inline void run_span(const Plan* plan, Pointers data, size_t rows, size_t columns,
                          bint streaming) noexcept:
    cdef bint backwards = (columns >= BLOCK and not streaming
                           and is_better_backwards(data, plan.kernel.first_output))
    cdef Span span = Span(data, &plan.axes.axis[1].strides[0], rows, columns, plan.storage,
                          streaming, backwards, plan.parameters)
    plan.loop(&span)


cdef void run_staged(const Plan* plan, char** data, size_t rows, size_t columns) noexcept:
    cdef char[ROOM_BYTES + LINE] room
    cdef char* buffer
    cdef int outputs = plan.kernel.first_output, operands = plan.kernel.operand_count, present = 0
    for k in range(operands):
        present += data[k] != NULL
    cdef size_t buffer_bytes = min(<size_t>STAGE_BYTES, <size_t>(ROOM_BYTES // present & -1024))
    cdef char* staged[MAX_OPERANDS]
    cdef Grid[MAX_OPERANDS] parts
    cdef Grid grid
    cdef ptrdiff_t size = plan.size
    cdef size_t capacity = buffer_bytes // size, width = min(columns, capacity), height = 1
    cdef size_t row = 0, column, tall, wide, count, padded
    cdef bint repeats
    if rows > 1:
        # A block of whole vecs lets the operands that are contiguous skip the buffers.
        height = capacity // width
        count = plan.lanes // min(width & -width, plan.lanes)
        height -= height % count if height > count else 0
    while row < rows:
        tall = min(height, rows - row)
        column = 0
        while column < columns:
            wide = min(width, columns - column)
            count = tall * wide
            padded = (count + plan.lanes - 1) & -plan.lanes
            buffer = next_line(room)
            for k in range(operands):
                staged[k] = NULL
                if not data[k]:
                    continue
                buffer += buffer_bytes
                grid = Grid(data[k], plan.axes.axis[0].strides[k], plan.axes.axis[1].strides[k])
                parts[k] = Grid(cell(grid, row, column), grid.along, grid.next)
                if (count == padded and grid.along == size and plan.storages[k] == plan.storage
                        and (tall == 1 or grid.next == <ptrdiff_t>wide * size)):
                    staged[k] = parts[k].data
                    continue
                staged[k] = buffer - buffer_bytes
                repeats = count == height * width and (
                    (grid.next == 0 and row and width == columns and tall > 1)
                    or (grid.along == 0 and column))
                if k < outputs and not repeats:
                    if count != padded:  # stray numbers might be slow ones
                        memset(staged[k] + count * size, 0, (padded - count) * size)
                    move_grid(Grid(staged[k], size, wide * size), plan.storage,
                              parts[k], plan.storages[k], tall, wide)
            run_span(plan, staged, 1, padded, False)
            for k in range(outputs, operands):
                if staged[k] != parts[k].data:
                    move_grid(parts[k], plan.storages[k],
                              Grid(staged[k], size, wide * size), plan.storage, tall, wide)
            column += wide
        row += tall


cdef inline bint outputs_start_lines(const Plan* plan, char** data) noexcept:
    for k in range(plan.kernel.first_output, plan.kernel.operand_count):
        if (<size_t>data[k] | plan.axes.axis[1].strides[k]) % LINE:
            return False
    return True


cdef inline void run_direct(const Plan* plan, char** data, size_t rows, size_t columns) noexcept:
    """Moves the pointers past these columns."""
    cdef size_t body = columns
    if not plan.masks_ends or (columns < 12 and rows > 1):
        body &= -plan.lanes
    if body:
        run_span(plan, data, rows, body, plan.streaming and outputs_start_lines(plan, data))
        advance(data, &plan.axes.axis[0], body)
    if body < columns:
        run_staged(plan, data, rows, columns - body)
        advance(data, &plan.axes.axis[0], columns - body)


cdef void run_panel(const Plan* plan, char** data, size_t rows, size_t columns) noexcept:
    cdef size_t head = 0
    cdef int output = plan.kernel.first_output
    if not plan.direct:
        run_staged(plan, data, rows, columns)
        return
    # A store that straddles two cache lines costs double.
    if columns >= BLOCK and (rows == 1 or plan.axes.axis[1].strides[output] % LINE == 0):
        head = -<size_t>data[output] % LINE // plan.size
        run_direct(plan, data, rows, head)
    run_direct(plan, data, rows, columns - head)


cdef void run_blocks(void* context, size_t first, size_t last) noexcept:
    cdef const Plan* plan = <const Plan*>context
    cdef size_t width = plan.axes.axis[0].length, height = plan.axes.axis[1].length
    cdef size_t done = first * BLOCK, end = min(last * BLOCK, plan.axes.size), rows, columns
    cdef char* data[MAX_OPERANDS]
    while done < end:
        columns = min(width - done % width, end - done)
        rows = 1
        if columns == width:
            rows = min((end - done) // width, height - done // width % height,
                       HOT_ELEMENTS // width + 1)
        memcpy(data, plan.data, sizeof(data))
        seek(data, &plan.axes, 0, done)
        run_panel(plan, data, rows, columns)
        done += rows * columns


cdef inline void choose_loop(Plan* plan, int kernel, Storage storage,
                             const double* parameters) noexcept:
    cdef const SpanLoops* loops = elementwise_variants[active_isa][storage == STORAGE_F64]
    plan.kernel = &kernels[kernel]
    plan.loop = loops.loops[kernel]
    plan.lanes = loops.lanes
    plan.size = item_bytes(storage)
    plan.masks_ends = loops.masks_reals if plan.size > 2 else loops.masks_halves
    plan.storage = storage
    plan.parameters = parameters
    plan.streaming = False


cdef bint should_stream(const Plan* plan) noexcept:
    """Only if the result would have left the cache before anyone reads it, and not in place."""
    cdef size_t arrays = 0
    cdef const Axis* axis = &plan.axes.axis[0]
    for k in range(plan.kernel.operand_count):
        for output in range(max(k + 1, plan.kernel.first_output), plan.kernel.operand_count):
            if plan.data[k] == plan.data[output]:
                return False
        # An operand that broadcasts, such as a bias, is small.
        arrays += axis[0].strides[k] != 0 and (axis[1].strides[k] != 0 or axis[1].length == 1)
    return arrays * plan.axes.size * plan.size > cache_bytes


cdef void run_plan(Plan* plan) noexcept:
    cdef double cost = nanoseconds_per_element(plan.storage, plan.kernel.smooth)
    plan.streaming = should_stream(plan)
    pool_run(run_blocks, plan, (plan.axes.size + BLOCK - 1) // BLOCK,
             plan.axes.size * (cost if plan.direct else cost + 0.3))


cdef public void schedule_elementwise(const Job* job) noexcept:
    cdef Plan plan
    choose_loop(&plan, job.kernel, job.storage, job.parameters)
    arrange(&plan.axes, job, ~<uint64_t>0, plan.kernel.leader)
    if plan.axes.size == 0:
        return
    if plan.axes.axis[0].length * plan.axes.axis[1].length < 256:
        promote_longest(&plan.axes, 1)
    plan.direct = True
    for k in range(MAX_OPERANDS):
        plan.data[k], plan.storages[k] = job.operands[k].data, job.operands[k].storage
        if plan.data[k] and (plan.axes.axis[0].strides[k] != <ptrdiff_t>plan.size
                             or plan.storages[k] != job.storage):
            plan.direct = False
    run_plan(&plan)


cdef public void schedule_contiguous(int kernel, Storage storage, Pointers data, size_t n,
                                     const double* parameters) noexcept:
    cdef Plan plan
    choose_loop(&plan, kernel, storage, parameters)
    memset(plan.axes.axis[1].strides, 0, sizeof(plan.axes.axis[1].strides))
    if plan.masks_ends and 0 < n < BLOCK:
        run_span(&plan, data, 1, n, False)
        return
    plan.direct = True
    plan.axes.count = 2
    plan.axes.size = plan.axes.axis[0].length = n
    plan.axes.axis[1].length = 1
    for k in range(MAX_OPERANDS):
        plan.data[k], plan.storages[k] = data[k], storage
        plan.axes.axis[0].strides[k] = plan.size if plan.data[k] else 0
    if n <= 4 * BLOCK:
        run_panel(&plan, plan.data, 1, n)
    else:
        run_plan(&plan)
