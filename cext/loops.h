// What passes between the scheduler, which is compiled once, and the loops, which are compiled for
// each instruction set and precision.
#pragma once
#include "jobs.h"
#include "runtime/runtime.h"

// Rows of contiguous elements, each a whole number of vecs long unless the loop masks the end.
struct Span {
    char *const *data;      // per operand
    const ptrdiff_t *next;  // per operand, the bytes from one row to the next
    size_t rows, columns;
    Storage storage;
    bool streaming, backwards;
    const double *parameters;
};

// A two-dimensional view: `along` a row, and to the `next` row, in bytes.
struct Grid {
    char *data;
    ptrdiff_t along, next;
};

// A running sum with its rounding error, or a running maximum.
struct Partial {
    double high, low;
};

// With LARGEST_APART, whatever is not the largest goes to the next reduction, which is a sum.
enum Reduction { ROW_MAX, ROW_SUM, LARGEST_APART };
enum { MAX_PER_PASS = 4 };

// One run of a row kernel on one segment: see fastact/formulas/rows/access.py.
struct Replay {
    int round;             // the one pass that is not empty; -1 in the last run, which has none
    int passes;            // begun so far
    int reductions;        // reached so far
    int known;             // how many of them earlier rounds have finished
    int recorded;          // how many this round's pass makes
    uint8_t kinds[MAX_PER_PASS];  // of those: a Reduction
    size_t lanes;          // rows in the tile
    char *totals;          // [known], each a vec of `real`s with a lane for each row
    Partial *partials;     // [recorded][lanes]
};

// Rows for a row kernel, or one segment of each.
struct Rows {
    Grid grids[MAX_OPERANDS];
    ptrdiff_t onward[MAX_OPERANDS];  // bytes from a step to what is worth fetching meanwhile
    char *scratch;  // room to `keep` a vec for each step, or NULL
    int spare_output;  // if so, the slot of an output that will do instead, or -1
    bool plain;  // lanes lie side by side. Those of an optional input may be one and the same
    int extras;  // those of the kernel's that are given
    bool keeps;  // the algorithm wants that room
    bool causal;
    size_t count, length;
    double whole_length;    // of a row, all of its segments together
    size_t tile_rows;       // how many a vec covers: one, two (it has two registers), or one a lane
    size_t first_position;  // of the segment within its row
    ptrdiff_t visible;      // how many entries the first row sees; with causal, each next one
                            // sees one more, unless each has a lane
    const Job *job;
    Replay *replay;  // NULL for whole rows
};

enum { VEC_BYTES = 128 };  // at most

using SpanLoop = void (*)(const Span *);
using RowLoop = void (*)(const Rows *);

template <class Work> struct Loops {
    size_t lanes;                    // in a vec
    bool masks_reals, masks_halves;  // so a span's rows may end within a vec
    // See simd/transpose.h.
    bool (*transpose)(char *to, ptrdiff_t to_along, char *source, ptrdiff_t source_next,
                      size_t rows, size_t columns);
    void (*const *loops)(const Work *);
};

extern "C" {
extern const Loops<Span> *const elementwise_variants[ISA_COUNT][2];  // by ISA, then float32 or 64
extern const Loops<Rows> *const row_variants[ISA_COUNT][2];

// The row loops call this, which is in the scheduler.
void replay_record(Replay *replay, const double *values, int kind);
}
