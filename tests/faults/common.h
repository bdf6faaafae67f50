/* What the fault programs share. They run in a test's project, beside its key.pub. */
#ifndef FAULTS_COMMON_H
#define FAULTS_COMMON_H

#include <kbake/kbake.h>

#define REQUIRE(condition, ...) ((condition) ? (void)0 : give_up(#condition, __VA_ARGS__))
_Noreturn void give_up(const char *condition, const char *format, ...) __attribute__((format(printf, 2, 3)));

typedef struct {
    kbake_status status;
    kbake_origin origin;
    uint64_t hash; /* of all that an application would launch with */
} served;

/* Resolves a module and all its kernels, and unloads it. */
served serve(kbake_archive *archive, const char *module, const kbake_load_options *wish);

size_t number_from(const char *text);

#endif
