/* Calls libfastact from a C loop. c_api.py defines CALL, which names its operands data[0], ... */
#include <fastact.h>

void repeat(void *const *data, long times) {
    while (times--) CALL;
}
