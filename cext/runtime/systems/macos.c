/* macOS, beyond posix.c. */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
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

static bool is_darwin_at_least(int wanted_major, int wanted_minor) {
    char release[64];
    size_t size = sizeof release;
    int major, minor;
    return sysctlbyname("kern.osrelease", release, &size, NULL, 0) == 0 &&
           sscanf(release, "%d.%d", &major, &minor) == 2 &&
           (major > wanted_major || (major == wanted_major && minor >= wanted_minor));
}

/* XCR0 lists them only once the thread has used one, so the kernel is asked instead. Before Darwin
 * 21.3, which is macOS 12.2, it could corrupt the mask registers on return from a signal. */
bool system_saves_avx512(bool is_listed) {
    return kernel_number("hw.optional.avx512f") && is_darwin_at_least(21, 3);
}

/* There is no affinity here, and a thread can only name itself. */
void settle_worker(pthread_t worker) {}

/* A fork handler cannot be taken back here, so the library holds itself open for good. */
void protect_fork_handler(void) {
    Dl_info self;
    if (dladdr((void *)protect_fork_handler, &self))
        dlopen(self.dli_fname, RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD | RTLD_NODELETE);
}
