// Rearranging memory with 16-byte shuffles, which every instruction set has.
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <utility>

namespace {

// Written so that the compiler vectorises it, given one of the strides as a constant.
template <class Item>
inline void copy_line(Item *to, ptrdiff_t to_stride, const Item *from, ptrdiff_t from_stride,
                      ptrdiff_t count) {
    typedef Item Unaligned __attribute__((aligned(1), may_alias));
    auto copy = [count](Unaligned *__restrict to, ptrdiff_t to_step,
                        const Unaligned *__restrict from, ptrdiff_t from_step)
                    __attribute__((always_inline)) {
                        for (ptrdiff_t i = 0; i < count; i++) to[i * to_step] = from[i * from_step];
                    };
    constexpr ptrdiff_t SIZE = sizeof(Item);
    if (to_stride % SIZE || from_stride % SIZE) {
        for (ptrdiff_t i = 0; i < count; i++)
            memcpy((char *)to + i * to_stride, (const char *)from + i * from_stride, SIZE);
    } else if (to_stride != SIZE) {
        from_stride == SIZE ? copy(to, to_stride / SIZE, from, 1)
                            : copy(to, to_stride / SIZE, from, from_stride / SIZE);
    } else if (from_stride == 0) {
        copy(to, 1, from, 0);
    } else if (from_stride == -SIZE) {
        copy(to, 1, from, -1);
    } else if (from_stride == 2 * SIZE) {
        copy(to, 1, from, 2);
    } else {
        copy(to, 1, from, from_stride / SIZE);
    }
}

// Alternates the lanes of a and b, from the lower or the upper half.
template <int half, class Line, int... lane>
inline Line zipped(Line a, Line b, std::integer_sequence<int, lane...>) {
    constexpr int SIDE = sizeof...(lane);
#ifdef __clang__
    return __builtin_shufflevector(a, b, ((half * SIDE + lane) / 2 + lane % 2 * SIDE)...);
#else
    return __builtin_shuffle(a, b, Line{((half * SIDE + lane) / 2 + lane % 2 * SIDE)...});
#endif
}

template <class Item>
inline void transpose_square(Item *to, ptrdiff_t to_stride, const Item *from,
                             ptrdiff_t from_stride) {
    typedef Item Line __attribute__((vector_size(16)));
    constexpr int SIDE = 16 / sizeof(Item);
    constexpr auto EACH_LANE = std::make_integer_sequence<int, SIDE>();
    Line lines[SIDE], mixed[SIDE];
#pragma GCC unroll 16
    for (int i = 0; i < SIDE; i++) memcpy(&lines[i], (const char *)from + i * from_stride, 16);
    // Interleaving the upper half of the lines with the lower, log2(SIDE) times, transposes them.
#pragma GCC unroll 4
    for (int round = 1; round < SIDE; round *= 2) {
#pragma GCC unroll 8
        for (int i = 0; i < SIDE / 2; i++) {
            mixed[2 * i] = zipped<0>(lines[i], lines[i + SIDE / 2], EACH_LANE);
            mixed[2 * i + 1] = zipped<1>(lines[i], lines[i + SIDE / 2], EACH_LANE);
        }
#pragma GCC unroll 16
        for (int i = 0; i < SIDE; i++) lines[i] = mixed[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < SIDE; i++) memcpy((char *)to + i * to_stride, &lines[i], 16);
}

}  // namespace
