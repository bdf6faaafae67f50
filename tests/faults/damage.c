/* faults_damage flip|cut STEP A.kba TARGET...
 *
 * Damages a copy of the archive at every STEP-th offset. The loader must serve module "scale" right or
 * refuse, from memory, from a file and from a file that was opened before the damage. Verification must
 * always fail.
 */
#include "common.h"

#include "base/file.h"
#include "base/text.h"
#include "pack/listing.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define COPY "damaged.kba"

enum { MOST_TARGETS = 8 };

static kbake_options options = {.no_compile = 1, .no_cache = 1};
static kb_trust trust;
static char **targets;
static size_t target_count, right, refused;
static served intact[MOST_TARGETS];

static served serve_target(kbake_archive *archive, size_t index) {
    return serve(archive, "scale", &(kbake_load_options){.target = targets[index]});
}

static void check_refusal(kbake_status status, size_t at) {
    REQUIRE(status == KBAKE_ERROR_ALTERED || status == KBAKE_ERROR_FORMAT ||
                status == KBAKE_ERROR_UNTRUSTED || status == KBAKE_ERROR_UNSIGNED,
            "offset %zu: %s", at, kbake_status_name(status));
    refused++;
}

static void check_and_close(kbake_status opened, kbake_archive *archive, size_t at) {
    if (opened)
        check_refusal(opened, at);
    for (size_t i = 0; !opened && i < target_count; i++) {
        served got = serve_target(archive, i);
        if (got.status)
            check_refusal(got.status, at);
        else
            REQUIRE(got.hash == intact[i].hash, "offset %zu: wrong code for %s", at, targets[i]);
        right += !got.status;
    }
    kbake_close(archive);
}

static kb_status verify_copy(void) {
    kb_arena arena = {0};
    kb_listing listing;
    kb_status status = kb_listing_open(COPY, &trust, &arena, &listing);
    status = status ? status : kb_listing_verify(&listing);
    kb_listing_close(&listing);
    kb_arena_free(&arena);
    return status;
}

static void damage_at(int fd, kb_bytes whole, size_t at, bool cut) {
    kbake_archive *early, *late;
    size_t size = cut ? at : whole.size, changed = cut ? whole.size - at : 1;
    uint8_t *memory = malloc(size + !size); /* no larger, so that a sanitizer sees a read past the end */
    REQUIRE(memory && !kbake_open(COPY, &options, &early), "offset %zu: the copy does not open", at);
    memcpy(memory, whole.data, size);
    if (!cut)
        memory[at] ^= (uint8_t)(1 << at % 8);
    REQUIRE(cut ? ftruncate(fd, (off_t)at) == 0 : pwrite(fd, memory + at, 1, (off_t)at) == 1, COPY);

    check_and_close(KBAKE_OK, early, at);
    kbake_status status = kbake_open_memory(memory, size, &options, &late);
    check_and_close(status, late, at);
    REQUIRE(!cut || status, "an archive of %zu bytes opens", at);
    status = kbake_open(COPY, &options, &late);
    check_and_close(status, late, at);
    REQUIRE(verify_copy(), "offset %zu: verification does not notice", at);

    REQUIRE(pwrite(fd, whole.data + at, changed, (off_t)at) == (ssize_t)changed, COPY);
    free(memory);
}

int main(int argc, char **argv) {
    REQUIRE(argc > 4 && argc <= 4 + MOST_TARGETS, "usage: faults_damage flip|cut STEP A.kba TARGET...");
    kb_arena arena = {0};
    kb_bytes whole;
    kbake_archive *archive;
    targets = argv + 4, target_count = (size_t)argc - 4;
    REQUIRE(!kb_read_text("key.pub", &arena, &options.trusted_keys) &&
                !kb_trust_add_file(&trust, "key.pub", &arena) &&
                !kb_read_file(argv[3], KB_MAX_BLOB, &arena, &whole) && !kb_write_file(COPY, whole, 0600) &&
                !kbake_open(COPY, &options, &archive),
            "setting up");
    for (size_t i = 0; i < target_count; i++)
        REQUIRE(!(intact[i] = serve_target(archive, i)).status, "%s is not served", targets[i]);
    kbake_close(archive);

    int fd = open(COPY, O_WRONLY | O_CLOEXEC);
    size_t offsets = 0;
    for (size_t at = 0, step = number_from(argv[2]); at < whole.size; at += step, offsets++)
        damage_at(fd, whole, at, kb_same(argv[1], "cut"));
    close(fd);
    REQUIRE(!verify_copy(), "the restored copy does not verify");
    printf("{\"offsets\": %zu, \"right\": %zu, \"refused\": %zu}\n", offsets, right, refused);
    kb_arena_free(&arena);
    return 0;
}
