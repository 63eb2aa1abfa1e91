// NEON, on 64-bit Arm.
#pragma once
#include "portable.h"

#include "plain_memory.h"

namespace {
namespace reg {

constexpr bool FUSED = true;

inline bool any(Flags a, Flags b) { return vmaxvq_u32((uint32x4_t)(a | b)) != 0; }
inline Reals where(Flags flags, Reals a, Reals b) {
    return PICK(vbslq_f32, vbslq_f64)((PICK(uint32x4_t, uint64x2_t))flags, a, b);
}

inline Reals fma(Reals a, Reals b, Reals c) { return PICK(vfmaq_f32, vfmaq_f64)(c, a, b); }
inline Reals sqrt(Reals a) { return PICK(vsqrtq_f32, vsqrtq_f64)(a); }
// NEON's own max and min would not ignore a NaN limit.
inline Reals at_least(Reals a, Reals limit) { return where(less(a, limit), limit, a); }
inline Reals at_most(Reals a, Reals limit) { return where(less(limit, a), limit, a); }

#if !VARIANT_DOUBLE
inline Reals from_float16(Halves a) { return vcvt_f32_f16((float16x4_t)a); }
inline Halves to_float16(Reals a) { return (Halves)vcvt_f16_f32(a); }
#endif

}  // namespace reg
}  // namespace
