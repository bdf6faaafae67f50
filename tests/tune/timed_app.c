/* An application for the stand-in driver, which opens a.kba and does what its arguments say, in order:
 *
 *   load MODULE      loads it, takes its kernel of the same name, and prints the origin
 *   launch N         launches that kernel N times
 *   ms TIME          makes launches take so long; "bound" for a time that is least at 256 threads
 *   begin STEP, end STEP, unload, write
 */
#define _POSIX_C_SOURCE 200809L

#include <kbake/kbake.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static kbake_archive *archive;
static kbake_module *module;
static const kbake_kernel *kernel;
/* The module before the last stays loaded until exit, which a leak checker must not take for a leak. */
static kbake_module *volatile earlier;

static void require(kbake_status status) {
    if (status != KBAKE_OK) {
        fprintf(stderr, "%s\n", kbake_last_error());
        exit(EXIT_FAILURE);
    }
}

static void obey(const char *verb, const char *operand) {
    char time[32];
    if (strcmp(verb, "load") == 0) {
        earlier = module;
        require(kbake_load(archive, operand, NULL, &module));
        require(kbake_get_kernel(module, operand, &kernel));
        printf("%s %s\n", operand, kbake_origin_name(kernel->report->origin));
    } else if (strcmp(verb, "launch") == 0) {
        for (long i = strtol(operand, NULL, 10); i > 0; i--)
            require(kbake_launch(kernel, 0, 0, NULL, (void *[]){&(void *){NULL}}));
    } else if (strcmp(verb, "ms") == 0) {
        snprintf(time, sizeof time, "%d", kernel ? 1 + abs((int)kernel->block - 256) / 32 : 1);
        setenv("FAKE_GPU_LAUNCH_MS", strcmp(operand, "bound") == 0 ? time : operand, 1);
    } else {
        require((strcmp(verb, "begin") == 0 ? kbake_begin_step : kbake_end_step)(module, operand, NULL));
    }
}

int main(int argc, char **argv) {
    require(kbake_open("a.kba", &(kbake_options){.trusted_key_file = "key.pub"}, &archive));
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "unload") == 0) {
            kbake_unload(module);
        } else if (strcmp(argv[i], "write") == 0) {
            kbake_write_timings();
        } else if (++i < argc) {
            obey(argv[i - 1], argv[i]);
        }
    }
    return EXIT_SUCCESS;
}
