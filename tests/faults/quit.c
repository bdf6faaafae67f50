/* faults_quit MICROSECONDS A.kba
 *
 * Exits without kbake_close() while background threads verify, hash and compile. */
#include "common.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* It runs after the exit handlers of the libraries, as an application's slow destructors may. */
static void linger(void) {
    usleep(20000);
}

int main(int argc, char **argv) {
    static kbake_archive *archive;
    REQUIRE(argc == 3 && atexit(linger) == 0, "usage: faults_quit MICROSECONDS A.kba");
    REQUIRE(!kbake_open(argv[2], &(kbake_options){.trusted_key_file = "key.pub", .jobs = 4}, &archive),
            "opening");
    for (unsigned factor = 1; factor <= 200; factor++) {
        char constants[32];
        snprintf(constants, sizeof constants, "factor=%u", factor);
        REQUIRE(
            !kbake_prefetch(archive, NULL, &(kbake_load_options){.target = "sm_80", .constants = constants}),
            "prefetching");
    }
    usleep((useconds_t)number_from(argv[1]));
    return 0;
}
