// Each copy takes the widest vectors that fit. Its last vector overlaps the one before.
//
// Grids pass by reference, and a loop reads their fields one by one. A wide copy of fields that were
// just stored would wait for every store of the loop before.
#include "copies.h"

#include "simd/shuffles.h"

namespace {

inline ptrdiff_t fitted(ptrdiff_t start, ptrdiff_t length, ptrdiff_t end) {
    return start + length > end ? end - length : start;
}

inline Grid fields_of(const Grid &grid) { return {grid.data, grid.along, grid.next}; }

template <class Item>
void copy_one_by_one(const Grid &to_grid, const Grid &source_grid, ptrdiff_t rows, ptrdiff_t columns) {
    Grid to = fields_of(to_grid), source = fields_of(source_grid);
    for (ptrdiff_t row = 0; row < rows; row++, to.data += to.next, source.data += source.next) {
        _Pragma("GCC unroll 4") for (ptrdiff_t i = 0; i < columns; i++)
            write(to.data + i * to.along, read<Item>(source.data + i * source.along));
    }
}

// The offset in `to` from which the vectors of one side straddle no cache lines. A source that is
// read backwards or with gaps is the caller's array, and further away than the buffer.
template <class Item, int STEP, int BYTES> ptrdiff_t first_aligned(const Grid &to, const Grid &source) {
    uintptr_t from = uintptr_t(source.data);
    uintptr_t bytes = STEP == -1 ? from + sizeof(Item) : STEP == 2 ? -from % BYTES / 2 : -uintptr_t(to.data);
    return bytes % BYTES & -sizeof(Item);
}

// `to` is contiguous along its rows, and `source` has this step.
template <class Item, int STEP, int BYTES = REGISTER_BYTES>
void copy_lines(const Grid &to_grid, const Grid &source_grid, ptrdiff_t rows, ptrdiff_t columns) {
    Grid to = fields_of(to_grid), source = fields_of(source_grid);
    ptrdiff_t last = columns * sizeof(Item) - BYTES;
    if (last < 0) {
        if constexpr (BYTES > 2 * sizeof(Item)) copy_lines<Item, STEP, BYTES / 2>(to, source, rows, columns);
        else copy_one_by_one<Item>(to, source, rows, columns);
        return;
    }
    using Line = Items<Item, BYTES>;
    if (last <= BYTES) {
        for (ptrdiff_t row = 0; row < rows; row++, to.data += to.next, source.data += source.next) {
            auto head = Line::template load<STEP>(source.data);
            auto tail = Line::template load<STEP>(source.data + STEP * last);
            write(to.data, head);
            write(to.data + last, tail);
        }
        return;
    }
    // Reversed rows are read from their ends, since the CPU's prefetch follows no zigzag.
    if (STEP == -1 && rows > 1) {
        for (ptrdiff_t row = 0; row < rows; row++, to.data += to.next, source.data += source.next) {
            for (ptrdiff_t offset = last; offset > 0; offset -= BYTES)
                write(to.data + offset, Line::template load<STEP>(source.data - offset));
            write(to.data, Line::template load<STEP>(source.data));
        }
        return;
    }
    for (ptrdiff_t row = 0; row < rows; row++, to.data += to.next, source.data += source.next) {
        auto head = Line::template load<STEP>(source.data);
        write(to.data, head);
        for (ptrdiff_t offset = first_aligned<Item, STEP, BYTES>(to, source); offset < last; offset += BYTES)
            write(to.data + offset, STEP ? Line::template load<STEP, false>(source.data + STEP * offset) : head);
        write(to.data + last, Line::template load<STEP>(source.data + STEP * last));
    }
}

template <class Item>
bool copied_lines(const Grid &to_grid, const Grid &source_grid, ptrdiff_t rows, ptrdiff_t columns) {
    constexpr ptrdiff_t SIZE = sizeof(Item);
    Grid to = fields_of(to_grid), source = fields_of(source_grid);
    if (to.along == -SIZE) {
        to = {to.data + (columns - 1) * to.along, SIZE, to.next};
        source = {source.data + (columns - 1) * source.along, -source.along, source.next};
    }
    if (to.along != SIZE) return false;
    switch (source.along) {
        case 0: return copy_lines<Item, 0>(to, source, rows, columns), true;
        case SIZE: return copy_lines<Item, 1>(to, source, rows, columns), true;
        case -SIZE: return copy_lines<Item, -1>(to, source, rows, columns), true;
        case 2 * SIZE: return copy_lines<Item, 2>(to, source, rows, columns), true;
    }
    return false;
}

// The two sides of a transpose. `rows` holds `count` lines of `length`, and `columns` the reverse.
struct Transpose {
    char *rows, *columns;
    ptrdiff_t row_stride, column_stride, count, length;
};

inline Transpose fields_of(const Transpose &t) {
    return {t.rows, t.columns, t.row_stride, t.column_stride, t.count, t.length};
}

template <class Item, int BYTES, bool TO_COLUMNS> void transpose_wide(const Transpose &sides) {
    Transpose t = fields_of(sides);
    using Line = Items<Item, BYTES>;
    constexpr ptrdiff_t SIZE = sizeof(Item), QUAD = Line::QUAD;
    for (ptrdiff_t next_row = 0; next_row < t.count; next_row += Line::COUNT) {
        ptrdiff_t row = fitted(next_row, Line::COUNT, t.count);
        for (ptrdiff_t next_column = 0; next_column < t.length; next_column += QUAD) {
            ptrdiff_t column = fitted(next_column, QUAD, t.length);
            char *quads = t.rows + row * t.row_stride + column * SIZE;
            char *whole = t.columns + column * t.column_stride + row * SIZE;
            typename Line::Vector lines[QUAD];
            UNROLLED for (int i = 0; i < QUAD; i++)
                lines[i] = TO_COLUMNS ? Line::load_quads(quads + i * t.row_stride, QUAD * t.row_stride)
                                      : Line::template load<1>(whole + i * t.column_stride);
            Line::transpose_quads(lines);
            UNROLLED for (int i = 0; i < QUAD; i++)
                TO_COLUMNS ? write(whole + i * t.column_stride, lines[i])
                           : Line::store_quads(quads + i * t.row_stride, QUAD * t.row_stride, lines[i]);
        }
    }
}

// Rows of a few items, with no gaps between them, are regrouped from whole registers.
template <class Item, int BYTES, bool TO_COLUMNS, int... index>
void transpose_narrow(const Transpose &sides, std::integer_sequence<int, index...>) {
    Transpose t = fields_of(sides);
    using Line = Items<Item, BYTES>;
    constexpr int LENGTH = sizeof...(index), SOURCE_LENGTH = TO_COLUMNS ? LENGTH : Line::COUNT;
    for (ptrdiff_t next_row = 0; next_row < t.count; next_row += Line::COUNT) {
        ptrdiff_t offset = fitted(next_row, Line::COUNT, t.count) * sizeof(Item);
        auto place = [&](bool is_column, int i) {
            return is_column ? t.columns + i * t.column_stride + offset : t.rows + offset * LENGTH + i * BYTES;
        };
        typename Line::Vector from[] = {Line::template load<1>(place(!TO_COLUMNS, index))...};
        (write(place(TO_COLUMNS, index), Line::template regrouped<SOURCE_LENGTH, index>(from)), ...);
    }
}

template <class Item, int BYTES, bool TO_COLUMNS, int LENGTH = 2> bool transposed(const Transpose &t) {
    // Regrouping takes LENGTH - 1 shuffles for each register, and only AVX-512 has each as one instruction.
    constexpr ptrdiff_t SIZE = sizeof(Item);
    constexpr int NARROWEST_WIDE = SIZE == 1 ? 2 : BYTES == 64 ? 8 : SIZE == 2 ? 5 : 4;
    if (t.count * SIZE < BYTES) return false;
    if constexpr (LENGTH < NARROWEST_WIDE) {
        if (t.length != LENGTH || t.row_stride != LENGTH * SIZE)
            return transposed<Item, BYTES, TO_COLUMNS, LENGTH + 1>(t);
        transpose_narrow<Item, BYTES, TO_COLUMNS>(t, std::make_integer_sequence<int, LENGTH>());
    } else {
        if (t.length * SIZE < 16) return false;
        transpose_wide<Item, BYTES, TO_COLUMNS>(t);
    }
    return true;
}

// `source` is contiguous along its rows, and `to` across them.
template <class Item, int BYTES = sizeof(Item) == 1 ? 16 : REGISTER_BYTES>
bool transposed(const Grid &to, const Grid &source, ptrdiff_t rows, ptrdiff_t columns) {
    if (source.along != sizeof(Item) || to.next != sizeof(Item)) return false;
    return transposed<Item, BYTES, true>({source.data, to.data, source.next, to.along, rows, columns}) ||
           transposed<Item, BYTES, false>({to.data, source.data, to.along, source.next, columns, rows}) ||
           (BYTES > 16 && transposed<Item, 16>(to, source, rows, columns));
}

inline Grid flipped(const Grid &grid) { return {grid.data, grid.next, grid.along}; }

template <class Item> void copy_grid(const Grid *to_grid, const Grid *source_grid, size_t rows, size_t columns) {
    const Grid &to = *to_grid, &source = *source_grid;
    // To repeat each item a few times is to transpose as many equal lines.
    bool repeats_briefly = source.along == 0 && columns < 8 && columns * sizeof(Item) <= 24;
    if (repeats_briefly && transposed<Item>(flipped(to), flipped(source), columns, rows)) return;
    if (columns > 1 && copied_lines<Item>(to, source, rows, columns)) return;
    if (rows > 1 && copied_lines<Item>(flipped(to), flipped(source), columns, rows)) return;
    if (transposed<Item>(to, source, rows, columns)) return;
    if (transposed<Item>(flipped(to), flipped(source), columns, rows)) return;
    if (columns < 8 && rows > columns) copy_one_by_one<Item>(flipped(to), flipped(source), columns, rows);
    else copy_one_by_one<Item>(to, source, rows, columns);
}

}  // namespace

extern "C" const Copies VARIANT_TABLE = {
    {copy_grid<uint8_t>, copy_grid<uint16_t>, copy_grid<uint32_t>, copy_grid<uint64_t>},
};
