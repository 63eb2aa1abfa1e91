// Memory access for 16-byte registers, which have no masked loads and gain little from streaming.
#pragma once

namespace {
namespace reg {

constexpr bool MASKED_MEMORY = false;

inline Flags nonzero_bytes(const char *address) {
    Flags flags{};
    for (int i = 0; i < REGISTER_LANES; i++) flags[i] = -(address[i] != 0);
    return flags;
}

inline Reals load_some(const char *address, Flags lanes) {
    Reals a{};
    for (int i = 0; i < REGISTER_LANES && lanes[i]; i++) a[i] = read<real>(address + i * sizeof(real));
    return a;
}
inline void store_some(char *address, Flags lanes, Reals a) {
    for (int i = 0; i < REGISTER_LANES && lanes[i]; i++) write<real>(address + i * sizeof(real), a[i]);
}
template <class T> inline void stream(char *address, T a) { write(address, a); }
inline void end_streaming() {}

#if !VARIANT_DOUBLE
inline Words widen(Halves a) { return __builtin_convertvector(a, Words); }
inline Halves narrow(Words a) { return __builtin_convertvector(a, Halves); }
#endif

}  // namespace reg
}  // namespace
