// AVX-512: masks have registers of their own, and a table of two registers is one instruction away.
#pragma once
#define OCTAVE_STEPS PICK(32, 16)
#define MASKED_REALS 1
#define MASKED_NARROW 1  // halves and bytes
#define X86(name) PICK(_mm512_##name##_ps, _mm512_##name##_pd)

namespace {
namespace reg {

constexpr bool TABLES = true, FUSED = true;

using Flags = PICK(__mmask16, __mmask8);

template <int predicate> inline Flags compare(Reals a, Reals b) {
    return PICK(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(a, b, predicate);
}
inline Flags less(Reals a, Reals b) { return compare<_CMP_LT_OQ>(a, b); }
inline Flags not_less(Reals a, Reals b) { return compare<_CMP_NLT_UQ>(a, b); }
inline Flags less_equal(Reals a, Reals b) { return compare<_CMP_LE_OQ>(a, b); }
inline Flags equal(Reals a, Reals b) { return compare<_CMP_EQ_OQ>(a, b); }
inline Flags unequal(Reals a, Reals b) { return compare<_CMP_NEQ_UQ>(a, b); }
inline Flags both(Flags a, Flags b) { return PICK(_kand_mask16, _kand_mask8)(a, b); }
inline Flags either(Flags a, Flags b) { return PICK(_kor_mask16, _kor_mask8)(a, b); }
inline bool has_lane(Flags flags, int lane) { return flags >> lane & 1; }
inline bool any(Flags a, Flags b) { return !PICK(_kortestz_mask16_u8, _kortestz_mask8_u8)(a, b); }
inline Reals where(Flags flags, Reals a, Reals b) { return X86(mask_mov)(b, flags, a); }

inline Words only(Flags flags, Words a) {
    a = (Words)PICK(_mm512_maskz_mov_epi32, _mm512_maskz_mov_epi64)(flags, (__m512i)a);
    asm("" : "+v"(a));  // or GCC drops the mask, if a later result has the same one
    return a;
}

inline Flags first_lanes(int count) { return Flags(_bzhi_u32(~0u, count < 0 ? 0 : count)); }

inline Flags nonzero_bytes(const char *address) {
    __m128i bytes = PICK(read<__m128i>(address), _mm_cvtsi64_si128(read<int64_t>(address)));
    return Flags(_mm_test_epi8_mask(bytes, bytes));
}

inline Flags some_nonzero_bytes(const char *address, Flags lanes) {
    __m128i bytes = _mm_maskz_loadu_epi8(lanes, address);
    return Flags(_mm_test_epi8_mask(bytes, bytes));
}

inline Reals fma(Reals a, Reals b, Reals c) { return X86(fmadd)(a, b, c); }
inline Reals sqrt(Reals a) { return X86(sqrt)(a); }
inline Reals at_least(Reals a, Reals limit) { return X86(max)(limit, a); }
inline Reals at_most(Reals a, Reals limit) { return X86(min)(limit, a); }
inline Reals ldexp(Reals a, Reals n) { return X86(scalef)(a, n); }
inline Reals power_of_two(Reals n) { return ldexp(splat(1), n); }
inline Reals exponent(Reals a) { return X86(getexp)(a); }

template <size_t SIZE> inline Reals lookup(const real (&table)[SIZE], Reals key) {
    static_assert(SIZE == REGISTER_LANES || SIZE == 2 * REGISTER_LANES);
    if constexpr (SIZE == REGISTER_LANES)
        return X86(permutexvar)((__m512i)key, read<Reals>(table));
    else
        return X86(permutex2var)(read<Reals>(table), (__m512i)key, read<Reals>(table + SIZE / 2));
}

inline Reals load_quads(const char *address, ptrdiff_t gap) {
    __m512 all = _mm512_castps128_ps512(read<__m128>(address));
    all = _mm512_insertf32x4(all, read<__m128>(address + gap), 1);
    all = _mm512_insertf32x4(all, read<__m128>(address + 2 * gap), 2);
    return (Reals)_mm512_insertf32x4(all, read<__m128>(address + 3 * gap), 3);
}
inline void store_quads(char *address, ptrdiff_t gap, Reals a) {
    write(address, _mm512_castps512_ps128((__m512)a));
    write(address + gap, _mm512_extractf32x4_ps((__m512)a, 1));
    write(address + 2 * gap, _mm512_extractf32x4_ps((__m512)a, 2));
    write(address + 3 * gap, _mm512_extractf32x4_ps((__m512)a, 3));
}

inline Reals load_some(const char *address, Flags lanes) {
    return X86(maskz_loadu)(lanes, address);
}
inline void store_some(char *address, Flags lanes, Reals a) { X86(mask_storeu)(address, lanes, a); }
inline void stream(char *address, Reals a) { X86(stream)((real *)address, a); }

#if !VARIANT_DOUBLE
inline Halves load_some_halves(const char *address, Flags lanes) {
    return (Halves)_mm256_maskz_loadu_epi16(lanes, address);
}
inline void store_some(char *address, Flags lanes, Halves a) {
    _mm256_mask_storeu_epi16(address, lanes, (__m256i)a);
}
inline Reals from_float16(Halves a) { return _mm512_cvtph_ps((__m256i)a); }
inline Halves to_float16(Reals a) { return (Halves)_mm512_cvtps_ph(a, _MM_FROUND_CUR_DIRECTION); }
inline Words widen(Halves a) { return (Words)_mm512_cvtepu16_epi32((__m256i)a); }
inline Halves narrow(Words a) { return (Halves)_mm512_cvtepi32_epi16((__m512i)a); }
inline void stream(char *address, Halves a) { _mm256_stream_si256((__m256i *)address, (__m256i)a); }
#endif

}  // namespace reg
}  // namespace
