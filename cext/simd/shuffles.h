// Rearranging items of any size in vector registers.
#pragma once
#include "register.h"

#define UNROLLED _Pragma("GCC unroll 16")

namespace {

template <class Item, int BYTES> struct Items {
    typedef Item Vector __attribute__((vector_size(BYTES)));
    static constexpr int COUNT = BYTES / sizeof(Item);
    static constexpr int QUAD = 16 / sizeof(Item);  // the lanes among which shuffles are cheapest

    // Each lane gets the lane of a, or then b, that `Source::of` names.
    template <class Source, int... lane>
    static Vector shuffled(Vector a, Vector b, std::integer_sequence<int, lane...>) {
#ifdef __clang__
        return __builtin_shufflevector(a, b, Source::of(lane)...);
#else
        return __builtin_shuffle(a, b, Vector{Source::of(lane)...});
#endif
    }
    template <class Source> static Vector shuffled(Vector a, Vector b) {
        return shuffled<Source>(a, b, std::make_integer_sequence<int, COUNT>());
    }

    // ---- Lines with a step of 0, 1, -1 or 2 items. Nothing beyond their ends is read. ----

    struct Backwards {
        static constexpr int of(int lane) { return COUNT - 1 - lane; }
    };
    // At the end of a line, the second vector starts on the last item of the first.
    template <bool MAY_END> struct EveryOther {
        static constexpr int of(int lane) { return 2 * lane + (MAY_END && 2 * lane >= COUNT); }
    };

    template <int STEP, bool MAY_END = true> static Vector load(const char *first) {
        constexpr int LAST = BYTES - sizeof(Item);
        if constexpr (STEP == 0) return Vector{} + read<Item>(first);
        Vector a = read<Vector>(STEP < 0 ? first - LAST : first);
        if constexpr (STEP == -1) return shuffled<Backwards>(a, a);
        if constexpr (STEP == 2)
            return shuffled<EveryOther<MAY_END>>(a, read<Vector>(first + (MAY_END ? LAST : BYTES)));
        return a;
    }

    // ---- Transposes ----

    // Alternates the lanes of a and b, from the lower or the upper half of each quad.
    template <int HALF> struct Interleaved {
        static constexpr int of(int lane) {
            return lane / QUAD * QUAD + (HALF * QUAD + lane % QUAD) / 2 + lane % 2 * COUNT;
        }
    };

    // Interleaving the upper half of the lines with the lower, log2(QUAD) times, transposes them.
    static void transpose_quads(Vector (&lines)[QUAD]) {
        UNROLLED for (int round = 1; round < QUAD; round *= 2) {
            Vector mixed[QUAD];
            UNROLLED for (int i = 0; i < QUAD / 2; i++) {
                mixed[2 * i] = shuffled<Interleaved<0>>(lines[i], lines[i + QUAD / 2]);
                mixed[2 * i + 1] = shuffled<Interleaved<1>>(lines[i], lines[i + QUAD / 2]);
            }
            UNROLLED for (int i = 0; i < QUAD; i++) lines[i] = mixed[i];
        }
    }

    static Vector load_quads(const char *address, ptrdiff_t gap) {
        if constexpr (BYTES == 16) return read<Vector>(address);
        else return (Vector)reg::load_quads(address, gap);
    }
    static void store_quads(char *address, ptrdiff_t gap, Vector a) {
        if constexpr (BYTES == 16) write(address, a);
        else reg::store_quads(address, gap, (Reals)a);
    }

    // Register INDEX of the transpose of some registers that hold lines of LENGTH. Each step of the
    // way takes its lanes from one more of them, NEXT.
    template <int REGISTERS, int LENGTH, int INDEX, int NEXT> struct Regrouped {
        static constexpr int of(int lane) {
            int lines = REGISTERS * COUNT / LENGTH, place = INDEX * COUNT + lane;
            int source = place % lines * LENGTH + place / lines;
            return source / COUNT == NEXT ? COUNT + source % COUNT : NEXT == 1 ? source % COUNT : lane;
        }
    };
    template <int LENGTH, int INDEX, int REGISTERS, int LAST = REGISTERS - 1>
    static Vector regrouped(const Vector (&from)[REGISTERS]) {
        if constexpr (LAST == 0) return from[0];
        else return shuffled<Regrouped<REGISTERS, LENGTH, INDEX, LAST>>(
            regrouped<LENGTH, INDEX, REGISTERS, LAST - 1>(from), from[LAST]);
    }
};

}  // namespace
