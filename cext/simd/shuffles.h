// Rearranging memory with 16-byte shuffles, which every instruction set has.
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, decltype(a){__VA_ARGS__})
#endif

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

template <class Item>
inline void transpose_square(Item *to, ptrdiff_t to_stride, const Item *from,
                             ptrdiff_t from_stride) {
    typedef Item Line __attribute__((vector_size(16)));
    constexpr int SIDE = 16 / sizeof(Item);
    Line lines[SIDE], mixed[SIDE];
#pragma GCC unroll 16
    for (int i = 0; i < SIDE; i++) memcpy(&lines[i], (const char *)from + i * from_stride, 16);
    // Interleaving the upper half of the lines with the lower, log2(SIDE) times, transposes them.
#pragma GCC unroll 4
    for (int round = 1; round < SIDE; round *= 2) {
#pragma GCC unroll 8
        for (int i = 0; i < SIDE / 2; i++) {
            Line a = lines[i], b = lines[i + SIDE / 2];
            if constexpr (SIDE == 2) {
                mixed[2 * i] = SHUFFLE(a, b, 0, 2);
                mixed[2 * i + 1] = SHUFFLE(a, b, 1, 3);
            } else if constexpr (SIDE == 4) {
                mixed[2 * i] = SHUFFLE(a, b, 0, 4, 1, 5);
                mixed[2 * i + 1] = SHUFFLE(a, b, 2, 6, 3, 7);
            } else if constexpr (SIDE == 16) {
                mixed[2 * i] = SHUFFLE(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
                mixed[2 * i + 1] =
                    SHUFFLE(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
            } else {
                mixed[2 * i] = SHUFFLE(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
                mixed[2 * i + 1] = SHUFFLE(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
            }
        }
#pragma GCC unroll 16
        for (int i = 0; i < SIDE; i++) lines[i] = mixed[i];
    }
#pragma GCC unroll 16
    for (int i = 0; i < SIDE; i++) memcpy((char *)to + i * to_stride, &lines[i], 16);
}

}  // namespace
