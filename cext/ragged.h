// What the drivers of segments need compiled for each instruction set. See ragged.cpp.
#pragma once
#include "jobs.h"
#include "runtime/runtime.h"

// Rows of unequal lengths, that lie anywhere.
struct Ragged {
    char *const *starts;
    const size_t *lengths;  // unless all are `padded` long
    size_t count, shortest, padded;
};

struct RaggedLoops {
    // For contiguous rows, where `padded` is a multiple of the lanes. `filler` is a whole vec.
    void (*pad)(const Ragged *, char *buffer, Storage, char *filler);
    void (*unpad)(const Ragged *, char *buffer, Storage);
    // Notes each i from `first` to `last` at which ids[i] differs from ids[i - 1], and needs room
    // for them all. Returns how many do, or -1 if one is smaller or negative.
    ptrdiff_t (*find_changes)(const void *ids, size_t size, size_t first, size_t last, int64_t *changes);
};

extern "C" const RaggedLoops *const ragged_variants[ISA_COUNT];
