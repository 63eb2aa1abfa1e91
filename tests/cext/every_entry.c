/* Calls C entry points on buffers that touch an inaccessible page, so that a stray access crashes.
 *
 *     every_entry PATTERN FIRST_LENGTH LAST_LENGTH [FILE]
 *
 * runs those whose names match the shell pattern, and prints the instruction set. FILE gets every
 * output. every_entry.py writes entries.inc, with the calls and the values that fill the inputs.
 */
#define _GNU_SOURCE
#include <fastact.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_BUFFERS = 7, ARENA_BYTES = 1 << 28, GUARD_BYTES = 1 << 16 };

typedef enum { AFTER_A_GUARD, BEFORE_A_GUARD, MISALIGNED, PLACEMENTS } Placement;

typedef struct {
    size_t n, batch, rows, cols, classes, stride, outer, len, channels, inner, segments;
} Shape;

static char *arenas[MAX_BUFFERS];
static struct {
    char *data;
    size_t bytes;
    const char *type;
} outputs[MAX_BUFFERS];
static Placement placement;
static char current[200];

static char *place(int slot, size_t bytes) {
    if (bytes >= ARENA_BYTES) abort();
    return arenas[slot] +
           (placement == BEFORE_A_GUARD ? ARENA_BYTES - bytes : placement == MISALIGNED);
}

static void *input(int slot, size_t bytes, const void *values, size_t values_bytes) {
    char *data = place(slot, bytes);
    for (size_t done = 0; done < bytes; done += values_bytes)
        memcpy(data + done, values, bytes - done < values_bytes ? bytes - done : values_bytes);
    return data;
}

/* Probabilities that give everything to the first class. */
static void *first_class(int slot, size_t bytes, Shape s, const void *one, size_t size) {
    char *data = memset(place(slot, bytes), 0, bytes);
    for (size_t i = 0; i < bytes / size; i++)
        if (i / s.inner % s.classes == 0) memcpy(data + i * size, one, size);
    return data;
}

/* Each segment is longer than the one before, and the first may be empty. */
static void *offsets(int slot, Shape s) {
    char *data = place(slot, (s.segments + 1) * sizeof(int64_t));
    for (size_t i = 0; i <= s.segments; i++)
        memcpy(data + i * sizeof(int64_t), &(int64_t){s.len * i * i / (s.segments * s.segments)}, sizeof(int64_t));
    return data;
}

static void *output(int slot, size_t bytes, const char *type) {
    outputs[slot].type = type;
    outputs[slot].bytes = bytes;
    return outputs[slot].data = memset(place(slot, bytes), 0, bytes);
}

typedef struct {
    const char *name;
    int shapes; /* how many of the shapes below differ, for this signature */
    fastact_status (*call)(Shape);
} Entry;

#include "entries.inc"

/* The length goes along the rows, then across few and many of them. */
static Shape shape(int which, size_t n) {
    const Shape shapes[] = {
        {n, 2, 3, n, n, n + 1, 2, n, n, 1, 5},
        {n, 1, n, 3, 3, 3, n, 3, 3, 1, 2},
        {n, 1, 1, n, 3, n, 2, 3, 3, n, 2},
    };
    return shapes[which];
}

static void report_crash(int signal) {
    _exit(write(STDERR_FILENO, current, strlen(current)) < 0 ? 1 : 128 + signal);
}

static void try(const Entry *entry, int which, size_t length, FILE *file) {
    snprintf(current, sizeof current, "in %s, shape %d, length %zu\n", entry->name, which, length);
    for (placement = 0; placement < (file ? 1 : PLACEMENTS); placement++) {
        memset(outputs, 0, sizeof outputs);
        fastact_status status = entry->call(shape(which, length));
        if (status != FASTACT_OK) {
            fprintf(stderr, "%s %s", fastact_status_string(status), current);
            exit(1);
        }
    }
    for (int slot = 0; file && slot < MAX_BUFFERS; slot++) {
        if (!outputs[slot].data) continue;
        fprintf(file, "%s %zu %s\n", entry->name, outputs[slot].bytes, outputs[slot].type);
        fwrite(outputs[slot].data, 1, outputs[slot].bytes, file);
    }
}

int main(int argc, char **argv) {
    for (int slot = 0; slot < MAX_BUFFERS; slot++) {
        char *memory = mmap(NULL, ARENA_BYTES + 2 * GUARD_BYTES, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        arenas[slot] = memory + GUARD_BYTES;
        if (memory == MAP_FAILED || mprotect(arenas[slot], ARENA_BYTES, PROT_READ | PROT_WRITE))
            abort();
    }
    signal(SIGSEGV, report_crash);
    signal(SIGBUS, report_crash);
    signal(SIGILL, report_crash);

    FILE *file = argc > 4 ? fopen(argv[4], "wb") : NULL;
    int matches = 0;
    for (const Entry *entry = ENTRIES; entry->name; entry++) {
        if (fnmatch(argv[1], entry->name, 0) != 0) continue;
        matches++;
        for (long length = atol(argv[2]); length <= atol(argv[3]); length++)
            for (int which = 0; which < entry->shapes; which++) try(entry, which, length, file);
    }
    puts(fastact_isa());
    return !matches || (file && fclose(file));
}
