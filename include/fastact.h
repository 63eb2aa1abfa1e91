/* fastact: activation functions, forward and backward. */
#ifndef FASTACT_H
#define FASTACT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

#define FASTACT_ABI_VERSION 1
#define FASTACT_MAX_THREADS 1024

typedef enum {
    FASTACT_OK = 0,
    FASTACT_NULL_POINTER = 1,
    FASTACT_OVERLAP = 2,
    FASTACT_BAD_SIZE = 3,
    FASTACT_BAD_PARAMETER = 4,
    FASTACT_BAD_LABEL = 5
} fastact_status;

const char *fastact_isa(void);
fastact_status fastact_set_num_threads(int n);
int fastact_get_num_threads(void);
const char *fastact_environment_error(void);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
