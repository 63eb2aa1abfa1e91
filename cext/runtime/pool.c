/* The thread pool.
 *
 * A job is cut into chunks, and each thread is dealt a run of them: the same run for the same job,
 * so that data stays in one core's cache from call to call. A thread claims from the front of its
 * own run, then from the back of the others'. The caller works too, and waits only for chunks that
 * somebody has claimed. So a worker that is kept off its CPU, as BLAS's spinning threads do to it,
 * delays nobody.
 */
#include <stdatomic.h>

#include "fastact.h"
#include "float_mode.h"
#include "runtime.h"
#include "system.h"

enum {
    CHUNK_NS = 2500,       /* less work than this does not repay its trip to another core */
    WAKE_NS = 100000,      /* less than this does not repay waking a thread */
    SPIN_NS = 50000,       /* how long a thread with nothing to do stays awake */
    RETRY_NS = 1000000000, /* how long to do without a thread that could not be created */
    MAX_SLOWDOWN = 4,      /* beyond this, a job was more likely interrupted than underestimated */
    MAX_CHUNKS = 1 << 30,
    MAX_CLAIM = 128, /* chunks: enough to stream well, few enough to even out the finish */
    FAN_OUT = 4,     /* how many workers each thread wakes */
    CACHE_LINE = 128,
};

static void relax(void) {
#ifdef __x86_64__
    _mm_pause();
#endif
}

/* Thread 0 is whoever holds `busy`. The rest are workers. */
typedef struct {
    _Alignas(CACHE_LINE) _Atomic uint64_t run; /* unclaimed chunks: first << 32 | end */
    _Alignas(CACHE_LINE) atomic_bool asleep;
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

static double least(double a, double b) { return a < b ? a : b; }

/* ---- Sleeping and waking ---- */

/* Return once *word equals `value`, or once it differs, as `equal` says. */
static void await(int index, atomic_uint *word, unsigned value, bool equal, int64_t spin_until) {
    while (monotonic_ns() < spin_until) {
        for (int i = 0; i < 64; i++) {
            if ((*word == value) == equal) return;
            relax();
        }
        /* Real work may want a worker's CPU. The caller would lose a whole time slice by it. */
        if (index) yield_cpu();
    }
    atomic_bool *asleep = &threads[index].asleep;
    for (*asleep = true; (*word == value) != equal; *asleep = true) alarm_wait(index);
    *asleep = false;
}

/* Call this after changing the word that the thread may be waiting on. */
static void wake(int index) {
    atomic_bool *asleep = &threads[index].asleep;
    if (*asleep && atomic_exchange(asleep, false)) alarm_ring(index);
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
    for (int i = index * FAN_OUT + 1; i <= (index + 1) * FAN_OUT && i < team; i++) wake(i);

    uint32_t first, taken, done = 0;
    for (int i = 0; i < team; i++) {
        while ((taken = claim(&threads[(index + i) % team], i == 0, &first))) {
            if (index && !done) set_float_mode(&job.float_mode);
            job.task(job.context, chunk_start(first), chunk_start(first + taken));
            done += taken;
        }
    }
    if (done && atomic_fetch_sub(&unfinished_chunks, done) == done) wake(0);
}

void pool_serve(int index) {
    int64_t spin_until = monotonic_ns() + SPIN_NS;
    for (;;) {
        unsigned serial = job.serial;
        int team = job.team;
        if (team == 0) return;
        if (index < team) {
            work(index, team);
            spin_until = monotonic_ns() + SPIN_NS;
        }
        await(index, &job.serial, serial, false, spin_until);
    }
}

/* ---- Starting and stopping ---- */

/* Returns how many of the wanted threads there are. */
static int grow(int wanted, int64_t time) {
    while (pool.size < wanted && time >= pool.retry_at) {
        threads[pool.size].asleep = false;
        alarm_reset(pool.size);
        if (pool.size == 0) job.team = 1;
        if (pool.size == 0 || start_worker(pool.size))
            pool.size++;
        else
            pool.retry_at = time + RETRY_NS;
    }
    return pool.size < wanted ? pool.size : wanted;
}

/* They may have been cut off in the middle of a job. */
void pool_forget_workers(void) {
    for (int i = 0; i < pool.size; i++) threads[i].run = 0;
    pool.size = 0;
    pool.retry_at = 0;
    pool.busy = false;
}

/* The pool stays busy for good. If a job is running, this is exit: leave the workers be. */
int pool_close(void) {
    if (atomic_exchange(&pool.busy, true)) return 0;
    job.team = 0;
    job.serial++;
    for (int i = 1; i < pool.size; i++) wake(i);
    return pool.size;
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
    if (unfinished_chunks) await(0, &unfinished_chunks, 0, true, monotonic_ns() + SPIN_NS);
}

static _Thread_local int thread_cap = FASTACT_MAX_THREADS;

int pool_cap_threads(int most) {
    int former = thread_cap;
    thread_cap = most;
    return former;
}

static int allowed_threads(void) { return (int)least(fastact_get_num_threads(), thread_cap); }

static bool is_worthwhile(double nanoseconds) {
    return nanoseconds >= 2 * CHUNK_NS && allowed_threads() > 1;
}

void pool_run(Task task, void *context, size_t count, double nanoseconds) {
    if (count < 2 || !is_worthwhile(nanoseconds) || atomic_exchange(&pool.busy, true)) {
        if (count) task(context, 0, count);
        return;
    }
    int64_t time = monotonic_ns();
    uint32_t chunks = (uint32_t)least(least(nanoseconds / CHUNK_NS, (double)count), MAX_CHUNKS);
    int wanted = (int)least(chunks, allowed_threads());
    bool is_long = nanoseconds * MAX_SLOWDOWN >= WAKE_NS;
    double expected = is_long ? nanoseconds * (1 + pool.excess) : nanoseconds;
    int team = is_in_demand(expected, time) ? grow(wanted, time) : 1;

    if (team > 1) {
        /* Equal runs matter more than the exact size of a chunk. */
        share(task, context, count, chunks < count ? chunks - chunks % team : chunks, team);
    } else {
        task(context, 0, count);
    }
    pool.idle_since = monotonic_ns();
    if (is_long) correct_estimates(nanoseconds, pool.idle_since - time, team);
    atomic_store_explicit(&pool.busy, false, memory_order_release);
}
