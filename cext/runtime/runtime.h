/* What the kernels need from the machine: its instruction set, its caches and its threads. */
#pragma once
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { ISA_GENERIC, ISA_NEON, ISA_AVX2, ISA_AVX512, ISA_COUNT } Isa;

/* The best instruction set that the CPU has and FASTACT_ISA allows. Set when the library loads. */
extern Isa active_isa;

/* The size of the last-level cache. Set when the library loads. */
extern size_t cache_bytes;

typedef void (*Task)(void *context, size_t begin, size_t end);

/* Call task on ranges that cover [0, count) exactly once, and return when all are done.
 * `nanoseconds` estimates the whole job's time on one thread. The pool chooses the ranges and the
 * threads. A call made while the pool is busy, from a task too, runs on the calling thread.
 */
void pool_run(Task task, void *context, size_t count, double nanoseconds);

/* Cap the threads of the calling thread's jobs, whatever the process's count. Returns the former
 * cap, which starts as FASTACT_MAX_THREADS. */
int pool_cap_threads(int most);

#ifdef __cplusplus
}
#endif
