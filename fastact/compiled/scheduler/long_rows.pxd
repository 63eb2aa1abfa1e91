# The driver for rows that come in pieces, because they are long or their axes do not merge.
#
# Each pass goes over all the pieces before the next begins. Threads share them out in bundles,
# whose results are merged in a fixed order.
#
# Rows that are interleaved in memory, and too few to fill the lanes, are *folded*: a step takes
# several entries of each. Every lane is then a piece of a row, and merged like any other.
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from fastact.compiled.jobs cimport *
from fastact.compiled.loops.work cimport *
from fastact.compiled.scheduler.axes cimport *
from fastact.compiled.scheduler.blocks cimport *
from fastact.compiled.scheduler.copying cimport LINE, next_line
from fastact.compiled.scheduler.row_plan cimport *

cdef enum:
    MAX_BUNDLES = 64
    MAX_PARTIALS = 128  # of a reduction, for all bundles and rows
    MOST_KEPT = 1 << 22  # bytes. Beyond the cache, working a value out again is as quick
    RECORD_BYTES = MAX_RECORD_VECS * VEC_BYTES


# A running maximum, or a running sum with its rounding error.
ctypedef struct Merged:
    double high, low


ctypedef struct LongRows:
    Block whole  # first, so that a stage's block leads back here
    const RowPlan* plan
    size_t bundles
    bint keeps_in_output  # but for a last, shorter piece, whose last step would not fit there
    int number  # of the pass under way
    Merged merged[MAX_PARTIALS][MAX_REDUCTIONS]  # by bundle, then row


cdef inline void merge(Merged* merged, double value, bint is_max) noexcept:
    cdef double total = merged.high + value, part = total - merged.high
    if is_max:
        merged.high = max(merged.high, value)
    else:  # Knuth's two-sum
        merged.low += (merged.high - (total - part)) + (value - part)
        merged.high = total


cdef inline double settled(Merged merged) noexcept:
    # An infinite sum has left NaN in `low`.
    return merged.high + merged.low if merged.low == merged.low else merged.high


cdef inline char* result_in(char* record, const RowPlan* plan, int reduction, size_t row) noexcept:
    return record + (reduction * plan.lanes + row) * plan.real_bytes


cdef inline int first_written(const RowPlan* plan) noexcept:
    """The slot of the first output with a value for each entry, or one that there is not."""
    return lowest_bit(plan.entries & -(1 << plan.kernel.first_output) | 1 << MAX_OPERANDS)


cdef inline unsigned operands_needed(const LongRows* rows) noexcept:
    """Those of earlier passes too, unless all that they hand on to it is kept."""
    cdef const Algorithm* algorithm = rows.plan.in_buffers.algorithm
    cdef bint is_all_kept = rows.number < algorithm.pass_count
    for k in range(algorithm.kept_count):
        if algorithm.kept[k].first_pass < rows.number <= algorithm.kept[k].last_pass:
            is_all_kept &= rows.whole.kept[k] != NULL
    cdef unsigned own = algorithm.passes[rows.number].operands
    return own if is_all_kept else own | (1 << rows.plan.kernel.first_output) - 1


cdef inline void find_piece(Block* piece, const RowPlan* plan, size_t index) noexcept:
    """From the block of its whole rows."""
    cdef size_t length = plan.row.axis[0].length, steps = length // plan.folds
    cdef size_t first = min(index % plan.pieces_per_run * plan.length, steps)
    piece.layout, piece.first_position = &plan.in_buffers, first * plan.folds
    piece.length = max(min(plan.length, steps - first), 1)
    piece.count *= plan.folds if first < steps else length % plan.folds
    advance(piece.data, &plan.row.axis[0], piece.first_position)
    seek(piece.data, &plan.row, 1, index // plan.pieces_per_run)


cdef inline size_t run_piece(const LongRows* rows, size_t index, char* record) noexcept:
    """Returns how many lanes have a result."""
    cdef const RowPlan* plan = rows.plan
    cdef const Algorithm* algorithm = plan.in_buffers.algorithm
    cdef Block piece = rows.whole
    cdef const Block* only = &piece
    cdef char* homes[MAX_OPERANDS]
    piece.records = record
    find_piece(&piece, plan, index)
    for k in range(algorithm.kept_count):
        if piece.kept[k] and not rows.keeps_in_output:
            piece.kept[k] += index * kept_bytes(plan)
        elif piece.kept[k] and piece.length == plan.length:
            piece.kept[k] = piece.data[first_written(plan)]
    cdef unsigned needed = operands_needed(rows) if plan.scattered else 0
    enter_buffers(&piece, plan, record + RECORD_BYTES, homes, needed)
    algorithm.passes[rows.number].sweep(piece.layout)(&only, 0, 1)
    leave_buffers(&piece, plan, homes, needed)
    return piece.count


cdef inline void unfold_record(char* record, const RowPlan* plan, size_t count) noexcept:
    """Repeat the values of `count` rows over all their folds."""
    cdef size_t size = count * plan.real_bytes, vec = plan.lanes * plan.real_bytes, start, fold
    for start in range(plan.in_buffers.algorithm.record_bytes // vec):
        for fold in range(1, plan.folds):
            memcpy(record + start * vec + fold * size, record + start * vec, size)


cdef inline void run_bundles(void* context, size_t first, size_t last) noexcept:
    cdef LongRows* rows = <LongRows*>context
    cdef const RowPlan* plan = rows.plan
    cdef const Pass* this = &plan.in_buffers.algorithm.passes[rows.number]
    cdef char[RECORD_BYTES + BUFFER_ROOM + (MAX_OPERANDS + 1) * LINE] room
    cdef char* record = next_line(room)
    cdef char* result
    cdef Merged* merged
    cdef size_t turn, bundle, piece, first_piece, lanes, lane, row, count = rows.whole.count
    cdef double value
    memcpy(record, rows.whole.records, plan.in_buffers.algorithm.record_bytes)
    unfold_record(record, plan, count)
    for turn in range(first, last):
        # Every other pass starts from the end, which the one before has left in the cache.
        bundle = first + last - 1 - turn if rows.number % 2 else turn
        first_piece = plan.pieces * bundle // rows.bundles
        for piece in range(first_piece, plan.pieces * (bundle + 1) // rows.bundles):
            lanes = run_piece(rows, piece, record)
            for k in range(this.reductions):
                row = 0
                for lane in range(lanes):
                    result = result_in(record, plan, this.first_reduction + k, lane)
                    value = (<float*>result)[0] if plan.real_bytes == 4 else (<double*>result)[0]
                    merged = &rows.merged[bundle * count + row][k]
                    if piece == first_piece and lane < count:
                        merged[0] = Merged(value, 0.0)
                    else:
                        merge(merged, value, this.maxima >> k & 1)
                    row = row + 1 if row + 1 < count else 0


cdef inline void run_pass_on_pieces(const Block* whole, size_t group, int number) noexcept:
    cdef LongRows* rows = <LongRows*>whole
    cdef const RowPlan* plan = rows.plan
    cdef const Pass* this = &plan.in_buffers.algorithm.passes[number]
    cdef double cost = nanoseconds_per_element(whole.layout.job.storage, True) / 2
    cdef Merged* total
    cdef char* result
    cdef size_t lane, bundle
    rows.number = number
    pool_run(run_bundles, rows, rows.bundles, plan.row.size * whole.count * cost)
    for k in range(this.reductions):
        for lane in range(plan.lanes):  # those without a row repeat the last
            total = &rows.merged[min(lane, whole.count - 1)][k]
            for bundle in range(1, rows.bundles if lane < whole.count else 0):
                value = settled(rows.merged[bundle * whole.count + lane][k])
                merge(total, value, this.maxima >> k & 1)
            result = result_in(whole.records, plan, this.first_reduction + k, lane)
            if plan.real_bytes == 4:
                (<float*>result)[0] = settled(total[0])
            else:
                (<double*>result)[0] = settled(total[0])


cdef inline bint can_keep_in_output(const RowPlan* plan) noexcept:
    """It has to be written anyway, so that spares the caches an array."""
    cdef const Job* job = plan.in_memory.job
    cdef int out = first_written(plan)
    if out >= plan.kernel.operand_count:
        return False
    for k in range(out):
        if job.operands[k].data == job.operands[out].data:
            return False
    return (not plan.scattered and not plan.in_memory.across
            and plan.height == 1 and plan.pieces == plan.pieces_per_run
            and plan.sizes[out] == <ptrdiff_t>plan.real_bytes)


cdef inline char* find_room_to_keep(LongRows* rows) noexcept:
    """Returns what is to be freed. A value may take the place of the one that it is made from."""
    cdef const RowPlan* plan = rows.plan
    cdef const Algorithm* algorithm = plan.in_buffers.algorithm
    rows.keeps_in_output = can_keep_in_output(plan)
    cdef size_t size = (1 if rows.keeps_in_output else plan.pieces) * kept_bytes(plan)
    cdef char* memory = NULL
    cdef int busy_until = 0
    for k in range(algorithm.kept_count):
        rows.whole.kept[k] = NULL
        if size <= MOST_KEPT and algorithm.kept[k].first_pass >= busy_until and (
                is_worth_keeping(plan, &algorithm.kept[k])):
            memory = memory if memory else <char*>malloc(size + LINE)
            rows.whole.kept[k], busy_until = next_line(memory), algorithm.kept[k].last_pass
    return memory


cdef inline void run_long_rows(void* context, size_t first, size_t last) noexcept:
    cdef const RowPlan* plan = <const RowPlan*>context
    cdef char[RECORD_BYTES + LINE] record
    cdef LongRows rows
    cdef Run run
    open_block(&rows.whole, plan, next_line(record))
    rows.plan, run.blocks = plan, 0
    rows.whole.layout = &plan.in_memory
    memset(record, 0, sizeof(record))
    cdef char* memory = find_room_to_keep(&rows)
    for index in range(first, last):
        take_block(&rows.whole, &run, plan, index)
        rows.bundles = min(plan.pieces, <size_t>MAX_BUNDLES, MAX_PARTIALS // rows.whole.count)
        run_stage(&rows.whole, 0)
        for number in range(plan.in_memory.algorithm.pass_count):
            run_pass_on_pieces(&rows.whole, 0, number)
            run_stage(&rows.whole, number + 1)
    free(memory)
