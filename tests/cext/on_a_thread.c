/* Runs a program that was compiled with -Dmain=program on a thread with the default stack, which
 * on musl is 128 KiB. */
#include <pthread.h>

#undef main
int program(int argc, char **argv);

static int count, status = 1;

static void *run(void *arguments) {
    status = program(count, arguments);
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t thread;
    count = argc;
    return pthread_create(&thread, NULL, run, argv) || pthread_join(thread, NULL) || status;
}
