/* What posix.c leaves to each system. */
#pragma once
#include <pthread.h>

/* Its creator calls this for each new worker. */
void settle_worker(pthread_t worker);

/* See to it that no fork runs this library's handler once its code is gone. */
void protect_fork_handler(void);
