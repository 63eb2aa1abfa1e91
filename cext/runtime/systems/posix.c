/* What Linux and macOS have in common. */
#define _GNU_SOURCE
#include "posix.h"

#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>

#include "../system.h"
#include "fastact.h"

static bool is_limited(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

bool system_is_memory_limited(void) {
    return is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA);
}

int64_t monotonic_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

void yield_cpu(void) { sched_yield(); }

static struct {
    pthread_mutex_t lock;
    pthread_cond_t bell;
    bool is_rung;
} alarms[FASTACT_MAX_THREADS];

void alarm_reset(int thread) {
    pthread_mutex_init(&alarms[thread].lock, NULL);
    pthread_cond_init(&alarms[thread].bell, NULL);
    alarms[thread].is_rung = false;
}

void alarm_wait(int thread) {
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&alarms[thread].lock);
    while (!alarms[thread].is_rung) pthread_cond_wait(&alarms[thread].bell, &alarms[thread].lock);
    alarms[thread].is_rung = false;
    pthread_mutex_unlock(&alarms[thread].lock);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

void alarm_ring(int thread) {
    pthread_mutex_lock(&alarms[thread].lock);
    alarms[thread].is_rung = true;
    pthread_mutex_unlock(&alarms[thread].lock);
    pthread_cond_signal(&alarms[thread].bell);
}

static pthread_t workers[FASTACT_MAX_THREADS];

static void *serve(void *thread) {
    pool_serve((int)(intptr_t)thread);
    return NULL;
}

bool start_worker(int thread) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);

    /* It inherits this mask, so the program's signals go to the program's threads. Faults are the
     * exception: blocked, they would skip the program's crash handler. */
    sigset_t blocked, previous;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGFPE);
    sigdelset(&blocked, SIGILL);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    bool started = !pthread_create(&workers[thread], &attributes, serve, (void *)(intptr_t)thread);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    if (started) settle_worker(workers[thread]);
    return started;
}

__attribute__((constructor)) static void prepare_for_fork(void) {
    protect_fork_handler();
    if (pthread_atfork(NULL, NULL, pool_forget_workers) != 0) pool_close();
}

/* dlclose is about to unmap the workers' code. */
__attribute__((destructor)) static void stop_workers(void) {
    for (int thread = pool_close() - 1; thread > 0; thread--) pthread_join(workers[thread], NULL);
}
