# A few contiguous rows, which are done in about the time that a plan would take.
from libc.stddef cimport ptrdiff_t

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport stride_of
from fastact.compiled.scheduler.blocks cimport run_stage
from fastact.compiled.scheduler.copying cimport LINE, next_line
from fastact.compiled.scheduler.row_plan cimport algorithm_for
from fastact.compiled.scheduler.stack cimport on_stack
from fastact.compiled.scheduler.whole_rows cimport run_pass_on_group, run_passes

cdef enum:
    FEW_GROUPS = 2  # from the third on, a plan would have paid for itself
    FEW_BYTES = 16384  # of an operand, with each row padded to whole steps


cdef inline int axis_of_rows(const Job* job, int along) noexcept:
    """The one from row to row: `along` itself for a lone row, and -1 if there are several."""
    cdef int found = along
    for axis in range(job.ndim):
        if axis != along and job.shape[axis] != 1:
            if found != along or job.row_axes >> axis & 1:
                return -1
            found = axis
    return found


cdef inline void run_groups(Block* block, size_t rows, size_t lanes, size_t kept_bytes) noexcept:
    cdef const Layout* layout = block.layout
    cdef const Algorithm* algorithm = layout.algorithm
    block.records = next_line(on_stack(algorithm.record_bytes + kept_bytes + 2 * LINE))
    # There is room for one value. What the first pass hands on is plain input.
    cdef char* room = next_line(block.records + algorithm.record_bytes)
    for k in range(algorithm.kept_count):
        block.kept[k] = NULL
        if algorithm.kept[k].first_pass > 0:
            block.kept[k] = room
            room = NULL
    while True:
        block.count = min(rows, lanes)
        run_stage(block, 0)
        run_passes(block)
        if rows <= lanes:
            return
        rows -= lanes
        for k in range(kernels[layout.job.kernel].operand_count):
            block.data[k] += layout.next[k] * <ptrdiff_t>lanes


cdef inline bint ran_few_rows(const Job* job, const RowLoops* loops) noexcept:
    cdef const Kernel* kernel = &kernels[job.kernel]
    cdef Layout layout
    cdef Block block
    cdef ptrdiff_t size = item_bytes(job.storage)
    cdef unsigned given = 0
    if job.causal or not job.row_axes or size == 2:
        return False
    cdef int along = lowest_bit(job.row_axes), down = axis_of_rows(job, along)
    if down < 0:
        return False
    cdef size_t length = job.shape[along], rows = 1 if down == along else job.shape[down]
    if not 0 < rows <= FEW_GROUPS * loops.lanes or not 1 < length <= FEW_BYTES:
        return False
    cdef size_t padded_bytes = rows * (length + loops.lanes - 1 & -loops.lanes) * size
    if padded_bytes > FEW_BYTES:
        return False
    for k in range(MAX_OPERANDS):  # A sweep moves VISIBLE_SLOT along too, causal or not.
        block.data[k], block.onward[k] = job.operands[k].data, 0
        layout.along[k], layout.next[k] = stride_of(job, k, along), stride_of(job, k, down)
        layout.next_group[k], layout.storages[k] = 0, job.operands[k].storage
        given |= (block.data[k] != NULL) << k
        if block.data[k] and not kernel.per_row >> k & 1 and (
                layout.along[k] != size or layout.storages[k] != job.storage):
            return False
    if given & kernel.extras:
        return False
    layout.job, layout.algorithm = job, algorithm_for(job, loops, given)
    layout.across, layout.extras, layout.has_repeats = False, 0, False
    layout.ahead, layout.run_pass, layout.row_length = 0, run_pass_on_group, length
    block.layout, block.groups, block.first_position, block.length = &layout, 1, 0, length
    run_groups(&block, rows, loops.lanes, padded_bytes)
    return True
