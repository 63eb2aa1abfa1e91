// One SIMD register of `real`, and the instruction set's own operations on it.
//
// The build compiles the kernels once per instruction set and precision. Everything is in an
// anonymous namespace, or the linker could hand one variant's code to another.
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if VARIANT_DOUBLE
#define PICK(single, double_) double_
#else
#define PICK(single, double_) single
#endif

#if defined(VARIANT_AVX512)
#define REGISTER_BYTES 64
#elif defined(VARIANT_AVX2)
#define REGISTER_BYTES 32
#else
#define REGISTER_BYTES 16
#endif

namespace {

using real = PICK(float, double);
using word = PICK(uint32_t, uint64_t);
using signed_word = PICK(int32_t, int64_t);

constexpr int REGISTER_LANES = REGISTER_BYTES / sizeof(real);
constexpr int FRACTION_BITS = PICK(23, 52);
constexpr int EXPONENT_BIAS = PICK(127, 1023);
constexpr word SIGN_BIT = word(1) << PICK(31, 63);

typedef real Reals __attribute__((vector_size(REGISTER_BYTES)));
typedef word Words __attribute__((vector_size(REGISTER_BYTES)));
typedef signed_word SignedWords __attribute__((vector_size(REGISTER_BYTES)));
typedef uint16_t Halves __attribute__((vector_size(REGISTER_LANES * 2)));

template <class T> inline T read(const void *address) {
    T value;
    memcpy(&value, address, sizeof value);
    return value;
}

template <class T> inline void write(void *address, T value) {
    memcpy(address, &value, sizeof value);
}

inline Reals splat(real value) { return value - Reals{}; }

// PERMUTE gives each of the template parameters `lane...` the lane of a, or then b, at `source`.
// CHOOSE takes its sources from a register.
constexpr auto EACH_LANE = std::make_integer_sequence<int, REGISTER_LANES>();
#ifdef __clang__
#define PERMUTE(a, b, source) __builtin_shufflevector(a, b, (source)...)
#define CHOOSE __builtin_shufflevector
#else
#define PERMUTE(a, b, source) __builtin_shuffle(a, b, Words{(source)...})
#define CHOOSE __builtin_shuffle
#endif

inline SignedWords lane_numbers() {
    static constexpr signed_word numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return read<SignedWords>(numbers);
}

}  // namespace

#if defined(VARIANT_AVX512)
#include "avx512.h"
#elif defined(VARIANT_AVX2)
#include "avx2.h"
#elif defined(VARIANT_NEON)
#include "neon.h"
#else
#include "generic.h"
#endif
