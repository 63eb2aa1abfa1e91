/* Runs one kernel on whatever comes in: a count, then that many grads if it takes any, then inputs.
 *
 * usage: serve LIBRARY SYMBOL ITEM_BYTES INPUTS PARAMETER PARAMETER
 * Doubles travel in registers, so a kernel with fewer parameters simply ignores the others. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

typedef int (*Forward)(void *x, void *y, size_t n, double, double);
typedef int (*Backward)(void *grad, void *x, void *dx, size_t n, double, double);

int main(int argc, char **argv) {
    void *kernel = argc == 7 ? dlsym(dlopen(argv[1], RTLD_NOW), argv[2]) : NULL;
    if (!kernel) return 1;
    size_t size = atoi(argv[3]), inputs = atoi(argv[4]), n;
    double a = atof(argv[5]), b = atof(argv[6]);
    while (fread(&n, sizeof n, 1, stdin)) {
        char *data = malloc(inputs * n * size);
        if (fread(data, size, inputs * n, stdin) != inputs * n) return 1;
        if (inputs == 1 ? ((Forward)kernel)(data, data, n, a, b)
                        : ((Backward)kernel)(data, data + n * size, data, n, a, b))
            return 1;
        fwrite(data, size, n, stdout);
        fflush(stdout);
        free(data);
    }
}
