// AVX2 with FMA and F16C.
#pragma once
#include "portable.h"
#define OCTAVE_STEPS PICK(8, 1)
#define MASKED_REALS 1
#define X86(name) PICK(_mm256_##name##_ps, _mm256_##name##_pd)

namespace {
namespace reg {

constexpr bool FUSED = true;

inline bool any(Flags a, Flags b) { return X86(movemask)((Reals)(a | b)) != 0; }
inline Reals where(Flags flags, Reals a, Reals b) { return flags ? a : b; }

inline Flags nonzero_bytes(const char *address) {
    __m128i bytes = _mm_cvtsi64_si128(read<PICK(int64_t, uint32_t)>(address));
    return (Flags)((SignedWords)PICK(_mm256_cvtepu8_epi32, _mm256_cvtepu8_epi64)(bytes) > 0);
}

inline Reals fma(Reals a, Reals b, Reals c) { return X86(fmadd)(a, b, c); }
inline Reals sqrt(Reals a) { return X86(sqrt)(a); }
inline Reals at_least(Reals a, Reals limit) { return X86(max)(limit, a); }
inline Reals at_most(Reals a, Reals limit) { return X86(min)(limit, a); }

#if !VARIANT_DOUBLE
inline Reals lookup(const real (&table)[8], Reals key) {
    return _mm256_permutevar8x32_ps(read<Reals>(table), (__m256i)key);
}
#endif

inline Reals load_quads(const char *address, ptrdiff_t gap) {
    return (Reals)_mm256_set_m128(read<__m128>(address + gap), read<__m128>(address));
}
inline void store_quads(char *address, ptrdiff_t gap, Reals a) {
    write(address, _mm256_castps256_ps128((__m256)a));
    write(address + gap, _mm256_extractf128_ps((__m256)a, 1));
}

inline Reals load_some(const char *address, Flags lanes) {
    return X86(maskload)((const real *)address, (__m256i)lanes);
}
inline void store_some(char *address, Flags lanes, Reals a) {
    X86(maskstore)((real *)address, (__m256i)lanes, a);
}
inline void stream(char *address, Reals a) { X86(stream)((real *)address, a); }

#if !VARIANT_DOUBLE
inline Reals from_float16(Halves a) { return _mm256_cvtph_ps((__m128i)a); }
inline Halves to_float16(Reals a) { return (Halves)_mm256_cvtps_ph(a, _MM_FROUND_CUR_DIRECTION); }
inline Words widen(Halves a) { return (Words)_mm256_cvtepu16_epi32((__m128i)a); }
inline Halves narrow(Words a) {
    __m256i words = (__m256i)a;
    return (Halves)_mm_packus_epi32(_mm256_castsi256_si128(words),
                                    _mm256_extracti128_si256(words, 1));
}
inline void stream(char *address, Halves a) { _mm_stream_si128((__m128i *)address, (__m128i)a); }
#endif

}  // namespace reg
}  // namespace
