// The primitives that look across the lanes of a `vec`. Each row has `width` of its lanes: one, a
// register's, or all.
#pragma once
#include <utility>

#include "vec.h"

namespace {
namespace lanes {

template <int distance, int... lane>
inline Reals swapped(Reals a, std::integer_sequence<int, lane...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, a, (lane ^ distance)...);
#else
    return __builtin_shuffle(a, Words{lane ^ distance...});
#endif
}

template <int distance, class Combine> inline Reals butterfly(Reals a, Combine combine) {
    a = combine(a, swapped<distance>(a, std::make_integer_sequence<int, REGISTER_LANES>()));
    if constexpr (distance > 1) return butterfly<distance / 2>(a, combine);
    return a;
}

// Every lane gets its row's result.
template <class Combine> inline vec reduce(vec a, int width, Combine combine) {
    if (width == 1) return a;
    if (width == LANES) a.r[0] = a.r[1] = combine(a.r[0], a.r[1]);
    RETURN_EACH(vec, butterfly<REGISTER_LANES / 2>(a.r[i], combine));
}

inline vec sum_of_lanes(vec a, int width) {
    return reduce(a, width, [](Reals x, Reals y) { return x + y; });
}
inline vec max_of_lanes(vec a, int width) {
    return reduce(a, width, [](Reals x, Reals y) { return reg::at_least(x, y); });
}

inline vec two_rows(real first, real last) { RETURN_EACH(vec, splat(i ? last : first)); }

// The rows' values, side by side in the first lanes.
inline vec one_per_row(vec a, int width) {
    if (width != 1) a.r[0][1] = a.r[1][0];
    return a;
}

// Positions are the normal numbers in order, so float32 tells far more than 2**24 of them apart.
constexpr word FIRST_POSITION = word(1) << FRACTION_BITS;

inline real position_of(size_t index) {
    word bits = FIRST_POSITION + word(index);
    return read<real>(&bits);
}

// The positions of each row's entries from `index` on.
inline vec positions(size_t index, int width) {
    RETURN_EACH(vec, (Reals)((Words)((lane_numbers() + i * REGISTER_LANES) & (width - 1)) +
                             (FIRST_POSITION + word(index))));
}

}  // namespace lanes
}  // namespace
