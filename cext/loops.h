// What passes between the scheduler, which is compiled once, and the loops, which are compiled for
// each instruction set and precision.
#pragma once
#include "jobs.h"
#include "passes.h"
#include "runtime/runtime.h"

// Rows of contiguous elements, each a whole number of vecs long unless the loop masks the end.
struct Span {
    char *const *data;      // per operand
    const ptrdiff_t *next;  // per operand, the bytes from one row to the next
    size_t rows, columns;
    Storage storage;
    bool streaming, backwards;
    ptrdiff_t ahead;  // bytes from an input's element to one that is to be fetched meanwhile, or 0
    const double *parameters;
};

// A thread that has run streaming spans must call this before another reads the results. It waits
// for memory, so it is too slow to follow each span.
static inline void end_streaming() {
#ifdef __x86_64__
    __builtin_ia32_sfence();
#endif
}

enum { VEC_BYTES = 64, TOTAL_BYTES = 2 * VEC_BYTES };  // at most, in a row loop

struct Algorithm;
struct Block;

// How the blocks of a row job lie in memory.
struct Layout {
    const Job *job;
    const Algorithm *algorithm;
    // For each operand, the bytes to the next entry, row and group. The lanes of a step lie side by
    // side, though those of an optional input may be one and the same.
    ptrdiff_t along[MAX_OPERANDS], next[MAX_OPERANDS], next_group[MAX_OPERANDS];
    Storage storages[MAX_OPERANDS];  // a pass needs each to be the `loop_storage`, but a stage does not
    bool across;       // a step takes one entry from each row of a group, not several from one row
    unsigned extras;   // a bit for each mask, bias or the like that is given; and VISIBLE_SLOT's
    bool has_repeats;  // such an input has one number for all the lanes of a step
    ptrdiff_t ahead;   // bytes to what is worth fetching meanwhile, along a row
    size_t row_length; // all of its pieces together
    // Runs a pass on one group, for the code between two others.
    void (*run_pass)(const Block *, size_t group, int number);
};

// Some rows, or a piece of each. A group is those whose values between passes share a vec.
struct Block {
    const Layout *layout;
    char *data[MAX_OPERANDS];
    ptrdiff_t onward[MAX_OPERANDS];  // as `ahead`, where the lanes lie across the rows
    size_t groups, count;            // the second is the rows in each
    size_t first_position, length;   // of the piece
    char *records;                   // the algorithm's variables, for each group
    char *kept[MAX_KEPT];            // room for a vec a step, or NULL
};

// A causal job gets one more operand, in a slot that its kernel has free. It is never read: its
// address, less VISIBLE_ORIGIN, is how many entries a row sees.
enum { VISIBLE_SLOT = MAX_OPERANDS - 1 };
constexpr ptrdiff_t VISIBLE_ORIGIN = PTRDIFF_MAX / 2;

// One loop over some groups, that takes a step of each of its passes, on a block for each.
using RowSweep = void (*)(const Block *const *, size_t first_group, size_t last_group);
// Finds the copy of one that suits a job.
using FindSweep = RowSweep (*)(const Layout *);

// fastact/formulas/rows/passes.py explains these.
struct Pass {
    FindSweep sweep;
    int first_reduction, reductions;  // their results are these vecs of a record
    unsigned maxima;                  // a bit for each of them that is no sum
    unsigned operands;                // a bit for each slot that it uses, if all is kept
};

struct Kept {
    int first_pass, last_pass;
};

using Stage = void (*)(const Block *);

struct Algorithm {
    unsigned given, absent;  // the operands that it needs to be so, with a bit for each slot
    int pass_count, kept_count;  // the first leaves out those that are nested
    size_t record_bytes;
    FindSweep overlapped;  // of all those passes. It may be NULL, or find none
    Stage stages[MAX_PASSES + 1];  // NULL where there is nothing to do
    Pass passes[MAX_PASSES];
    Kept kept[MAX_KEPT];
};

using SpanLoop = void (*)(const Span *);

struct SpanLoops {
    size_t lanes;                    // in a vec
    bool masks_reals, masks_halves;  // so a span's rows may end within a vec
    const SpanLoop *loops;
};

struct RowLoops {
    size_t lanes;
    // See fastact/compiled/loops/merging.pxi.
    void (*add_piece)(const Pass *, const Block *piece, char *totals, int is_first);
    void (*settle_pieces)(const Pass *, const Block *whole, char *totals, size_t bundles,
                          size_t bundle_bytes, size_t folds);
    const Algorithm *const *algorithms;  // for each kernel, the first of those that it chooses from
};

using Converter = void (*)(char *to, const char *source, size_t count);  // both are contiguous

struct Conversions {
    Converter casts[FLOAT_STORAGES][STORAGES];  // to the first type, from the second
    Converter swaps[3];                         // of 2, 4 and 8 bytes
};

extern "C" {
extern const Conversions *const conversion_variants[ISA_COUNT];
extern const SpanLoops *const elementwise_variants[ISA_COUNT][2];  // by ISA, then float32 or 64
extern const RowLoops *const row_variants[ISA_COUNT][2];
}
