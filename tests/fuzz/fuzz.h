/* The frame of a fuzzer, which defines fuzz(). The input is followed by a NUL, as every file that kbake
 * reads. */
#ifndef FUZZ_H
#define FUZZ_H

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                                                                   \
    ((condition) ? (void)0 : (fprintf(stderr, "expected: %s\n%s\n", #condition, kb_error()), abort()))

static kb_status fuzz(kb_bytes input, kb_arena *arena);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) { /* NOLINT(misc-definitions-in-headers) */
    kb_arena arena = {0};
    kb_begin();
    kb_set_error("%s", "");
    kb_status status = fuzz(kb_copy(&arena, (kb_bytes){data, size}), &arena);
    REQUIRE(!status || *kb_error());
    kb_arena_free(&arena);
    return 0;
}

#endif
