# Elementwise jobs. The loops take rows of contiguous data of one type. Everything else is packed or
# converted into buffers for them, so that every element meets the same instructions.
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.fetching cimport across_gaps, has_gaps
from fastact.compiled.scheduler.panels cimport Plan, outputs_start_lines, run_panel, run_span
from fastact.compiled.scheduler.stack cimport on_stack
from fastact.compiled.scheduler.tiles cimport (
    Tiling, choose_staged, commonest_order, cut_into_tiles, run_tiles,
)

cdef enum:
    BLOCK = 1024  # elements that stay on one thread
    HOT_ELEMENTS = 16384  # still in cache when the ends of their rows are done
    FETCH_BYTES = 4096  # how far the loops look ahead, where they do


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
        run_panel(plan, data, plan.axes.axis[1].strides, rows, columns)
        done += rows * columns
    if plan.streaming:
        end_streaming()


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
    plan.streaming, plan.may_reverse, plan.ahead = False, True, 0


cdef inline size_t footprint(const Plan* plan) noexcept:
    """The bytes of its arrays. An operand that broadcasts, such as a bias, is small."""
    cdef size_t each = 0
    cdef const Axis* axis = &plan.axes.axis[0]
    for k in range(plan.kernel.operand_count):
        if axis[0].strides[k] != 0 and (axis[1].strides[k] != 0 or axis[1].length == 1):
            each += stored_bytes(plan.storages[k])
    return each * plan.axes.size


cdef bint should_stream(const Plan* plan) noexcept:
    """Only if the result would have left the cache before anyone reads it, and not in place."""
    for k in range(plan.kernel.operand_count):
        for output in range(max(k + 1, plan.kernel.first_output), plan.kernel.operand_count):
            if plan.data[k] == plan.data[output]:
                return False
    return footprint(plan) > cache_bytes


cdef inline ptrdiff_t distance_to_fetch(const Plan* plan) noexcept:
    """The CPU's own prefetch loses track at each gap between rows, and at each page."""
    cdef const ptrdiff_t* pitches = plan.axes.axis[1].strides
    cdef ptrdiff_t row_bytes = plan.axes.axis[0].length * plan.size
    for k in range(plan.kernel.first_output):
        if plan.axes.size > HOT_ELEMENTS and has_gaps(row_bytes, pitches[k]):
            return across_gaps(FETCH_BYTES, row_bytes, pitches[k])
    return FETCH_BYTES if plan.streaming else 0


cdef inline double nanoseconds(const Plan* plan, double for_staging) noexcept:
    cdef double each = nanoseconds_per_element(plan.storage, plan.kernel.smooth)
    return plan.axes.size * (each + for_staging)


cdef void run_unstaged(Plan* plan) noexcept:
    plan.streaming = should_stream(plan)
    plan.ahead = distance_to_fetch(plan)
    pool_run(run_blocks, plan, (plan.axes.size + BLOCK - 1) // BLOCK, nanoseconds(plan, 0))


cdef public void schedule_elementwise(const Job* job) noexcept:
    cdef Plan plan
    cdef Tiling tiling
    choose_loop(&plan, job.kernel, job.storage, job.parameters)
    plan.axes.axis = <Axis*>on_stack(axes_bytes(job.ndim))
    arrange(&plan.axes, job, ~<uint64_t>0, plan.kernel.leader)
    if plan.axes.size == 0:
        return
    for k in range(MAX_OPERANDS):
        plan.data[k], plan.storages[k] = job.operands[k].data, job.operands[k].storage
    cdef int leader = commonest_order(&plan) if plan.axes.size > BLOCK else plan.kernel.leader
    if leader != plan.kernel.leader:
        arrange(&plan.axes, job, ~<uint64_t>0, leader)
    choose_staged(&tiling, &plan)
    if tiling.staged:
        plan.may_reverse = False  # Tiles run forwards, and the CPU's prefetch needs one direction.
        # Tiles that shared cache lines would mix streaming and plain stores, which is slow.
        plan.streaming = (not tiling.staged >> plan.kernel.first_output and should_stream(&plan)
                          and outputs_start_lines(&plan, plan.data, plan.axes.axis[1].strides))
        plan.ahead = FETCH_BYTES if plan.streaming else 0
        cut_into_tiles(&tiling, footprint(&plan) > cache_bytes // 4 * 3)
        pool_run(run_tiles, &tiling, tiling.count, nanoseconds(&plan, 0.1))
        return
    if plan.axes.axis[0].length * plan.axes.axis[1].length < 256:
        promote_longest(&plan.axes, 1)
    run_unstaged(&plan)


cdef public void schedule_contiguous(int kernel, Storage storage, Pointers data, size_t n,
                                     const double* parameters) noexcept:
    cdef Plan plan
    cdef Axis[2] axes
    plan.axes.axis = axes
    choose_loop(&plan, kernel, storage, parameters)
    memset(plan.axes.axis[1].strides, 0, sizeof(plan.axes.axis[1].strides))
    if plan.masks_ends and 0 < n < BLOCK:
        run_span(&plan, data, plan.axes.axis[1].strides, 1, n, False)
        return
    plan.axes.count = 2
    plan.axes.size = plan.axes.axis[0].length = n
    plan.axes.axis[1].length = 1
    for k in range(MAX_OPERANDS):
        plan.data[k], plan.storages[k] = data[k], storage
        plan.axes.axis[0].strides[k] = plan.size if plan.data[k] else 0
    if n <= 4 * BLOCK:
        run_panel(&plan, plan.data, plan.axes.axis[1].strides, 1, n)
    else:
        run_unstaged(&plan)
