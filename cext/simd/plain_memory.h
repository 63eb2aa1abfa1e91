// Memory access for 16-byte registers, which have no masked loads and gain little from streaming.
#pragma once
#define OCTAVE_STEPS 1
#define MASKED_REALS 0

namespace {
namespace reg {

inline Reals load_quads(const char *address, ptrdiff_t) { return read<Reals>(address); }
inline void store_quads(char *address, ptrdiff_t, Reals a) { write(address, a); }

inline Flags nonzero_bytes(const char *address) {
    Flags flags{};
    for (int i = 0; i < REGISTER_LANES; i++) flags[i] = -(address[i] != 0);
    return flags;
}

template <class T> inline void stream(char *address, T a) { write(address, a); }

#if !VARIANT_DOUBLE
inline Words widen(Halves a) { return __builtin_convertvector(a, Words); }
inline Halves narrow(Words a) { return __builtin_convertvector(a, Halves); }
#endif

}  // namespace reg
}  // namespace
