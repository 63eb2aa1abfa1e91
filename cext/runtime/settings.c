/* The instruction set and the thread count: their defaults, and the environment's say in them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu.h"
#include "fastact.h"
#include "system.h"

enum { TYPICAL_CACHE_BYTES = 16 << 20 };

Isa active_isa = ISA_GENERIC;
size_t cache_bytes;

static _Atomic int thread_count = 1;
static char environment_error[160];

static const char *const ISA_NAMES[ISA_COUNT] = {
    [ISA_GENERIC] = "generic", [ISA_NEON] = "neon", [ISA_AVX2] = "avx2", [ISA_AVX512] = "avx512"};

/* An empty variable counts as unset. */
static const char *variable(const char *name) {
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

static Isa highest_isa_allowed(void) {
    const char *text = variable("FASTACT_ISA");
    if (text) {
        for (Isa isa = ISA_GENERIC; isa < ISA_COUNT; isa++)
            if (strcmp(text, ISA_NAMES[isa]) == 0) return isa;
        snprintf(environment_error, sizeof environment_error,
                 "FASTACT_ISA must be avx512, avx2, neon or generic, not '%.40s'", text);
    }
    return ISA_COUNT - 1;
}

static long default_thread_count(void) {
    char *rest;
    const char *text = variable("FASTACT_NUM_THREADS");
    if (text) {
        long count = strtol(text, &rest, 10);
        if (!*rest && count >= 1 && count <= FASTACT_MAX_THREADS) return count;
        snprintf(environment_error, sizeof environment_error,
                 "FASTACT_NUM_THREADS must be a whole number from 1 to %d, not '%.40s'",
                 FASTACT_MAX_THREADS, text);
    }
    /* This one lists a count for each level of nesting. If it is wrong, that is OpenMP's to say. */
    text = variable("OMP_NUM_THREADS");
    if (text) {
        long count = strtol(text, &rest, 10);
        if ((!*rest || *rest == ',') && count >= 1) return count;
    }
    int cpus = system_cpus();
    return cpus > 0 ? cpus : 1;
}

__attribute__((constructor)) static void choose_settings(void) {
    Isa isa = highest_isa_allowed();
    while (!cpu_runs(isa)) isa--;
    active_isa = isa;
    cache_bytes = system_cache_bytes();
    if (!cache_bytes) cache_bytes = TYPICAL_CACHE_BYTES;
    long count = default_thread_count();
    thread_count = count < FASTACT_MAX_THREADS ? (int)count : FASTACT_MAX_THREADS;
}

const char *fastact_isa(void) { return ISA_NAMES[active_isa]; }

const char *fastact_environment_error(void) {
    return *environment_error ? environment_error : NULL;
}

int fastact_get_num_threads(void) { return thread_count; }

fastact_status fastact_set_num_threads(int n) {
    if (n < 1 || n > FASTACT_MAX_THREADS) return FASTACT_BAD_PARAMETER;
    thread_count = n;
    return FASTACT_OK;
}
