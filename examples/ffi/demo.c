/* cc demo.c $(fastact-config --cflags --libs) -o demo && ./demo */
#include <fastact.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 6 };

static void show(const char *name, fastact_status status, const float *values) {
    if (status != FASTACT_OK) {
        fprintf(stderr, "%s: %s\n", name, fastact_status_string(status));
        exit(EXIT_FAILURE);
    }
    printf("%s", name);
    for (int i = 0; i < N; i++) printf(" %.9g", values[i]);
    printf("\n");
}

int main(void) {
    const float x[N] = {-6, -1, -0.5f, 0, 1, 3}, grad[N] = {1, 1, 1, 2, 2, 2};
    float out[N];

    show("gelu", fastact_gelu_f32(x, out, N), out);
    show("elu_backward", fastact_elu_backward_f32(grad, x, out, N, /*alpha=*/1.0), out);
    /* Two rows of three. */
    show("softmax", fastact_softmax_f32(x, out, 2, 3, 1, /*scale=*/1.0), out);
    return 0;
}
