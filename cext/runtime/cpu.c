/* What the machine offers: instruction sets, caches, and CPUs that this process may use. */
#define _GNU_SOURCE
#include "cpu.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

bool cpu_runs(Isa isa) {
    if (isa != ISA_AVX2 && isa != ISA_AVX512) return isa == ISA_GENERIC;

    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return false;
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2 | bit_BMI | bit_BMI2))
        return false;

    /* The operating system must also save the wide registers when it switches threads. */
    enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };
    unsigned saved;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (isa == ISA_AVX2) return has_all(saved, SAVES_YMM);
    return has_all(saved, SAVES_ZMM) &&
           has_all(b, bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW | bit_AVX512CD);
}
#elif defined(__aarch64__)
bool cpu_runs(Isa isa) { return isa == ISA_GENERIC || isa == ISA_NEON; }
#else
bool cpu_runs(Isa isa) { return isa == ISA_GENERIC; }
#endif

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
size_t cpu_cache_bytes(void) {
    for (int index = 3; index >= 2; index--) {
        char folder[64];
        snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu0/cache/index%d", index);
        long long kibibytes = read_number(folder, "size", "%lldK");
        if (kibibytes > 0) return (size_t)kibibytes << 10;
    }
    return (size_t)16 << 20;
}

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

int cpus_available(void) {
    int cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cpus = CPU_COUNT(&allowed);
#endif
    return cpus_within_quota(cpus > 0 ? cpus : 1, "/proc/self/cgroup", "/sys/fs/cgroup");
}
