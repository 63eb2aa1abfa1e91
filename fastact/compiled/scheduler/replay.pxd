# Combining the reductions of a row's segments. fastact/formulas/rows/access.py explains replay.
from fastact.compiled.loops.work cimport LARGEST_APART, ROW_SUM, VEC_BYTES, Partial, Replay

cdef enum:
    MAX_REDUCTIONS = 120  # sparsemax's backward may make 115


cdef inline void add(Partial* partial, double value) noexcept:
    cdef double total = partial.high + value, part = total - partial.high
    partial.low += (partial.high - (total - part)) + (value - part)
    partial.high = total


cdef inline void combine(Partial* partial, double value, int kind, size_t lanes) noexcept:
    """The same row's next reduction lies `lanes` further on."""
    if kind == ROW_SUM:
        add(partial, value)
        return
    if kind == LARGEST_APART:
        add(partial + lanes, min(partial.high, value))
    partial.high = max(partial.high, value)


cdef inline double settled(Partial partial) noexcept:
    # An infinite sum has left NaN in `low`.
    return partial.high + partial.low if partial.low == partial.low else partial.high


cdef inline void record(Replay* replay, const double* values, int kind) noexcept:
    """Add a segment's part of the latest reduction, one value for each row, to its group's."""
    cdef int slot = replay.reductions - 1 - replay.known
    cdef size_t lane
    for lane in range(replay.lanes):
        if slot < replay.recorded:
            combine(&replay.partials[slot * replay.lanes + lane], values[lane], kind, replay.lanes)
        else:
            replay.partials[slot * replay.lanes + lane] = Partial(values[lane], 0.0)
    replay.recorded = max(replay.recorded, slot + 1)
    replay.kinds[slot] = kind


cdef inline void merge_groups(const Replay* groups, size_t count, size_t real_bytes) noexcept:
    """Append the round's reductions to the totals, in an order that no thread count changes."""
    cdef size_t lanes = groups.lanes, lane, group
    cdef Partial* whole
    cdef char* total
    for slot in range(groups.recorded):
        total = groups.totals + (groups.known + slot) * VEC_BYTES
        for lane in range(lanes):
            whole = &groups.partials[slot * lanes + lane]
            for group in range(1, count):
                combine(whole, settled(groups[group].partials[slot * lanes + lane]),
                        groups.kinds[slot], lanes)
            if real_bytes == sizeof(float):
                (<float*>total)[lane] = settled(whole[0])
            else:
                (<double*>total)[lane] = settled(whole[0])
