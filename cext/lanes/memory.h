// Moving a `vec` to and from memory, in any storage type.
#pragma once
#include "../jobs.h"
#include "vec.h"

namespace {
namespace lanes {

constexpr Storage NATIVE = PICK(STORAGE_F32, STORAGE_F64);

template <class T> inline void put(char *address, const T (&parts)[VARIANT_REGISTERS], bool streaming) {
    if (__builtin_expect(streaming, false)) {
        EACH(reg::stream(address + i * sizeof(T), parts[i]))
    } else {
        EACH(write(address + i * sizeof(T), parts[i]))
    }
}

#if !VARIANT_DOUBLE
inline Halves halves(const char *address, int index) {
    return read<Halves>(address + index * sizeof(Halves));
}

// A NaN stays one, since its payload came from a bfloat16 or the hardware: the low bits are 0.
inline Halves to_bfloat16(Reals a) {
    return reg::narrow(((Words)a + 0x7fff + ((Words)a >> 16 & 1)) >> 16);
}
#endif

inline vec load(const char *address, Storage storage) {
#if !VARIANT_DOUBLE
    if (__builtin_expect(storage != NATIVE, false)) {
        if (storage == STORAGE_F16) { RETURN_EACH(vec, reg::from_float16(halves(address, i))); }
        RETURN_EACH(vec, (Reals)(reg::widen(halves(address, i)) << 16));
    }
#endif
    RETURN_EACH(vec, read<Reals>(address + i * sizeof(Reals)));
}

// Streaming goes past the caches. It needs an aligned address, and `end_streaming` afterwards.
inline void store(char *address, Storage storage, vec a, bool streaming) {
#if !VARIANT_DOUBLE
    if (__builtin_expect(storage != NATIVE, false)) {
        Halves packed[VARIANT_REGISTERS];
        if (storage == STORAGE_F16) {
            EACH(packed[i] = reg::to_float16(a.r[i]))
        } else {
            EACH(packed[i] = to_bfloat16(a.r[i]))
        }
        return put(address, packed, streaming);
    }
#endif
    put(address, a.r, streaming);
}

inline void prefetch(const char *address) {
    EACH(if (i * sizeof(Reals) % 64 == 0) __builtin_prefetch(address + i * sizeof(Reals)))
}

inline mask first_lanes(int count) { RETURN_EACH(mask, reg::first_lanes(count, i)); }

// These two touch the first `count` numbers alone, which are stored as `real`.
inline vec load_first(const char *address, int count) {
    RETURN_EACH(vec, reg::load_some(address + i * sizeof(Reals), reg::first_lanes(count, i)));
}
inline void store_first(char *address, int count, vec a) {
    EACH(reg::store_some(address + i * sizeof(Reals), reg::first_lanes(count, i), a.r[i]))
}

inline mask nonzero_bytes(const char *address) {
    RETURN_EACH(mask, reg::nonzero_bytes(address + i * REGISTER_LANES));
}

}  // namespace lanes
}  // namespace
