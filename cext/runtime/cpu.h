/* Questions to the machine, which settings.c asks once, when the library loads. */
#pragma once
#include <stdbool.h>

#include "runtime.h"

bool cpu_runs(Isa isa);

/* The last-level cache, or a typical size where the system does not tell. */
size_t cpu_cache_bytes(void);

/* How many CPUs the affinity mask and the cgroup quota allow. */
int cpus_available(void);

/* `cpus`, lowered to the quotas of the cgroups that the file `membership` lists. */
int cpus_within_quota(int cpus, const char *membership, const char *mount);
