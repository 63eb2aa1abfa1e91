# Merging the reductions of a long row's pieces, for all the rows of a group at once.
from fastact.compiled.loops.work cimport Block, Pass


# A running maximum, or a running sum with what rounding has taken from it.
ctypedef struct Total:
    vec high, low


cdef inline Total merged(Total a, Total b, bint is_max) noexcept:
    """A sum is Knuth's two-sum."""
    if is_max:
        return Total(at_least(a.high, b.high), 0.0)
    cdef vec high = a.high + b.high, part = high - a.high
    return Total(high, (a.low + b.low) + ((a.high - (high - part)) + (b.high - part)))


cdef inline Total fold_of(Total lanes, size_t fold, size_t rows) noexcept:
    return Total(repeating(lanes.high, fold * rows, rows), repeating(lanes.low, fold * rows, rows))


cdef inline vec* results_in(const Block* block, size_t group, const Pass* this) noexcept:
    cdef char* record = block.records + group * block.layout.algorithm.record_bytes
    return <vec*>record + this.first_reduction


cdef public void add_piece(const Pass* this, const Block* piece, char* totals,
                           bint is_first) noexcept:
    cdef Total* total = <Total*>totals
    cdef mask lanes = first_lanes(piece.count)
    cdef bint is_max
    cdef Total term
    for group in range(piece.groups):
        for k in range(this.reductions):
            is_max = this.maxima >> k & 1
            term = Total(where(lanes, results_in(piece, group, this)[k],
                               -LARGEST if is_max else <vec>0.0), 0.0)
            total[0] = term if is_first else merged(total[0], term, is_max)
            total += 1


cdef public void settle_pieces(const Pass* this, const Block* whole, char* totals, size_t bundles,
                               size_t bundle_bytes, size_t folds) noexcept:
    """Lanes without a row of their own repeat the others, as the folds of a row need."""
    cdef bint is_max
    cdef Total lanes, row
    cdef size_t bundle, fold
    for group in range(whole.groups):
        for k in range(this.reductions):
            is_max = this.maxima >> k & 1
            lanes = (<Total*>totals)[0]
            for bundle in range(1, bundles):
                lanes = merged(lanes, (<Total*>(totals + bundle * bundle_bytes))[0], is_max)
            row = fold_of(lanes, 0, whole.count)
            for fold in range(1, folds):
                row = merged(row, fold_of(lanes, fold, whole.count), is_max)
            # An infinite sum has left NaN in `low`.
            results_in(whole, group, this)[k] = where(row.low == row.low, row.high + row.low,
                                                      row.high)
            totals += sizeof(Total)
