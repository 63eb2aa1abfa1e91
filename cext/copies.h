// Copies between grids of one type, with any strides. They are compiled for each instruction set.
#pragma once
#include "jobs.h"
#include "runtime/runtime.h"

// The two must not overlap. Neither needs any alignment.
using GridCopier = void (*)(const Grid *to, const Grid *source, size_t rows, size_t columns);

static inline void fetch_line(const char *address) {
    __builtin_prefetch(address);
    asm volatile("");  // or GCC finds that a function which only fetches has no effect, and drops its calls
}

struct Copies {
    GridCopier by_size[4];  // for items of 1, 2, 4 and 8 bytes
};

extern "C" const Copies *const copy_variants[ISA_COUNT];
