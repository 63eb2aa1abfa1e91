/* Lets macos.c run on Linux. Each answer is the environment variable of its name. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int sysctlbyname(const char *name, void *value, size_t *size, void *new, size_t new_size) {
    const char *text = getenv(name);
    if (!text) return -1;
    if (strcmp(name, "kern.osrelease") == 0)
        snprintf(value, *size, "%s", text);
    else
        *(int *)value = atoi(text);
    return 0;
}
