/* All that fastact asks of the operating system. systems/ has the answers. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The last-level cache, and how many CPUs this process may use. Below 1 if the system won't tell. */
size_t system_cache_bytes(void);
int system_cpus(void);

/* Whether a thread can trust its AVX-512 registers, given whether XCR0 lists them now. */
bool system_saves_avx512(bool is_listed);

/* Whether the process has a cap on its memory. */
bool system_is_memory_limited(void);

int64_t monotonic_ns(void);
void yield_cpu(void);

/* The pool's threads go by their number. Each has an alarm, which stays rung until it is heard. */
void alarm_reset(int thread);
void alarm_wait(int thread);
void alarm_ring(int thread);

enum { WORKER_STACK_BYTES = 1 << 20 };

/* Have a new thread call pool_serve(thread). */
bool start_worker(int thread);

/* The pool's side, which the system calls. */
void pool_serve(int thread);
void pool_forget_workers(void); /* once they are gone, as in a forked child */
int pool_close(void); /* Later jobs run on their callers. Workers below the result are ending. */
