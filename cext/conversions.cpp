// The loops that change the type of contiguous numbers, compiled once for each instruction set.
#include <type_traits>

#include "copies.h"
#include "loops.h"
#include "simd/memory.h"

namespace {

// The numbers that one step converts. Its loops have a fixed length, and the compiler vectorises them.
constexpr int STEP = 64;

struct Boolean { uint8_t bits; };
struct Float16 { uint16_t bits; };
struct BFloat16 { uint16_t bits; };

template <class T> constexpr Storage HALF = STORAGE_F32;
template <> constexpr Storage HALF<Float16> = STORAGE_F16;
template <> constexpr Storage HALF<BFloat16> = STORAGE_BF16;
template <class T> constexpr bool IS_HALF = HALF<T> != STORAGE_F32;

template <class From> inline From value_of(From number) { return number; }
inline int8_t value_of(Boolean flag) { return flag.bits != 0; }

// Rounding twice could break a tie that the first rounding made. So on its way to 16 bits, a double is
// rounded to odd, at 13 bits, which float32 holds even among the subnormal numbers of bfloat16.
inline double rounded_to_odd(double value) {
    constexpr uint64_t DROPPED = (uint64_t(1) << 40) - 1;
    uint64_t bits = read<uint64_t>(&value);
    bits = (bits | ((bits & DROPPED) + DROPPED)) & ~DROPPED;
    return read<double>(&bits);
}

template <class To, class From, bool TO_ODD = false>
inline void cast_step(char *__restrict to, const char *__restrict from) {
    _Pragma("GCC unroll 1") for (int i = 0; i < STEP; i++) {
        auto value = value_of(read<From>(from + i * sizeof(From)));
        if constexpr (TO_ODD) value = rounded_to_odd(value);
        write(to + i * sizeof(To), To(value));
    }
}

// The 16-bit types go by way of float32.
template <class To, class From> inline void convert_step(char *to, const char *from) {
    if constexpr (!IS_HALF<To> && !IS_HALF<From>) {
        cast_step<To, From>(to, from);
    } else {
        constexpr bool reads = IS_HALF<From> || std::is_same_v<From, float>;
        constexpr bool writes = IS_HALF<To> || std::is_same_v<To, float>;
        char singles[STEP * sizeof(float)];
        if constexpr (!reads) cast_step<float, From, std::is_same_v<From, double>>(singles, from);
        _Pragma("GCC unroll 8") for (int i = 0; i < STEP; i += LANES) {
            vec value = lanes::load(reads ? from + i * sizeof(From) : singles + i * sizeof(float), HALF<From>);
            // Rounding to bfloat16 could carry a NaN's payload into its sign.
            if (HALF<To> == STORAGE_BF16) value = lanes::where(value == value, value, __builtin_nan(""));
            lanes::store(writes ? to + i * sizeof(To) : singles + i * sizeof(float), HALF<To>, value, false);
        }
        if constexpr (!writes) cast_step<To, float>(to, singles);
    }
}

template <class Item> inline void swap_step(char *__restrict to, const char *__restrict from) {
    for (int i = 0; i < STEP; i++) {
        uint64_t bits = read<Item>(from + i * sizeof(Item));
        write(to + i * sizeof(Item), Item(sizeof(Item) == 2   ? __builtin_bswap16(bits)
                                          : sizeof(Item) == 4 ? __builtin_bswap32(bits)
                                                              : __builtin_bswap64(bits)));
    }
}

// Memory is idle while the kernel works on a buffer, unless this has asked for the next.
template <size_t SIZE> inline void fetch_ahead(const char *step) {
    constexpr size_t LINE = 64, AHEAD = 8192;
    for (size_t line = 0; line < STEP * SIZE; line += LINE) fetch_line(step + line + AHEAD);
}

// The last step overlaps the one before. Fewer numbers than a step are padded.
template <size_t TO, size_t FROM, void (*step)(char *, const char *)>
__attribute__((flatten, noinline)) void in_steps(char *to, const char *from, size_t count) {
    if (count < STEP) {
        char padded[STEP * FROM] = {}, result[STEP * TO];
        memcpy(padded, from, count * FROM);
        step(result, padded);
        memcpy(to, result, count * TO);
        return;
    }
    for (size_t next = 0; next < count; next += STEP) {
        size_t first = next + STEP > count ? count - STEP : next;
        // The other side is usually a buffer of float32.
        FROM == 4 && TO == 2 ? fetch_ahead<TO>(to + first * TO) : fetch_ahead<FROM>(from + first * FROM);
        step(to + first * TO, from + first * FROM);
    }
}

template <class To, class From>
constexpr Converter convert = in_steps<sizeof(To), sizeof(From), convert_step<To, From>>;
template <class Item> constexpr Converter swap = in_steps<sizeof(Item), sizeof(Item), swap_step<Item>>;

}  // namespace

// In the order of `Storage`.
#define FROM_EACH(To)                                                                              \
    {convert<To, float>,   convert<To, double>,   convert<To, Float16>, convert<To, BFloat16>,     \
     convert<To, Boolean>, convert<To, int8_t>,   convert<To, uint8_t>, convert<To, int16_t>,      \
     convert<To, uint16_t>, convert<To, int32_t>, convert<To, uint32_t>, convert<To, int64_t>,     \
     convert<To, uint64_t>}

extern "C" const Conversions VARIANT_TABLE = {
    {FROM_EACH(float), FROM_EACH(double), FROM_EACH(Float16), FROM_EACH(BFloat16)},
    {swap<uint16_t>, swap<uint32_t>, swap<uint64_t>},
};
