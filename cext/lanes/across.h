// The primitives that look across the lanes of a `vec`.
#pragma once
#include <utility>

#include "vec.h"

namespace {
namespace lanes {

template <int distance, int... lane> inline Reals swapped(Reals a, std::integer_sequence<int, lane...>) {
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

// Every lane gets the result.
template <class Combine> inline vec reduce(vec a, Combine combine) {
    Reals all = a.r[0];
    EACH(if (i) all = combine(all, a.r[i]))
    all = butterfly<REGISTER_LANES / 2>(all, combine);
    RETURN_EACH(vec, all);
}

inline vec sum_of_lanes(vec a) { return reduce(a, [](Reals x, Reals y) { return x + y; }); }
inline vec max_of_lanes(vec a) { return reduce(a, [](Reals x, Reals y) { return reg::at_least(x, y); }); }

// Positions are the normal numbers in order, so float32 tells far more than 2**24 of them apart.
constexpr word FIRST_POSITION = word(1) << FRACTION_BITS;

inline real position_of(size_t index) {
    word bits = FIRST_POSITION + word(index);
    return read<real>(&bits);
}

// The positions of entries index, index + spacing, and so on.
inline vec positions(size_t index, int spacing) {
    RETURN_EACH(vec, (Reals)((Words)((lane_numbers() + i * REGISTER_LANES) & -spacing) +
                             (FIRST_POSITION + word(index))));
}

}  // namespace lanes
}  // namespace
