// Rows of unequal lengths: moving them through a buffer in which all are as long, and finding
// where they begin. It is compiled for float32 alone, and moves a float64 as two of those.
#include "ragged.h"

#define VARIANT_ROW_LOOPS  // a vec is one register
#include "simd/memory.h"

namespace {
using namespace lanes;

template <bool TO_BUFFER>
inline void move_rows(const Ragged &rows, char *buffer, Storage storage, size_t parts, vec filler) {
    const size_t size = item_bytes(storage), padded = rows.padded * parts;
    const size_t whole = rows.shortest * parts & -LANES;
    for (size_t row = 0, count = rows.count; row < count; row++, buffer += padded * size) {
        char *start = rows.starts[row];
        size_t length = rows.lengths[row] * parts, i = 0;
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

__attribute__((flatten)) void pad(const Ragged *rows, char *buffer, Storage storage, char *filler) {
    if (item_bytes(storage) == 2) return move_rows<true>(*rows, buffer, storage, 1, load(filler, storage));
    move_rows<true>(*rows, buffer, NATIVE, item_bytes(storage) / 4, load(filler, NATIVE));
}

__attribute__((flatten)) void unpad(const Ragged *rows, char *buffer, Storage storage) {
    if (item_bytes(storage) == 2) return move_rows<false>(*rows, buffer, storage, 1, 0.0);
    move_rows<false>(*rows, buffer, NATIVE, item_bytes(storage) / 4, 0.0);
}

// No branch depends on the ids, since segments are uneven.
template <class Id>
inline ptrdiff_t changes_in(const Id *ids, int64_t first, int64_t last, int64_t *changes) {
    ptrdiff_t count = 0;
    int64_t i = first, signs = 0;
#ifdef VARIANT_AVX512
    auto eight = [](const Id *address) {
        return sizeof(Id) == 8 ? read<__m512i>(address) : _mm512_cvtepi32_epi64(read<__m256i>(address));
    };
    __m512i indices = _mm512_set_epi64(7, 6, 5, 4, 3, 2, 1, 0) + first, each_sign = {};
    for (; i + 8 <= last; i += 8, indices += 8) {
        __m512i own = eight(ids + i), step = _mm512_sub_epi64(own, eight(ids + i - 1));
        __mmask8 differs = _mm512_test_epi64_mask(step, step);
        write(changes + count, _mm512_maskz_compress_epi64(differs, indices));
        count += __builtin_popcount(differs);
        each_sign |= own | step;
    }
    signs = _mm512_reduce_or_epi64(each_sign);
#endif
    for (; i < last; i++) {
        int64_t step = uint64_t(ids[i]) - uint64_t(ids[i - 1]);
        changes[count] = i;
        count += step != 0;
        signs |= ids[i] | step;
    }
    return signs < 0 ? -1 : count;
}

ptrdiff_t changes(const void *ids, size_t size, size_t first, size_t last, int64_t *found) {
    return size == 8 ? changes_in((const int64_t *)ids, first, last, found)
                     : changes_in((const int32_t *)ids, first, last, found);
}

}  // namespace

extern "C" const RaggedLoops VARIANT_TABLE = {pad, unpad, changes};
