# Combining the reductions of a row's segments. fastact/formulas/rows/access.py explains replay.

cdef enum:
    MAX_REDUCTIONS = 104  # sparsemax's backward may make 99
    MAX_PER_PASS = 4


cdef inline void combine(Partial* partial, double value, bint is_sum) noexcept:
    cdef double total = partial.high + value, part = total - partial.high
    if is_sum:
        partial.low += (partial.high - (total - part)) + (value - part)
        partial.high = total
    else:
        partial.high = max(partial.high, value)


cdef inline double settled(Partial partial) noexcept:
    # An infinite sum has left NaN in `low`.
    return partial.high + partial.low if partial.low == partial.low else partial.high


cdef public void replay_reduce(Replay* replay, double* values, bint is_sum) noexcept:
    """Replace a segment's values by the whole row's if those are known, else by NaN."""
    cdef int slot = replay.reductions - replay.known
    cdef size_t lane
    replay.reductions += 1
    if slot < 0:
        memcpy(values, replay.totals + (replay.reductions - 1) * replay.lanes,
               replay.lanes * sizeof(double))
        return
    if replay.passes - 1 == replay.round:
        for lane in range(replay.lanes):
            if slot < replay.recorded:
                combine(&replay.partials[slot * replay.lanes + lane], values[lane], is_sum)
            else:
                replay.partials[slot * replay.lanes + lane] = Partial(values[lane], 0.0)
        replay.recorded = max(replay.recorded, slot + 1)
        replay.sums |= is_sum << slot
    for lane in range(replay.lanes):
        values[lane] = NAN


cdef void merge_groups(const Replay* groups, size_t count, double* totals) noexcept:
    """Append the round's reductions to `totals`, in an order that no thread count changes."""
    cdef size_t lanes = groups.lanes, index, group
    cdef Partial whole
    for index in range(groups.recorded * lanes):
        whole = groups.partials[index]
        for group in range(1, count):
            combine(&whole, settled(groups[group].partials[index]),
                    groups.sums >> (index // lanes) & 1)
        totals[groups.known * lanes + index] = settled(whole)
