/* Loads the library, starts its workers and unloads it, over and over. */
#include <assert.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fastact.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIND(name) ((__typeof__(name) *)dlsym(library, #name))

static float x[1 << 21];

static int count_threads(void) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

int main(int argc, char **argv) {
    assert(argc == 2);
    for (int round = 0; round < 20; round++) {
        void *library = dlopen(argv[1], RTLD_NOW);
        assert(library);
        FIND(fastact_set_num_threads)(4);
        assert(FIND(fastact_gelu_f32)(x, x, sizeof x / sizeof *x) == FASTACT_OK);
        assert(count_threads() == 4);
        if (round % 2) usleep(1000); /* so that the workers are asleep, not spinning */
        dlclose(library);
        assert(!dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD));
        while (count_threads() > 1) usleep(100); /* /proc lags behind pthread_join */
    }
    /* The library's fork handler must have gone with it. */
    int status;
    if (fork() == 0) _exit(0);
    assert(wait(&status) > 0 && status == 0);
}
