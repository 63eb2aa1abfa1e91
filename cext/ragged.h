/* What segments need compiled for each instruction set, apart from the row loops. */
#pragma once
#include "jobs.h"
#include "runtime/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* One segment of a few rows that are neighbours in memory, such as attention heads: how many bytes
 * from an origin it starts, and its length. They share a word, so that one store queues it. */
typedef int64_t Strip;

static inline Strip strip_at(ptrdiff_t start, size_t length) { return start * 65536 + (Strip)length; }
static inline ptrdiff_t strip_start(Strip strip) { return strip >> 16; }
static inline size_t strip_length(Strip strip) { return (uint16_t)strip; }

/* Strips of like lengths in one operand, and a buffer in which all are `padded` long. */
typedef struct {
    char *origin, *buffer;
    const Strip *strips;
    size_t count, shortest, padded;
    size_t entry_bytes; /* of all the rows of a strip: a power of two, up to a vec */
    ptrdiff_t along;    /* from one entry to the next */
    char *spare;        /* a vec, which stands for each entry past the end of a strip */
} Ragged;

typedef void (*MoveRagged)(const Ragged *);

enum { IDS_AT_A_TIME = 1024 };

typedef struct {
    /* By direction: out of the buffer, or into it. Across, it holds the first entry of each strip,
     * then the second. Along, it holds each in turn; they are contiguous, and padded to whole vecs. */
    MoveRagged across[2], along[2];
    /* Whether none of offsets[1] to offsets[count] is negative, or less than the one before. */
    bool (*never_fall)(const Offset *offsets, size_t count);
    /* Notes each i from `first` to `last`, at most IDS_AT_A_TIME, at which ids[i] differs from
     * ids[i - 1]. Returns how many do, or -1 if one is smaller or negative. */
    ptrdiff_t (*find_changes)(const void *ids, size_t size, size_t first, size_t last, int64_t *changes);
} RaggedLoops;

extern const RaggedLoops *const ragged_variants[ISA_COUNT];

#ifdef __cplusplus
}
#endif
