// Moving a `vec` to and from memory, in any storage type.
#pragma once
#include "../jobs.h"
#include "vec.h"

namespace {
namespace lanes {

constexpr Storage NATIVE = PICK(STORAGE_F32, STORAGE_F64);

inline mask first_lanes(int count) { RETURN_EACH(mask, reg::first_lanes(count - i * REGISTER_LANES)); }

#if !VARIANT_DOUBLE
struct Packed {
    Halves r[REGISTERS];
};

inline vec unpack(Packed a, Storage storage) {
    if (storage == STORAGE_F16) {
        RETURN_EACH(vec, reg::from_float16(a.r[i]));
    }
    RETURN_EACH(vec, (Reals)(reg::widen(a.r[i]) << 16));
}

// Rounds the upper half of each word to nearest even. A NaN stays one: its payload came from a
// bfloat16 or the hardware, so its lower half is 0.
inline Words to_bfloat16(Reals a) { return (Words)a + 0x7fff + ((Words)a >> 16 & 1); }

inline Packed pack(vec a, Storage storage) {
    if (storage == STORAGE_F16) {
        RETURN_EACH(Packed, reg::to_float16(a.r[i]));
    }
    RETURN_EACH(Packed, reg::narrow(to_bfloat16(a.r[i]) >> 16));
}
#endif

// ---- All lanes ----

inline vec load(const char *address, Storage storage) {
#if !VARIANT_DOUBLE
    if (storage != NATIVE) {
        Packed a;
        EACH(a.r[i] = read<Halves>(address + i * sizeof(Halves)))
        return unpack(a, storage);
    }
#endif
    RETURN_EACH(vec, read<Reals>(address + i * sizeof(Reals)));
}

template <class Registers>
inline void put(char *address, Registers a, bool streaming) {
    if (__builtin_expect(streaming, false)) {
        EACH(reg::stream(address + i * sizeof a.r[i], a.r[i]))
    } else {
        EACH(write(address + i * sizeof a.r[i], a.r[i]))
    }
}

// Streaming goes past the caches. It needs an aligned address, and `end_streaming` afterwards.
inline void store(char *address, Storage storage, vec a, bool streaming) {
#if !VARIANT_DOUBLE
    if (storage != NATIVE) return put(address, pack(a, storage), streaming);
#endif
    put(address, a, streaming);
}

// A contiguous vec of 16-bit numbers, for work in which the order of the lanes is of no account.
// bfloat16 then needs no shuffles: one register takes the even numbers, the next the odd.
inline vec load_in_any_order(const char *address, Storage storage) {
    if (VARIANT_DOUBLE || storage != STORAGE_BF16) return load(address, storage);
    Words both = read<Words>(address);
    RETURN_EACH(vec, (Reals)(i ? both & 0xffff0000 : both << 16));
}

inline void store_in_any_order(char *address, Storage storage, vec a, bool streaming) {
#if !VARIANT_DOUBLE
    if (storage == STORAGE_BF16) {
        Reals both = (Reals)(to_bfloat16(a.r[0]) >> 16 | (to_bfloat16(a.r[REGISTERS - 1]) & 0xffff0000));
        return __builtin_expect(streaming, false) ? reg::stream(address, both)
                                                  : write(address, both);
    }
#endif
    store(address, storage, a, streaming);
}

// One number in all lanes.
inline vec load_repeated(const char *address, Storage storage) {
#if !VARIANT_DOUBLE
    if (storage != NATIVE) {
        Packed a;
        EACH(a.r[i] = Halves{} + read<uint16_t>(address))
        return unpack(a, storage);
    }
#endif
    RETURN_EACH(vec, splat(read<real>(address)));
}

inline mask nonzero_bytes(const char *address) {
    RETURN_EACH(mask, reg::nonzero_bytes(address + i * REGISTER_LANES));
}

inline void prefetch(const char *address) {
    EACH(__builtin_prefetch(address + i * sizeof(Reals)))
    asm volatile("");  // or GCC finds that the call has no effect, and drops it
}

// ---- Some lanes, with any stride. No other memory is touched, and the other lanes load as 0. ----

// Whether the instruction set does that itself, for contiguous numbers.
inline bool masks_memory(Storage storage) {
    return storage == NATIVE ? MASKED_REALS : MASKED_NARROW;
}

// If not, the lanes go one by one through a contiguous buffer.
template <class Item, bool LOADING>
__attribute__((noinline)) void copy_lanes(char *buffer, char *address, ptrdiff_t stride, mask some) {
    if (LOADING) memset(buffer, 0, LANES * sizeof(Item));
    for (int i = 0; i < REGISTERS; i++) {
        for (int lane = 0; lane < REGISTER_LANES && reg::has_lane(some.r[i], lane); lane++) {
            char *near = buffer + (i * REGISTER_LANES + lane) * sizeof(Item);
            char *far = address + (i * REGISTER_LANES + lane) * stride;
            memcpy(LOADING ? near : far, LOADING ? far : near, sizeof(Item));
        }
    }
}

inline vec load_some(char *address, ptrdiff_t stride, Storage storage, mask some) {
#if MASKED_REALS
    if (storage == NATIVE && stride == sizeof(real)) {
        RETURN_EACH(vec, reg::load_some(address + i * sizeof(Reals), some.r[i]));
    }
#endif
#if MASKED_NARROW && !VARIANT_DOUBLE
    if (storage != NATIVE && stride == 2) {
        Packed a;
        EACH(a.r[i] = reg::load_some_halves(address + i * sizeof(Halves), some.r[i]))
        return unpack(a, storage);
    }
#endif
    char buffer[sizeof(vec)];
    auto copy = storage == NATIVE ? copy_lanes<real, true> : copy_lanes<uint16_t, true>;
    copy(buffer, address, stride, some);
    return load(buffer, storage);
}

inline void store_some(char *address, ptrdiff_t stride, Storage storage, mask some, vec a) {
#if MASKED_REALS
    if (storage == NATIVE && stride == sizeof(real)) {
        EACH(reg::store_some(address + i * sizeof(Reals), some.r[i], a.r[i]))
        return;
    }
#endif
#if MASKED_NARROW && !VARIANT_DOUBLE
    if (storage != NATIVE && stride == 2) {
        Packed packed = pack(a, storage);
        EACH(reg::store_some(address + i * sizeof(Halves), some.r[i], packed.r[i]))
        return;
    }
#endif
    char buffer[sizeof(vec)];
    store(buffer, storage, a, false);
    auto copy = storage == NATIVE ? copy_lanes<real, false> : copy_lanes<uint16_t, false>;
    copy(buffer, address, stride, some);
}

inline mask some_nonzero_bytes(char *address, ptrdiff_t stride, mask some) {
#if MASKED_NARROW
    if (stride == 1) {
        RETURN_EACH(mask, reg::some_nonzero_bytes(address + i * REGISTER_LANES, some.r[i]));
    }
#endif
    char buffer[LANES];
    copy_lanes<char, true>(buffer, address, stride, some);
    return nonzero_bytes(buffer);
}

}  // namespace lanes
}  // namespace
