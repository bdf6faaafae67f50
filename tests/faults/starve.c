/* faults_starve direct|prefetch|sources STEP A.kba
 *
 * Opens the archive, resolves module "scale" as the KBAKE_* variables say, and closes it, with every STEP-th
 * allocation failing in its turn: those of kbake, libc, zstd and OpenSSL, on any thread. The call must give
 * the right code or KBAKE_ERROR_MEMORY; the same handle must then work, and nothing may stay behind. */
#include "common.h"

#include "base/file.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef KB_ADDRESS_SANITIZER
#define REAL(name) __interceptor_##name
#else
#define REAL(name) __libc_##name
#endif
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "undefined"))) /* runs before the sanitizers */

void *REAL(malloc)(size_t size);
void *REAL(calloc)(size_t count, size_t size);
void *REAL(realloc)(void *old, size_t size);

static atomic_size_t allocations, first_to_fail = SIZE_MAX, last_to_fail;

UNINSTRUMENTED static bool fails(void) {
#ifdef KB_ADDRESS_SANITIZER
    /* The sanitizer makes a thread's first few, and ends the process if one fails. */
    static _Thread_local size_t of_thread;
    if (of_thread++ < 4)
        return false;
#endif
    size_t number = allocations++;
    if (number < first_to_fail || number > last_to_fail)
        return false;
    errno = ENOMEM;
    return true;
}

UNINSTRUMENTED void *malloc(size_t size) {
    return fails() ? NULL : REAL(malloc)(size);
}

UNINSTRUMENTED void *calloc(size_t count, size_t size) {
    return fails() ? NULL : REAL(calloc)(count, size);
}

UNINSTRUMENTED void *realloc(void *old, size_t size) {
    return fails() ? NULL : REAL(realloc)(old, size);
}

static const char *way, *path;
static size_t refusals;

static void ignore(void *user, kbake_log_level level, const char *message) {
    (void)user, (void)level, (void)message;
}

/* `expected` is NULL for a run with enough memory. */
static served run(const served *expected, size_t turn) {
    kbake_options options = {
        .trusted_key_file = "key.pub", .source_dir = kb_same(way, "sources") ? "." : NULL, .log = ignore};
    kbake_archive *archive;
    served got = {.status = kbake_open(path, &options, &archive)};
    if (!got.status && kb_same(way, "prefetch")) {
        got.status = kbake_prefetch(archive, NULL, NULL);
        for (int waits = 0; !got.status && waits < 2 && !kbake_ready(archive, NULL, NULL); waits++)
            usleep(500);
    }
    if (!got.status)
        got = serve(archive, "scale", NULL);
    first_to_fail = SIZE_MAX;
    if (expected && got.status) {
        REQUIRE(got.status == KBAKE_ERROR_MEMORY, "allocation %zu: %s", turn, kbake_status_name(got.status));
        refusals++;
    }
    /* A second try that compiles costs as much as the first, so not after each failure. */
    if (expected && got.status && archive && (expected->origin <= KBAKE_ORIGIN_CACHE || refusals % 16 == 0))
        REQUIRE(!(got = serve(archive, "scale", NULL)).status, "allocation %zu: the handle is spoilt", turn);
    REQUIRE(expected || !got.status, "with enough memory");
    REQUIRE(!expected || got.status || got.hash == expected->hash, "allocation %zu: wrong code", turn);
    kbake_close(archive);
    REQUIRE(waitpid(-1, NULL, WNOHANG) < 0, "allocation %zu: a process is left", turn);
    return got;
}

static size_t open_files(void) {
    kb_arena arena = {0};
    kb_begin();
    size_t count = kb_list_dir(&arena, "/proc/self/fd").count;
    kb_arena_free(&arena);
    return count;
}

int main(int argc, char **argv) {
    REQUIRE(argc == 4, "usage: faults_starve direct|prefetch|sources STEP A.kba");
    way = argv[1], path = argv[3];
    run(NULL, 0); /* OpenSSL starts, and a cache fills */
    allocations = 0;
    served expected = run(NULL, 0);
    size_t total = allocations, files = open_files();
    for (size_t turn = 0, step = number_from(argv[2]); turn < total; turn += step)
        for (int lasting = 0; lasting <= (turn % 8 == 0); lasting++) {
            allocations = 0;
            last_to_fail = lasting ? SIZE_MAX : turn;
            first_to_fail = turn;
            run(&expected, turn);
            REQUIRE(open_files() == files, "allocation %zu: a file is left open", turn);
        }
    REQUIRE(run(NULL, 0).hash == expected.hash, "afterwards");
    printf("{\"allocations\": %zu, \"refusals\": %zu, \"origin\": \"%s\"}\n", total, refusals,
           kbake_origin_name(expected.origin));
    return 0;
}
