// Transposing `real`s a register at a time, so that a vec can lie across short rows.
#pragma once
#include "register.h"

#define UNROLLED _Pragma("GCC unroll 4")

namespace {
namespace lanes {

constexpr int QUAD = 16 / sizeof(real);  // the lanes among which shuffles are cheapest

// Alternates the lanes of a and b, from the lower or the upper half of each quad.
template <int half, int... lane>
inline Reals interleaved(Reals a, Reals b, std::integer_sequence<int, lane...>) {
    return PERMUTE(a, b, lane / QUAD * QUAD + (half * QUAD + lane % QUAD) / 2 + lane % 2 * REGISTER_LANES);
}

inline void transpose_quads(Reals (&lines)[QUAD]) {
    UNROLLED for (int round = 1; round < QUAD; round *= 2) {
        Reals mixed[QUAD];
        UNROLLED for (int i = 0; i < QUAD / 2; i++) {
            mixed[2 * i] = interleaved<0>(lines[i], lines[i + QUAD / 2], EACH_LANE);
            mixed[2 * i + 1] = interleaved<1>(lines[i], lines[i + QUAD / 2], EACH_LANE);
        }
        UNROLLED for (int i = 0; i < QUAD; i++) lines[i] = mixed[i];
    }
}

// `rows` holds `count` lines of `length`, and `columns` the reverse. The last blocks overlap.
template <bool TO_COLUMNS>
inline void transpose(char *rows, ptrdiff_t row_stride, char *columns, ptrdiff_t column_stride,
                      size_t count, size_t length) {
    for (size_t next_row = 0; next_row < count; next_row += REGISTER_LANES) {
        ptrdiff_t row = next_row + REGISTER_LANES > count ? count - REGISTER_LANES : next_row;
        for (size_t next_column = 0; next_column < length; next_column += QUAD) {
            ptrdiff_t column = next_column + QUAD > length ? length - QUAD : next_column;
            char *quads = rows + row * row_stride + column * sizeof(real);
            char *whole = columns + column * column_stride + row * sizeof(real);
            Reals lines[QUAD];
            UNROLLED for (int i = 0; i < QUAD; i++)
                lines[i] = TO_COLUMNS ? reg::load_quads(quads + i * row_stride, QUAD * row_stride)
                                      : read<Reals>(whole + i * column_stride);
            transpose_quads(lines);
            UNROLLED for (int i = 0; i < QUAD; i++)
                TO_COLUMNS ? write(whole + i * column_stride, lines[i])
                           : reg::store_quads(quads + i * row_stride, QUAD * row_stride, lines[i]);
        }
    }
}

// Register `index` of the transpose of two or three registers, which hold lines of `length`.
template <int count, int length, int index, int... lane>
inline Reals regrouped(const Reals (&from)[count], std::integer_sequence<int, lane...>) {
    constexpr int ALL = count * REGISTER_LANES, LINES = ALL / length, TWO = 2 * REGISTER_LANES;
#define PLACE (index * REGISTER_LANES + lane)
#define SOURCE (PLACE % LINES * length + PLACE / LINES)
    Reals found = PERMUTE(from[0], from[1], SOURCE % TWO);
    if (count == 2) return found;
    return PERMUTE(found, from[count - 1], SOURCE < TWO ? lane : SOURCE - REGISTER_LANES);
#undef SOURCE
#undef PLACE
}

// Rows of two or three, with no gaps between them, are too short for quads.
template <bool TO_COLUMNS, int length>
inline void transpose_narrow(char *rows, char *columns, ptrdiff_t column_stride, size_t count) {
    constexpr int LINE = TO_COLUMNS ? length : REGISTER_LANES;
    for (size_t next_row = 0; next_row < count; next_row += REGISTER_LANES) {
        size_t row = next_row + REGISTER_LANES > count ? count - REGISTER_LANES : next_row;
        auto place = [&](bool is_column, int i) {
            return is_column ? columns + i * column_stride + row * sizeof(real)
                             : rows + row * length * sizeof(real) + i * REGISTER_BYTES;
        };
        Reals from[length];
        UNROLLED for (int i = 0; i < length; i++) from[i] = read<Reals>(place(!TO_COLUMNS, i));
        write(place(TO_COLUMNS, 0), regrouped<length, LINE, 0>(from, EACH_LANE));
        write(place(TO_COLUMNS, 1), regrouped<length, LINE, 1>(from, EACH_LANE));
        if (length == 3) write(place(TO_COLUMNS, 2), regrouped<length, LINE, length - 1>(from, EACH_LANE));
    }
}

template <bool TO_COLUMNS>
inline bool transposed(char *rows, ptrdiff_t row_stride, char *columns, ptrdiff_t column_stride,
                       size_t count, size_t length) {
    bool is_dense = row_stride == ptrdiff_t(length * sizeof(real));
    if (count < REGISTER_LANES) return false;
    if (is_dense && length == 2)
        transpose_narrow<TO_COLUMNS, 2>(rows, columns, column_stride, count);
    else if (is_dense && length == 3)
        transpose_narrow<TO_COLUMNS, 3>(rows, columns, column_stride, count);
    else if (length >= QUAD)
        transpose<TO_COLUMNS>(rows, row_stride, columns, column_stride, count, length);
    else
        return false;
    return true;
}

// `source` is contiguous along its rows, and `to` across them. Fails if the block is too small.
__attribute__((flatten)) inline bool transpose(char *to, ptrdiff_t to_along, char *source,
                                               ptrdiff_t source_next, size_t rows, size_t columns) {
    return transposed<true>(source, source_next, to, to_along, rows, columns) ||
           transposed<false>(to, to_along, source, source_next, columns, rows);
}

}  // namespace lanes
}  // namespace
