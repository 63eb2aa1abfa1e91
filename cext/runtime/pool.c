/* The thread pool.
 *
 * A job is cut into chunks, and each thread is dealt a run of them: the same run for the same job,
 * so that data stays in one core's cache from call to call. A thread claims from the front of its
 * own run, then from the back of the others'. The caller works too, and waits only for chunks that
 * somebody has claimed. So a worker that is kept off its CPU, as BLAS's spinning threads do to it,
 * delays nobody.
 */
#define _GNU_SOURCE
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "fastact.h"
#include "runtime.h"

enum {
    CHUNK_NS = 2500,       /* less work than this does not repay its trip to another core */
    WAKE_NS = 100000,      /* less than this does not repay waking a thread */
    SPIN_NS = 50000,       /* how long a thread with nothing to do stays awake */
    RETRY_NS = 1000000000, /* how long to do without a thread that could not be created */
    MAX_SLOWDOWN = 4,      /* beyond this, a job was more likely interrupted than underestimated */
    MAX_CHUNKS = 1 << 30,
    MAX_CLAIM = 128, /* chunks: enough to stream well, few enough to even out the finish */
    FAN_OUT = 4,     /* how many workers each thread wakes */
    STACK_BYTES = 1 << 20,
    CACHE_LINE = 128,
};

#ifdef __x86_64__
#include <xmmintrin.h>
/* fenv_t would carry the x87 state too, which is slow to move and which no kernel uses. */
typedef unsigned FloatMode;
static void get_float_mode(FloatMode *mode) { *mode = _mm_getcsr(); }
static void set_float_mode(const FloatMode *mode) { _mm_setcsr(*mode); }
static void relax(void) { _mm_pause(); }
#else
typedef fenv_t FloatMode;
static void get_float_mode(FloatMode *mode) { fegetenv(mode); }
static void set_float_mode(const FloatMode *mode) { fesetenv(mode); }
static void relax(void) {}
#endif

/* Thread 0 is whoever holds `busy`. The rest are workers. */
typedef struct {
    _Alignas(CACHE_LINE) _Atomic uint64_t run; /* unclaimed chunks: first << 32 | end */
    _Alignas(CACHE_LINE) atomic_bool asleep;
    pthread_mutex_t lock;
    pthread_cond_t alarm;
    pthread_t handle;
} Thread;

static Thread threads[FASTACT_MAX_THREADS];

static struct {
    atomic_uint serial; /* changes with each job */
    atomic_int team;    /* how many threads it was dealt to; 0 tells the workers to end */
    /* A worker may read these only while it holds a claim, which keeps the job from ending. */
    Task task;
    void *context;
    size_t chunk_size, longer_chunks;
    FloatMode float_mode;
} job __attribute__((aligned(CACHE_LINE)));

static _Alignas(CACHE_LINE) atomic_uint unfinished_chunks;

/* `busy` guards the rest. */
static struct {
    atomic_bool busy;
    int size; /* of the part of `threads` that is set up */
    int64_t retry_at, idle_since;
    double recent_ns;
    double excess; /* how much longer than its estimate a long job took lately, as a fraction */
} pool __attribute__((aligned(CACHE_LINE)));

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static double least(double a, double b) { return a < b ? a : b; }

/* ---- Sleeping and waking ---- */

/* Return once *word equals `value`, or once it differs, as `equal` says. */
static void await(Thread *self, atomic_uint *word, unsigned value, bool equal, int64_t spin_until) {
    while (now() < spin_until) {
        for (int i = 0; i < 64; i++) {
            if ((*word == value) == equal) return;
            relax();
        }
        /* Real work may want a worker's CPU. The caller would lose a whole time slice by it. */
        if (self != &threads[0]) sched_yield();
    }

    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&self->lock);
    for (self->asleep = true; (*word == value) != equal; self->asleep = true)
        pthread_cond_wait(&self->alarm, &self->lock);
    self->asleep = false;
    pthread_mutex_unlock(&self->lock);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

/* Call this after changing the word that the thread may be waiting on. */
static void wake(Thread *thread) {
    if (!thread->asleep || !atomic_exchange(&thread->asleep, false)) return;
    pthread_mutex_lock(&thread->lock); /* free only once the thread is truly waiting */
    pthread_mutex_unlock(&thread->lock);
    pthread_cond_signal(&thread->alarm);
}

/* ---- Working ---- */

/* Take half of what is left of a run, from its front or its back. Returns how many chunks. */
static uint32_t claim(Thread *owner, bool front, uint32_t *first) {
    uint64_t run = owner->run, rest;
    uint32_t taken;
    do {
        uint32_t begin = (uint32_t)(run >> 32), end = (uint32_t)run;
        if (begin == end) return 0;
        taken = (uint32_t)least((end - begin + 1) / 2, MAX_CLAIM);
        *first = front ? begin : end - taken;
        rest = front ? run + ((uint64_t)taken << 32) : run - taken;
    } while (!atomic_compare_exchange_weak(&owner->run, &run, rest));
    return taken;
}

static size_t chunk_start(size_t chunk) {
    return chunk * job.chunk_size + (chunk < job.longer_chunks ? chunk : job.longer_chunks);
}

static void work(int index, int team) {
    for (int i = index * FAN_OUT + 1; i <= (index + 1) * FAN_OUT && i < team; i++)
        wake(&threads[i]);

    uint32_t first, taken, done = 0;
    for (int i = 0; i < team; i++) {
        while ((taken = claim(&threads[(index + i) % team], i == 0, &first))) {
            if (index && !done) set_float_mode(&job.float_mode);
            job.task(job.context, chunk_start(first), chunk_start(first + taken));
            done += taken;
        }
    }
    if (done && atomic_fetch_sub(&unfinished_chunks, done) == done) wake(&threads[0]);
}

static void *serve(void *argument) {
    Thread *self = argument;
    int index = (int)(self - threads);
    int64_t spin_until = now() + SPIN_NS;
    for (;;) {
        unsigned serial = job.serial;
        int team = job.team;
        if (team == 0) return NULL;
        if (index < team) {
            work(index, team);
            spin_until = now() + SPIN_NS;
        }
        await(self, &job.serial, serial, false, spin_until);
    }
}

/* ---- Starting and stopping ---- */

static bool start_worker(Thread *thread) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);

    /* It inherits this mask, so the program's signals go to the program's threads. Faults are the
     * exception: blocked, they would skip the program's crash handler. */
    sigset_t blocked, previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    bool started = pthread_create(&thread->handle, &attributes, serve, thread) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
#ifdef __linux__
    if (started) pthread_setname_np(thread->handle, "fastact");
#endif
    return started;
}

/* Returns how many of the wanted threads there are. */
static int grow(int wanted, int64_t time) {
    while (pool.size < wanted && time >= pool.retry_at) {
        Thread *thread = &threads[pool.size];
        thread->asleep = false;
        pthread_mutex_init(&thread->lock, NULL);
        pthread_cond_init(&thread->alarm, NULL);
        if (pool.size == 0) job.team = 1;
        if (pool.size == 0 || start_worker(thread))
            pool.size++;
        else
            pool.retry_at = time + RETRY_NS;
    }
    return pool.size < wanted ? pool.size : wanted;
}

/* A forked child has none of the workers, and may have been cut off in the middle of a job. */
static void forget_workers(void) {
    for (int i = 0; i < pool.size; i++) threads[i].run = 0;
    pool.size = 0;
    pool.retry_at = 0;
    pool.busy = false;
}

__attribute__((constructor)) static void prepare_for_fork(void) {
    /* A pool that stays busy runs everything on the caller. */
    if (pthread_atfork(NULL, NULL, forget_workers) != 0) pool.busy = true;
}

/* dlclose is about to unmap the workers' code. If a job is running, this is exit: leave them be. */
__attribute__((destructor)) static void stop_workers(void) {
    if (atomic_exchange(&pool.busy, true)) return;
    job.team = 0;
    job.serial++;
    for (int i = 1; i < pool.size; i++) wake(&threads[i]);
    for (int i = 1; i < pool.size; i++) pthread_join(threads[i].handle, NULL);
}

/* ---- Calling ---- */

/* Workers are worth waking for one long job, or for short ones that come close together. So each
 * job adds to a tally, and the time between jobs drains it. */
static bool is_in_demand(double nanoseconds, int64_t time) {
    double left = least(pool.recent_ns, WAKE_NS + SPIN_NS) - (double)(time - pool.idle_since);
    pool.recent_ns = nanoseconds + (left > 0 ? left : 0);
    return pool.recent_ns >= WAKE_NS;
}

/* Estimates assume a fast CPU and data in its cache. Only a job on one thread shows the truth, so
 * the correction fades until one is run again. */
static void correct_estimates(double estimate, int64_t elapsed, int team) {
    double slowdown = least((double)elapsed / estimate, MAX_SLOWDOWN);
    pool.excess = team > 1 ? pool.excess * 0.998 : slowdown > 1 ? slowdown - 1 : 0;
}

static void share(Task task, void *context, size_t count, uint32_t chunks, int team) {
    job.task = task;
    job.context = context;
    job.chunk_size = count / chunks;
    job.longer_chunks = count % chunks;
    get_float_mode(&job.float_mode);
    atomic_store_explicit(&unfinished_chunks, chunks, memory_order_relaxed);
    for (int i = 0; i < team; i++) {
        uint64_t first = (uint64_t)chunks * i / team, end = (uint64_t)chunks * (i + 1) / team;
        atomic_store_explicit(&threads[i].run, first << 32 | end, memory_order_release);
    }
    atomic_store_explicit(&job.team, team, memory_order_release);
    job.serial++;

    work(0, team);
    if (unfinished_chunks) await(&threads[0], &unfinished_chunks, 0, true, now() + SPIN_NS);
}

static bool is_worthwhile(double nanoseconds) {
    return nanoseconds >= 2 * CHUNK_NS && fastact_get_num_threads() > 1;
}

void pool_run(Task task, void *context, size_t count, double nanoseconds) {
    if (count < 2 || !is_worthwhile(nanoseconds) || atomic_exchange(&pool.busy, true)) {
        if (count) task(context, 0, count);
        return;
    }
    int64_t time = now();
    uint32_t chunks = (uint32_t)least(least(nanoseconds / CHUNK_NS, (double)count), MAX_CHUNKS);
    int wanted = (int)least(chunks, fastact_get_num_threads());
    bool is_long = nanoseconds * MAX_SLOWDOWN >= WAKE_NS;
    double expected = is_long ? nanoseconds * (1 + pool.excess) : nanoseconds;
    int team = is_in_demand(expected, time) ? grow(wanted, time) : 1;

    if (team > 1) {
        /* Equal runs matter more than the exact size of a chunk. */
        share(task, context, count, chunks < count ? chunks - chunks % team : chunks, team);
    } else {
        task(context, 0, count);
    }
    pool.idle_since = now();
    if (is_long) correct_estimates(nanoseconds, pool.idle_since - time, team);
    atomic_store_explicit(&pool.busy, false, memory_order_release);
}
