#pragma once

/* `cpus`, lowered to the quotas of the cgroups that the file `membership` lists. */
int cpus_within_quota(int cpus, const char *membership, const char *mount);
