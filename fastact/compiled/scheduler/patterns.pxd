# A pattern is a mask or a bias that neighbouring small matrices share, as the heads of attention
# on a few tokens do. Its strides would keep their rows from forming one line for the lanes to lie
# across. So the loop reads a transposed copy, which repeats it. `causal` can become a pattern too.
from libc.stddef cimport ptrdiff_t
from libc.string cimport memcpy, memset

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport Grid, Rows
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.copying cimport *

cdef enum:
    PATTERN_BYTES = 20480  # for all copies
    MOST_ENTRIES = 8192  # of one: enough to repay a call of the loop


ctypedef struct Patterns:
    unsigned slots
    size_t height  # rows in a copy
    size_t tiles  # that it covers, from any query on


cdef inline bint join_matrices(Patterns* patterns, Axes* outer, const Job* job, unsigned extras,
                               size_t lanes) noexcept:
    """Arrange the outer axes with that line first, if there are patterns and they fit."""
    cdef const Kernel* kernel = &kernels[job.kernel]
    cdef size_t queries = job.shape[job.ndim - 2], keys = job.shape[job.ndim - 1], row_bytes = 0
    cdef unsigned slots = 0, hidden = kernel.masks if job.causal else 0
    cdef Axis* line = &outer.axis[0]
    arrange_matrices(outer, job, kernel.leader)
    for k in range(kernel.operand_count):
        stride = stride_of(job, k, job.ndim - 2)
        if line.strides[k] == 0 and (hidden >> k & 1 or extras >> k & 1 and stride):
            slots |= 1 << k
            row_bytes += keys * operand_bytes(job, k)
        elif hidden >> k & 1 or line.strides[k] != stride * <ptrdiff_t>queries:
            return False
        else:
            line.strides[k] = stride
    if not slots or line.length < 2 or (queries + lanes) * row_bytes > PATTERN_BYTES:
        return False
    line.length *= queries
    outer.size *= queries
    patterns.slots = slots
    patterns.tiles = min(PATTERN_BYTES // row_bytes - queries, MOST_ENTRIES // keys) // lanes
    patterns.height = min(patterns.tiles * lanes + queries, line.length)
    return True


cdef inline void repeat_pattern(const Job* job, int slot, char* matrix, Grid copy,
                                size_t height) noexcept:
    cdef ptrdiff_t queries = job.shape[job.ndim - 2], keys = job.shape[job.ndim - 1]
    cdef size_t filled = queries
    if matrix:
        copy_grid(copy, Grid(matrix, stride_of(job, slot, job.ndim - 1),
                             stride_of(job, slot, job.ndim - 2)), queries, keys, copy.next)
    else:
        memset(copy.data, True, keys * copy.along)
    if job.causal and kernels[job.kernel].masks >> slot & 1:
        for key in range(max(keys - queries, 0), keys):
            memset(cell(copy, 0, key), False, key + queries - keys)
    while filled < height:
        for key in range(keys):
            memcpy(cell(copy, filled, key), cell(copy, 0, key),
                   min(filled, height - filled) * copy.next)
        filled *= 2


cdef inline void point_at_copies(Rows* rows, const Patterns* patterns, char* room, size_t first,
                                 bint is_new_line) noexcept:
    """The rows begin at the `first` of their line."""
    cdef const Job* job = rows.job
    for k in range(kernels[job.kernel].first_output):
        if patterns.slots >> k & 1:
            size = operand_bytes(job, k)
            copy = Grid(room, patterns.height * size, size)
            if is_new_line:
                repeat_pattern(job, k, rows.grids[k].data, copy, patterns.height)
            rows.grids[k] = Grid(cell(copy, first % job.shape[job.ndim - 2], 0), copy.along, size)
            room += rows.length * copy.along
