// The primitives that look across the lanes of a row loop's `vec`, which is one register.
#pragma once
#include "memory.h"

namespace {
namespace lanes {

// A sum, with what rounding has taken from it.
struct Compensated {
    Reals high, low;
};

// Knuth's two-sum.
inline Compensated added_exactly(Reals a, Reals b) {
    Reals sum = a + b, part = sum - a;
    return {sum, (a - (sum - part)) + (b - part)};
}
inline Compensated added_exactly(Compensated a, Compensated b) {
    Compensated sum = added_exactly(a.high, b.high);
    return {sum.high, sum.low + (a.low + b.low)};
}

// Lanes that lack the bit `distance` come from a, and the others from b. `flip` swaps partners.
template <int distance, int flip, int... lane>
inline Reals mixed(Reals a, Reals b, std::integer_sequence<int, lane...>) {
    return PERMUTE(a, b, (lane ^ flip) + (lane & distance ? REGISTER_LANES : 0));
}
template <int distance, int flip, class Lanes>
inline Compensated mixed(Compensated a, Compensated b, Lanes each) {
    return {mixed<distance, flip>(a.high, b.high, each), mixed<distance, flip>(a.low, b.low, each)};
}

// A transposed reduction: lane r gets that of all the lanes of rows[r]. Lanes from `count` on
// repeat others. Every row's terms meet in the same order, whatever its place and the count.
template <int size, class Merge> inline auto folded(const vec *rows, size_t count, Merge merge) {
    if constexpr (size == 1) {
        return rows->r[0];
    } else {
        constexpr int HALF = size / 2;
        auto a = folded<HALF>(rows, count, merge);
        auto b = count > HALF ? folded<HALF>(rows + HALF, count - HALF, merge) : a;
        return merge(mixed<HALF, 0>(a, b, EACH_LANE), mixed<HALF, HALF>(a, b, EACH_LANE));
    }
}

template <class Merge> inline auto of_rows(const vec *rows, size_t count, Merge merge) {
    // The first needs no tests.
    return count == LANES ? folded<LANES>(rows, LANES, merge) : folded<LANES>(rows, count, merge);
}

#define SHARED __attribute__((noinline, flatten)) inline

SHARED vec maxima_of_rows(const vec *rows, size_t count) {
    RETURN_EACH(vec, of_rows(rows, count, [](Reals a, Reals b) { return reg::at_least(a, b); }));
}

SHARED vec plain_sums_of_rows(const vec *rows, size_t count) {
    RETURN_EACH(vec, of_rows(rows, count, [](Reals a, Reals b) { return a + b; }));
}

// Rounded once. A rounding at each level could cost a probability half of its error bound.
SHARED vec sums_of_rows(const vec *rows, size_t count) {
    Compensated sum = of_rows(rows, count, [](auto a, auto b) { return added_exactly(a, b); });
    // An infinite sum has left NaN in `low`.
    RETURN_EACH(vec, reg::where(reg::equal(sum.low, sum.low), sum.high + sum.low, sum.high));
}

inline vec lane_in_all(const vec *a, size_t lane) {
    return load_repeated((const char *)a + lane * sizeof(real), NATIVE);
}

// Lane k gets lane `first + k % period` of a.
inline vec repeating(vec a, size_t first, size_t period) {
    Reals lane = __builtin_convertvector(lane_numbers(), Reals);
    SignedWords turns = __builtin_convertvector((lane + real(0.5)) / real(period), SignedWords);
    SignedWords sources = lane_numbers() - turns * signed_word(period) + signed_word(first);
    RETURN_EACH(vec, CHOOSE(a.r[0], sources));
}

// Positions are the normal numbers in order, so float32 tells far more than 2**24 of them apart.
constexpr word FIRST_POSITION = word(1) << FRACTION_BITS;

// Those of the indices first + lane * slope.
inline vec positions(size_t first, int slope) {
    RETURN_EACH(vec, (Reals)((Words)(lane_numbers() * slope) + (FIRST_POSITION + word(first))));
}

// The lower or upper words of a register's worth of int64 numbers.
template <int half, int... lane>
inline Words words_of(const char *address, std::integer_sequence<int, lane...>) {
    if (VARIANT_DOUBLE && half) return Words{};
    Words first = read<Words>(address);
    return PICK(PERMUTE(first, read<Words>(address + REGISTER_BYTES), 2 * lane + half), first);
}

// Each label's position, but 0 if it is to be ignored, and NaN if it is no class.
inline vec label_positions(const Job *job, const char *labels) {
    word classes = job->shape[__builtin_ctzll(job->row_axes)], ignored = job->ignore_index;
    word ignored_high = PICK(job->ignore_index >> 32, 0);
    Words low = words_of<0>(labels, EACH_LANE), high = words_of<1>(labels, EACH_LANE);
    Words found = (low + FIRST_POSITION) | (Words)(low >= classes) | (Words)(high != 0);
    if (job->ignores) found &= (Words)(((low ^ ignored) | (high ^ ignored_high)) != 0);
    RETURN_EACH(vec, (Reals)found);
}

template <class Item>
inline void gather(char *to, const char *rows, ptrdiff_t along, ptrdiff_t next, size_t count,
                   Words indices) {
    for (size_t lane = 0; lane < count; lane++, rows += next)
        write(to + lane * sizeof(Item), read<Item>(rows + ptrdiff_t(indices[lane]) * along));
}

inline Words indices_of(vec positions, size_t length) {
    Words indices = (Words)positions.r[0] - FIRST_POSITION;
    return indices & (Words)(indices < word(length));
}

// From each of `count` rows, the entry at its position, or another if there is none.
SHARED vec load_at(char *rows, ptrdiff_t along, ptrdiff_t next, size_t count, size_t length,
                   Storage storage, vec wanted) {
    vec found = 0.0;
    if (length == 0) return found;
    bool is_across = next == 0 || (count == LANES && next == ptrdiff_t(item_bytes(storage)));
    if (is_across && length <= LANES) {  // looking at them all is quicker
        for (size_t index = 0; index < length; index++, rows += along) {
            vec column = next ? load(rows, storage) : load_repeated(rows, storage);
            found = where(positions(index, 0) == wanted, column, found);
        }
        return found;
    }
    Words indices = indices_of(wanted, length);
    char buffer[sizeof(vec)] = {};
    (storage == NATIVE ? gather<real> : gather<uint16_t>)(buffer, rows, along, next, count, indices);
    return load(buffer, storage);
}

// ---- One number for each of `count` rows, of a type that the loops do not take ----

// It is read as if it had been stored as `storage`.
SHARED vec load_converted(char *address, ptrdiff_t stride, Storage own, size_t count, Storage storage) {
    char buffer[sizeof(vec)] = {};
    convert_grid({buffer, ptrdiff_t(item_bytes(storage)), 0}, storage, {address, stride, 0}, own, 1, count);
    return load(buffer, storage);
}

SHARED void store_converted(char *address, ptrdiff_t stride, Storage own, size_t count, vec a) {
    convert_grid({address, stride, 0}, own, {(char *)&a, sizeof(real), 0}, NATIVE, 1, count);
}

SHARED vec load_converted_at(char *rows, ptrdiff_t along, ptrdiff_t next, Storage own, size_t count,
                             size_t length, Storage storage, vec wanted) {
    char buffer[LANES * sizeof(uint64_t)];
    size_t size = stored_bytes(own);
    auto fetch = size == 8 ? gather<uint64_t> : size == 4 ? gather<uint32_t>
               : size == 2 ? gather<uint16_t> : gather<uint8_t>;
    if (length == 0) return 0.0;
    fetch(buffer, rows, along, next, count, indices_of(wanted, length));
    return load_converted(buffer, size, own, count, storage);
}

}  // namespace lanes
}  // namespace
