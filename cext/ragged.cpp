// See ragged.h. Segments are uneven, so no branch here depends on the length of one.
//
// This is compiled for float32 alone, and moves a float64 as two of those.
#include "ragged.h"

#include <type_traits>

#define VARIANT_ROW_LOOPS  // a vec is one register
#include "simd/memory.h"

namespace {
using namespace lanes;

template <size_t BYTES, bool TO_BUFFER> inline void move_entry(char *near, char *far) {
    memcpy(TO_BUFFER ? near : far, TO_BUFFER ? far : near, BYTES);
}

template <size_t BYTES, bool TO_BUFFER> void move_entries(const Ragged *given) {
    const Ragged rows = *given;
    const size_t step_bytes = rows.count * BYTES;
    char *near = rows.buffer, *origin = rows.origin;
    size_t step = 0;
    for (; step + 2 <= rows.shortest; step += 2, origin += 2 * rows.along, near += 2 * step_bytes) {
        _Pragma("GCC unroll 2") for (size_t i = 0; i < rows.count; i++) {
            char *far = origin + strip_start(rows.strips[i]);
            move_entry<BYTES, TO_BUFFER>(near + i * BYTES, far);
            move_entry<BYTES, TO_BUFFER>(near + i * BYTES + step_bytes, far + rows.along);
        }
    }
    for (; step < rows.shortest; step++, origin += rows.along, near += step_bytes) {
        _Pragma("GCC unroll 4") for (size_t i = 0; i < rows.count; i++)
            move_entry<BYTES, TO_BUFFER>(near + i * BYTES, origin + strip_start(rows.strips[i]));
    }
    for (; step < rows.padded; step++, origin += rows.along, near += step_bytes) {
        for (size_t i = 0; i < rows.count; i++) {
            uintptr_t far = uintptr_t(origin) + strip_start(rows.strips[i]);
            far += (uintptr_t(rows.spare) - far) & -uintptr_t(step >= strip_length(rows.strips[i]));
            move_entry<BYTES, TO_BUFFER>(near + i * BYTES, (char *)far);
        }
    }
}

template <bool TO_BUFFER> void move_across(const Ragged *rows) {
    static constexpr MoveRagged by_size[] = {
        move_entries<2, TO_BUFFER>,  move_entries<4, TO_BUFFER>,  move_entries<8, TO_BUFFER>,
        move_entries<16, TO_BUFFER>, move_entries<32, TO_BUFFER>, move_entries<64, TO_BUFFER>};
    by_size[__builtin_ctzll(rows->entry_bytes) - 1](rows);
}

// A 16-bit number goes through a float32, which changes none.
template <bool TO_BUFFER, size_t PARTS> inline void move_vecs(const Ragged rows, Storage storage) {
    const size_t size = item_bytes(storage), padded = rows.padded * PARTS;
    const size_t whole = rows.shortest * PARTS & -LANES;
    const vec filler = TO_BUFFER ? load(rows.spare, storage) : vec(0.0);
    char *buffer = rows.buffer;
    for (size_t row = 0; row < rows.count; row++, buffer += padded * size) {
        char *start = rows.origin + strip_start(rows.strips[row]);
        size_t length = strip_length(rows.strips[row]) * PARTS, i = 0;
        for (; i < whole; i += LANES) {
            char *near = buffer + i * size, *far = start + i * size;
            store(TO_BUFFER ? near : far, storage, load(TO_BUFFER ? far : near, storage), false);
        }
        for (; i < padded; i += LANES) {
            char *near = buffer + i * size, *far = start + i * size;
            mask some = first_lanes(int(length - i));
            if (TO_BUFFER)
                store(near, storage, where(some, load_some(far, size, storage, some), filler), false);
            else
                store_some(far, size, storage, some, load(near, storage));
        }
    }
}

template <bool TO_BUFFER> __attribute__((flatten)) void move_along(const Ragged *rows) {
    if (rows->entry_bytes == 4) return move_vecs<TO_BUFFER, 1>(*rows, NATIVE);
    if (rows->entry_bytes == 8) return move_vecs<TO_BUFFER, 2>(*rows, NATIVE);
    move_vecs<TO_BUFFER, 1>(*rows, STORAGE_BF16);
}

// While no number is negative, a difference has its true sign.
bool never_fall(const Offset *offsets, size_t count) {
    uint64_t signs = 0;
    for (size_t i = 0; i < count; i++) signs |= offsets[i + 1] | (uint64_t(offsets[i + 1]) - offsets[i]);
    return !(signs >> 63);
}

template <class Id> inline ptrdiff_t changes_in(const Id *ids, int length, int32_t *changes) {
    int count = 0, i = 0;
    std::make_unsigned_t<Id> signs = 0;
#ifdef VARIANT_AVX512
    typedef decltype(signs) Ids __attribute__((vector_size(64)));
    Ids each_sign = {};
    auto differing = [&](int first) -> unsigned {
        Ids own = read<Ids>(ids + first), step = own - read<Ids>(ids + first - 1);
        each_sign |= own | step;
        __m512i bits = (__m512i)step;
        return sizeof(Id) == 8 ? _mm512_test_epi64_mask(bits, bits) : _mm512_test_epi32_mask(bits, bits);
    };
    for (SignedWords indices = lane_numbers(); i + LANES <= length; i += LANES, indices += LANES) {
        unsigned found = sizeof(Id) == 8 ? differing(i) | differing(i + 8) << 8 : differing(i);
        write(changes + count, _mm512_maskz_compress_epi32(found, (__m512i)indices));
        count += __builtin_popcount(found);
    }
    for (size_t lane = 0; lane < sizeof(Ids) / sizeof(Id); lane++) signs |= each_sign[lane];
#endif
    for (; i < length; i++) {
        auto step = decltype(signs)(ids[i]) - ids[i - 1];
        changes[count] = i;
        count += step != 0;
        signs |= ids[i] | step;
    }
    return Id(signs) < 0 ? -1 : count;
}

ptrdiff_t find_changes(const void *ids, size_t size, size_t first, size_t last, int64_t *changes) {
    int32_t found[IDS_AT_A_TIME];
    ptrdiff_t count = size == 8 ? changes_in((const int64_t *)ids + first, int(last - first), found)
                                : changes_in((const int32_t *)ids + first, int(last - first), found);
    for (ptrdiff_t i = 0; i < count; i++) changes[i] = first + found[i];
    return count;
}

}  // namespace

extern "C" const RaggedLoops VARIANT_TABLE = {
    {move_across<false>, move_across<true>}, {move_along<false>, move_along<true>}, never_fall, find_changes};
