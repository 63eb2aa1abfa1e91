// The primitives that look across the lanes of a `vec`. Each row has `width` of its lanes: one, a
// register's, or all.
#pragma once
#include "../jobs.h"
#include "vec.h"

namespace {
namespace lanes {

template <int distance, int... lane>
inline Reals swapped(Reals a, std::integer_sequence<int, lane...>) {
    return PERMUTE(a, a, lane ^ distance);
}

// The lower or upper halves of a's two registers, side by side.
template <int half, int... lane> inline Reals halves(vec a, std::integer_sequence<int, lane...>) {
    constexpr int HALF = REGISTER_LANES / 2;
    return PERMUTE(a.r[0], a.r[1], half * HALF + lane % HALF + lane / HALF * REGISTER_LANES);
}

// One half of a register, twice.
template <int half, int... lane> inline Reals doubled(Reals a, std::integer_sequence<int, lane...>) {
    return PERMUTE(a, a, half * REGISTER_LANES / 2 + lane % (REGISTER_LANES / 2));
}

// Reduces `a` and `b` together, where `combine(a, b, other_a, other_b)` updates the first two. Two
// rows share one register on the way. In the end, every lane has its row's result.
template <class Combine> inline void reduce(vec &a, vec &b, int width, Combine combine) {
    if (width == 1) return;
    Reals x = halves<0>(a, EACH_LANE), y = halves<0>(b, EACH_LANE);
    combine(x, y, halves<1>(a, EACH_LANE), halves<1>(b, EACH_LANE));
    auto level = [&](auto distance) {
        combine(x, y, swapped<distance>(x, EACH_LANE), swapped<distance>(y, EACH_LANE));
    };
    if constexpr (REGISTER_LANES > 8) level(std::integral_constant<int, 4>());
    if constexpr (REGISTER_LANES > 4) level(std::integral_constant<int, 2>());
    if constexpr (REGISTER_LANES > 2) level(std::integral_constant<int, 1>());
    if (width == LANES) {
        level(std::integral_constant<int, REGISTER_LANES / 2>());
        EACH(a.r[i] = x, b.r[i] = y)
    } else {
        EACH(a.r[i] = doubled<i>(x, EACH_LANE), b.r[i] = doubled<i>(y, EACH_LANE))
    }
}

inline vec sum_of_lanes(vec a, int width) {
    vec unused = a;
    reduce(a, unused, width, [](Reals &x, Reals &, Reals other, Reals) { x = x + other; });
    return a;
}

inline vec max_of_lanes(vec a, int width) {
    vec unused = a;
    reduce(a, unused, width, [](Reals &x, Reals &, Reals other, Reals) { x = reg::at_least(x, other); });
    return a;
}

// Every lane gets its row's largest `most`, and the sum of all else in `most` and `rest`.
inline void set_largest_apart(vec *most, vec *rest, int width) {
    reduce(*most, *rest, width, [](Reals &most, Reals &rest, Reals other_most, Reals other_rest) {
        rest = (rest + other_rest) + reg::at_most(most, other_most);
        most = reg::at_least(most, other_most);
    });
}

inline vec two_rows(real first, real last) { RETURN_EACH(vec, splat(i ? last : first)); }

// The rows' values, side by side in the first lanes.
inline vec one_per_row(vec a, int width) {
    if (width != 1) a.r[0][1] = a.r[1][0];
    return a;
}

// Positions are the normal numbers in order, so float32 tells far more than 2**24 of them apart.
constexpr word FIRST_POSITION = word(1) << FRACTION_BITS;

inline size_t index_in_lane(vec positions, int lane) {
    return word(read<word>((char *)&positions + lane * sizeof(word)) - FIRST_POSITION);
}

// The lower or upper words of a register's worth of int64 numbers.
template <int half, int... lane>
inline Words words_of(const char *address, bool repeated, std::integer_sequence<int, lane...>) {
    if (VARIANT_DOUBLE && half) return Words{};
    if (repeated) return Words{} + read<word>(address + half * sizeof(word));
    Words first = read<Words>(address);
    return PICK(PERMUTE(first, read<Words>(address + REGISTER_BYTES), 2 * lane + half), first);
}

// A label's position, but 0 if it is to be ignored, and NaN if it is no class. A register's labels
// are contiguous, or else one is `repeated`.
inline vec label_positions(const Job *job, const char *address, ptrdiff_t gap, bool repeated) {
    word classes = job->shape[__builtin_ctzll(job->row_axes)], ignored = job->ignore_index;
    word ignored_high = PICK(job->ignore_index >> 32, 0);
    auto convert = [&](const char *labels) {
        Words low = words_of<0>(labels, repeated, EACH_LANE);
        Words high = words_of<1>(labels, repeated, EACH_LANE);
        Words found = (low + FIRST_POSITION) | (Words)(low >= classes) | (Words)(high != 0);
        if (job->ignores) found &= (Words)(((low ^ ignored) | (high ^ ignored_high)) != 0);
        return (Reals)found;
    };
    RETURN_EACH(vec, convert(address + i * gap));
}

// The positions of each row's entries from `index` on.
inline vec positions(size_t index, int width) {
    RETURN_EACH(vec, (Reals)((Words)((lane_numbers() + i * REGISTER_LANES) & (width - 1)) +
                             (FIRST_POSITION + word(index))));
}

}  // namespace lanes
}  // namespace
