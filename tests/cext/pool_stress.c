/* Drives the pool alone, so that ThreadSanitizer can watch it. Exits with 0 if all went well. */
#define _GNU_SOURCE
#include <assert.h>
#include <fenv.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "fastact.h"
#include "runtime.h"

enum { CALLERS = 4, ROUNDS = 1500, MAX_COUNT = 3000 };

typedef struct {
    unsigned char visits[MAX_COUNT]; /* not atomic: a chunk that runs twice or late is a race */
    int rounding, nests;
    pthread_t caller;
} Tally;

static atomic_int chunks_on_workers;

static void check_one_job(unsigned *seed, int nests);

static void visit(void *context, size_t begin, size_t end) {
    Tally *tally = context;
    assert(begin < end);
    volatile float tiny = 1e-30f;
    assert((1 + tiny > 1) == (tally->rounding == FE_UPWARD));
    for (size_t i = begin; i < end; i++) tally->visits[i]++;
    if (!pthread_equal(pthread_self(), tally->caller)) chunks_on_workers++;
    if (begin % 64 == 0) usleep(begin % 128); /* let the others in, even on one CPU */
    if (tally->nests && begin == 0) check_one_job(&(unsigned){(unsigned)end}, 0);
}

static void check_one_job(unsigned *seed, int nests) {
    Tally tally = {.rounding = rand_r(seed) % 2 ? FE_UPWARD : FE_TONEAREST, .nests = nests};
    tally.caller = pthread_self();
    size_t count = (size_t)rand_r(seed) % (rand_r(seed) % 2 ? MAX_COUNT : 10);
    fenv_t before;
    fegetenv(&before);
    fesetround(tally.rounding);
    pool_run(visit, &tally, count, 1000 << rand_r(seed) % 14);
    fesetenv(&before);
    for (size_t i = 0; i < MAX_COUNT; i++) assert(tally.visits[i] == (i < count));
}

static void *call_repeatedly(void *argument) {
    unsigned seed = (unsigned)(size_t)argument;
    for (int round = 0; round < ROUNDS; round++) {
        if (round % 50 == 0) fastact_set_num_threads(1 + rand_r(&seed) % 24);
        check_one_job(&seed, round % 7 == 0);
    }
    return NULL;
}

static void dawdle(void *caller, size_t begin, size_t end) {
    if (!pthread_equal(pthread_self(), *(pthread_t *)caller)) chunks_on_workers++;
    usleep(100 * (end - begin));
}

/* By its estimate, and this far apart, the job would never repay waking a worker. */
static void check_an_underestimated_job(void) {
    pthread_t caller = pthread_self();
    fastact_set_num_threads(2);
    for (int round = 0; round < 500 && !chunks_on_workers; round++) {
        pool_run(dawdle, &caller, 20, 70000);
        usleep(1000);
    }
    assert(atomic_exchange(&chunks_on_workers, 0) > 0);
}

int main(void) {
    check_an_underestimated_job();
    call_repeatedly(NULL);
    pthread_t callers[CALLERS];
    for (size_t i = 0; i < CALLERS; i++)
        pthread_create(&callers[i], NULL, call_repeatedly, (void *)(i + 1));
    for (size_t i = 0; i < CALLERS; i++) pthread_join(callers[i], NULL);
    assert(chunks_on_workers > 0);
}
