/* Prints the default thread count or, given a membership file and a mount, the quota out of 64. */
#include <fastact.h>
#include <stdio.h>

#include "systems/linux.h"

int main(int argc, char **argv) {
    printf("%d\n", argc == 3 ? cpus_within_quota(64, argv[1], argv[2]) : fastact_get_num_threads());
}
