// What every instruction set but AVX-512 does the same way, in the compiler's vector extensions.
#pragma once
#define MASKED_NARROW 0

namespace {
namespace reg {

constexpr bool TABLES = false;

using Flags = SignedWords;

inline Flags less(Reals a, Reals b) { return (Flags)(a < b); }
inline Flags not_less(Reals a, Reals b) { return ~less(a, b); }
inline Flags less_equal(Reals a, Reals b) { return (Flags)(a <= b); }
inline Flags equal(Reals a, Reals b) { return (Flags)(a == b); }
inline Flags unequal(Reals a, Reals b) { return (Flags)(a != b); }
inline Flags both(Flags a, Flags b) { return a & b; }
inline Flags either(Flags a, Flags b) { return a | b; }

inline Words only(Flags flags, Words a) { return a & (Words)flags; }

inline bool has_lane(Flags flags, int lane) { return flags[lane] != 0; }
inline Flags first_lanes(int count) { return (Flags)(lane_numbers() < signed_word(count)); }

// Adding this to a whole number leaves it in the low bits.
constexpr real INTO_LOW_BITS = PICK(0x1.8p23, 0x1.8p52);

inline Reals power_of_two(Reals n) {
    return (Reals)((Words)(n + (INTO_LOW_BITS + EXPONENT_BIAS)) << FRACTION_BITS);
}

// Two factors, since one cannot reach the subnormal numbers.
inline Reals ldexp(Reals a, Reals n) {
    Words sum = (Words)(n + (INTO_LOW_BITS + 2 * EXPONENT_BIAS)), half = sum >> 1;
    return a * (Reals)(half << FRACTION_BITS) * (Reals)((sum - half) << FRACTION_BITS);
}

inline Reals exponent(Reals a) {
    Words biased = (Words)a >> FRACTION_BITS;
    return (Reals)(biased | (Words)splat(INTO_LOW_BITS)) - (INTO_LOW_BITS + EXPONENT_BIAS);
}

template <size_t SIZE> inline Reals lookup(const real (&table)[SIZE], Reals key) {
    if constexpr (SIZE == 1) return splat(table[0]);
    Reals found{};
    for (int i = 0; i < REGISTER_LANES; i++) found[i] = table[((Words)key)[i] % SIZE];
    return found;
}

}  // namespace reg
}  // namespace
