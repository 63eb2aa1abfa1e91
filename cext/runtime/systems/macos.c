/* macOS, beyond posix.c. */
#include <stdint.h>
#include <sys/sysctl.h>

#include "../system.h"
#include "posix.h"

/* 0 if there is none. A narrower number fills the low bytes, as both architectures put them first. */
static int64_t kernel_number(const char *name) {
    int64_t number = 0;
    size_t size = sizeof number;
    return sysctlbyname(name, &number, &size, NULL, 0) == 0 ? number : 0;
}

size_t system_cache_bytes(void) {
    int64_t third_level = kernel_number("hw.l3cachesize");
    return (size_t)(third_level ? third_level : kernel_number("hw.perflevel0.l2cachesize"));
}

int system_cpus(void) { return (int)kernel_number("hw.logicalcpu"); }

/* There is no affinity here, and a thread can only name itself. */
void settle_worker(pthread_t worker) {}
