/* Linux, beyond posix.c: the cache, and the CPUs that affinity and cgroups allow. */
#define _GNU_SOURCE
#include "linux.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../system.h"
#include "posix.h"

/* The number that `format` finds in a file of the kernel's, or 0. */
static long long read_number(const char *folder, const char *name, const char *format) {
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    long long number;
    if (fscanf(file, format, &number) != 1) number = 0;
    fclose(file);
    return number;
}

/* sysconf would add up the caches of all chiplets on AMD, and knows none on Arm. */
size_t system_cache_bytes(void) {
    for (int index = 3; index >= 2; index--) {
        char folder[64];
        snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu0/cache/index%d", index);
        long long kibibytes = read_number(folder, "size", "%lldK");
        if (kibibytes > 0) return (size_t)kibibytes << 10;
    }
    return 0;
}

bool system_saves_avx512(bool is_listed) { return is_listed; }

static int fewer(int cpus, long long quota, long long period) {
    if (quota <= 0 || period <= 0) return cpus;
    long long allowed = (quota + period - 1) / period;
    return allowed < cpus ? (int)allowed : cpus;
}

/* Every ancestor's quota binds too. In a container, only the top of the mount may exist. */
static int cpus_in_group(int cpus, const char *mount, const char *controller, const char *group) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s%s", mount, controller, group);
    for (;;) {
        cpus = fewer(cpus, read_number(folder, "cpu.max", "%lld"),
                     read_number(folder, "cpu.max", "%*s %lld"));
        cpus = fewer(cpus, read_number(folder, "cpu.cfs_quota_us", "%lld"),
                     read_number(folder, "cpu.cfs_period_us", "%lld"));
        char *last = strrchr(folder + strlen(mount), '/');
        if (!last) return cpus;
        *last = '\0';
    }
}

int cpus_within_quota(int cpus, const char *membership, const char *mount) {
    FILE *file = fopen(membership, "re");
    if (!file) return cpus;
    char line[PATH_MAX / 2];
    while (fgets(line, sizeof line, file)) {
        /* "0::/group" in version 2 of cgroups, "4:cpu,cpuacct:/group" in version 1. */
        line[strcspn(line, "\n")] = '\0';
        char *group = strchr(line, '/');
        if (!group) continue;
        if (strncmp(line, "0::", 3) == 0)
            cpus = cpus_in_group(cpus, mount, "", group);
        else if (strstr(line, ":cpu:") || strstr(line, ":cpu,") || strstr(line, ",cpu:"))
            cpus = cpus_in_group(cpus, mount, "/cpu", group);
    }
    fclose(file);
    return cpus;
}

enum { MAX_OPENMP_LIBRARIES = 8 };

typedef struct {
    int count;
    char *paths[MAX_OPENMP_LIBRARIES];
} Libraries;

/* It only takes names, since opening a library in here could deadlock with another thread's. */
static int note_if_openmp(struct dl_phdr_info *library, size_t size, void *context) {
    Libraries *found = context;
    const char *name = strrchr(library->dlpi_name, '/');
    if (name && strstr(name, "omp") && (found->paths[found->count] = strdup(library->dlpi_name)))
        found->count++;
    return found->count == MAX_OPENMP_LIBRARIES;
}

static void add_places(void *openmp, cpu_set_t *cpus) {
    int (*count_places)(void) = dlsym(openmp, "omp_get_num_places");
    int (*count_cpus)(int) = dlsym(openmp, "omp_get_place_num_procs");
    void (*list_cpus)(int, int *) = dlsym(openmp, "omp_get_place_proc_ids");
    for (int place = 0; list_cpus && place < count_places(); place++) {
        int numbers[CPU_SETSIZE], count = count_cpus(place);
        if (count > CPU_SETSIZE) continue;
        list_cpus(place, numbers);
        for (int i = 0; i < count; i++) CPU_SET(numbers[i], cpus);
    }
}

/* The calling thread's CPUs. OpenMP, told to bind, narrows those to one of its places, and then
 * only it knows the others. It is not asked otherwise, since a question starts it up. */
static bool get_usable_cpus(cpu_set_t *cpus) {
    if (sched_getaffinity(0, sizeof *cpus, cpus) != 0) return false;
    Libraries found = {0};
    if (getenv("OMP_PROC_BIND") || getenv("OMP_PLACES") || getenv("GOMP_CPU_AFFINITY") ||
        getenv("KMP_AFFINITY"))
        dl_iterate_phdr(note_if_openmp, &found);
    for (int i = 0; i < found.count; i++) {
        void *openmp = dlopen(found.paths[i], RTLD_LAZY | RTLD_NOLOAD);
        free(found.paths[i]);
        if (!openmp) continue;
        add_places(openmp, cpus);
        dlclose(openmp);
    }
    return true;
}

int system_cpus(void) {
    cpu_set_t usable;
    int cpus = get_usable_cpus(&usable) ? CPU_COUNT(&usable) : (int)sysconf(_SC_NPROCESSORS_ONLN);
    return cpus_within_quota(cpus, "/proc/self/cgroup", "/sys/fs/cgroup");
}

void settle_worker(pthread_t worker) {
    pthread_setname_np(worker, "fastact");
    cpu_set_t usable;
    if (get_usable_cpus(&usable)) pthread_setaffinity_np(worker, sizeof usable, &usable);
}

/* glibc forgets the handlers of a library that it unloads, and musl unloads none. */
void protect_fork_handler(void) {}
