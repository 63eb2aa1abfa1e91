// The primitives of fastact/formulas/primitives.py, on one or two registers at once.
//
// Independent chains of instructions hide each other's latency. An elementwise loop gets them from
// two registers. A row loop gets them from taking a step of several passes, and wastes fewer lanes
// on short rows with one.
#pragma once
#include "register.h"

// Repeat a statement with i as each register's index. Unlike a loop, this costs no compile time.
#ifdef VARIANT_ROW_LOOPS
#define REGISTERS 1
#define EACH(...) { constexpr int i = 0; __VA_ARGS__; }
#else
#define REGISTERS 2
#define EACH(...) { constexpr int i = 0; __VA_ARGS__; } { constexpr int i = 1; __VA_ARGS__; }
#endif
#define RETURN_EACH(type, ...) type each; EACH(each.r[i] = __VA_ARGS__) return each

namespace {

constexpr int LANES = REGISTERS * REGISTER_LANES;

struct vec {
    Reals r[REGISTERS];
    vec() = default;
    vec(double value) { EACH(r[i] = splat(real(value))) }
    vec(int) = delete;  // an integer in a formula is a slip
};

struct mask {
    reg::Flags r[REGISTERS];
};

inline vec operator+(vec a, vec b) { RETURN_EACH(vec, a.r[i] + b.r[i]); }
inline vec operator-(vec a, vec b) { RETURN_EACH(vec, a.r[i] - b.r[i]); }
inline vec operator*(vec a, vec b) { RETURN_EACH(vec, a.r[i] * b.r[i]); }
inline vec operator/(vec a, vec b) { RETURN_EACH(vec, a.r[i] / b.r[i]); }
inline vec operator-(vec a) { RETURN_EACH(vec, -a.r[i]); }

inline mask operator<(vec a, vec b) { RETURN_EACH(mask, reg::less(a.r[i], b.r[i])); }
inline mask operator<=(vec a, vec b) { RETURN_EACH(mask, reg::less_equal(a.r[i], b.r[i])); }
inline mask operator>(vec a, vec b) { return b < a; }
inline mask operator>=(vec a, vec b) { return b <= a; }
inline mask operator==(vec a, vec b) { RETURN_EACH(mask, reg::equal(a.r[i], b.r[i])); }
inline mask operator!=(vec a, vec b) { RETURN_EACH(mask, reg::unequal(a.r[i], b.r[i])); }
inline mask operator&(mask a, mask b) { RETURN_EACH(mask, reg::both(a.r[i], b.r[i])); }
inline mask operator|(mask a, mask b) { RETURN_EACH(mask, reg::either(a.r[i], b.r[i])); }

template <size_t TERMS> struct Pieces {
    static constexpr int COUNT = 128 / sizeof(real);
    alignas(64) real centres[COUNT], coefficients[TERMS][COUNT];
    real slope, curve;
};

namespace lanes {

inline vec fma(vec a, vec b, vec c) { RETURN_EACH(vec, reg::fma(a.r[i], b.r[i], c.r[i])); }
inline vec fabs(vec a) { RETURN_EACH(vec, (Reals)((Words)a.r[i] & ~SIGN_BIT)); }
inline vec sqrt(vec a) { RETURN_EACH(vec, reg::sqrt(a.r[i])); }
inline vec at_least(vec a, vec limit) { RETURN_EACH(vec, reg::at_least(a.r[i], limit.r[i])); }
inline vec at_most(vec a, vec limit) { RETURN_EACH(vec, reg::at_most(a.r[i], limit.r[i])); }
inline vec where(mask m, vec a, vec b) { RETURN_EACH(vec, reg::where(m.r[i], a.r[i], b.r[i])); }
inline mask not_below(vec a, vec b) { RETURN_EACH(mask, reg::not_less(a.r[i], b.r[i])); }
inline vec power_of_two(vec n) { RETURN_EACH(vec, reg::power_of_two(n.r[i])); }
inline vec ldexp(vec a, vec n) { RETURN_EACH(vec, reg::ldexp(a.r[i], n.r[i])); }
inline vec exponent(vec a) { RETURN_EACH(vec, reg::exponent(a.r[i])); }

template <size_t SIZE> inline vec lookup(const real (&table)[SIZE], vec key) {
    RETURN_EACH(vec, reg::lookup(table, key.r[i]));
}

// The key's low bits hold n in fixed point. Shifted, its whole part adds to a step's exponent, and
// its fraction to the step's own bits, from which the table has taken that much beforehand.
inline Words stepped_bits(const real (&octave)[OCTAVE_STEPS], Reals key) {
    constexpr int SHIFT = FRACTION_BITS - __builtin_ctz(OCTAVE_STEPS);
    return (Words)reg::lookup(octave, key) + ((Words)key << SHIFT);
}
inline vec stepped_power(const real (&octave)[OCTAVE_STEPS], vec key) {
    RETURN_EACH(vec, (Reals)stepped_bits(octave, key.r[i]));
}
inline vec stepped_power_if(mask m, const real (&octave)[OCTAVE_STEPS], vec key) {
    RETURN_EACH(vec, (Reals)reg::only(m.r[i], stepped_bits(octave, key.r[i])));
}

inline vec with_sign(vec size, vec sign) {
    RETURN_EACH(vec, (Reals)((Words)size.r[i] | ((Words)sign.r[i] & SIGN_BIT)));
}

inline bool any_lane(mask m) {
    return __builtin_expect(reg::any(m.r[0], m.r[REGISTERS - 1]), false);
}

inline bool all_lanes(mask m) {
    return __builtin_expect(!reg::any(reg::Flags(~m.r[0]), reg::Flags(~m.r[REGISTERS - 1])), false);
}

inline vec upper_half(vec a) {
    RETURN_EACH(vec, (Reals)((Words)a.r[i] & ~word(0) << PICK(12, 27)));
}

inline vec exact_fma(vec a, vec b, vec c) {
    if (reg::FUSED) return fma(a, b, c);
    // Dekker's way: products of half-width factors are exact, and so is the error of a sum.
    vec a_high = upper_half(a), a_low = a - a_high, b_high = upper_half(b), b_low = b - b_high;
    vec product = a_high * b_high, rest = (a_high * b_low + a_low * b_high) + a_low * b_low;
    vec sum = product + c, part = sum - product;
    return sum + (rest + ((product - (sum - part)) + (c - part)));
}

// Horner's rule, highest power first. Taking the terms in pairs halves its chain of operations.
template <size_t TERMS, bool PAIRS, class Source> inline vec horner(vec x, Source coefficient) {
    vec total = coefficient(0), square = x * x;
#pragma GCC unroll 32
    for (size_t k = 1; k < TERMS; k++) {
        if (!PAIRS || k == TERMS - 1 || (k == 1 && TERMS % 2))
            total = fma(total, x, coefficient(k));
        else if ((TERMS - k) % 2)
            total = fma(total, square, fma(coefficient(k), x, coefficient(k + 1)));
    }
    return total;
}

template <size_t TERMS> inline vec polynomial(vec x, const real (&coefficients)[TERMS]) {
    constexpr bool PAIRS = reg::FUSED && TERMS > 8;
    return horner<TERMS, PAIRS>(x, [&](size_t k) { return vec(coefficients[k]); });
}

template <size_t TERMS> inline vec piecewise(vec a, const Pieces<TERMS> &pieces) {
    vec key = fma(a, fma(pieces.curve, a, pieces.slope), PICK(0x1.8p23, 0x1.8p52));
    auto coefficient = [&](size_t k) { return lookup(pieces.coefficients[k], key); };
    return horner<TERMS, (TERMS > 5)>(a - lookup(pieces.centres, key), coefficient);
}

}  // namespace lanes
}  // namespace
