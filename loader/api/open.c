#include "api/api.h"

#include "base/file.h"
#include "base/text.h"
#include "select/options.h"

#include <stdlib.h>

static kb_status read_trust(kbake_archive *archive, kb_trust *trust) {
    kbake_options *options = &archive->options;
    if (options->trusted_keys)
        KB_TRY(kb_trust_add(trust, options->trusted_keys, "trusted_keys", &archive->arena));
    if (options->trusted_key_file)
        KB_TRY(kb_trust_add_file(trust, options->trusted_key_file, &archive->arena));
    options->trusted_keys = options->trusted_key_file = NULL; /* the caller's memory */
    return trust->count
               ? KBAKE_OK
               : kb_fail(KBAKE_ERROR_ARGUMENT, "no trusted key: set trusted_keys or trusted_key_file");
}

static kb_status add_member(kbake_archive *archive, const char *path, kb_bytes memory,
                            const kb_trust *trust) {
    const kbake_options *options = &archive->options;
    kb_reader *reader;
    char hex[KB_HEX_SIZE];
    kb_status status = kb_reader_open(path, memory, trust, &reader);
    if (status)
        return status;
    const kb_header *header = &reader->header;
    const char *digest =
        kb_strdup(&archive->arena, kb_hex(header->sources.bytes, sizeof header->sources, hex));
    size_t before = archive->members.count;
    KB_ADD(
        &archive->arena, archive->members,
        (kb_member){.reader = reader,
                    .info = {reader->path, header->name, header->version, header->generation, digest},
                    .outdated = options->source_digest && !kb_same_folded(options->source_digest, digest)});
    if (archive->members.count == before) {
        kb_reader_close(reader);
        return KBAKE_ERROR_MEMORY;
    }
    return kb_reader_demand(reader, options->name, options->min_generation);
}

static bool exists(const char *path) {
    struct stat info;
    return kb_stat(path, &info);
}

static kb_status locate(kbake_archive *archive, const char **path) {
    kb_arena *arena = &archive->arena;
    if (**path == '/')
        return KBAKE_OK;
    const char *search = archive->options.ignore_environment ? NULL : secure_getenv("KBAKE_PATH");
    const char *program = kb_real_path(arena, "/proc/self/exe");
    kb_strings dirs = kb_split(arena, search ? search : "", ":");
    kb_strings_add(arena, &dirs, ".");
    if (program) {
        kb_strings_add(arena, &dirs, kb_dirname(arena, program));
        kb_strings_add(arena, &dirs,
                       kb_path_normal(arena, kb_format(arena, "%s/../../share/kbake", program)));
    }
    KB_EACH (dir, dirs) {
        const char *candidate = kb_path_join(arena, *dir, *path);
        if (exists(candidate)) {
            *path = candidate;
            return KBAKE_OK;
        }
    }
    return kb_fail(KBAKE_ERROR_IO, "%s: no such file or folder in %s", *path, kb_join(arena, &dirs, ", "));
}

static kb_status add_path(kbake_archive *archive, const char *path, const kb_trust *trust) {
    KB_TRY(locate(archive, &path));
    if (!kb_is_dir(path))
        return add_member(archive, path, (kb_bytes){0}, trust);
    kb_strings names = kb_list_dir(&archive->arena, path);
    KB_EACH (name, names)
        if (**name != '.' && kb_ends_with(*name, ".kba"))
            KB_TRY(add_member(archive, kb_path_join(&archive->arena, path, *name), (kb_bytes){0}, trust));
    return KBAKE_OK;
}

static kb_status fill(kbake_archive *archive, const char *path, kb_bytes memory, const kbake_options *given,
                      const kb_trust *settled) {
    kb_trust trust = settled ? *settled : (kb_trust){0};
    KB_TRY(kb_read_options(!settled, given, &archive->arena, &archive->options));
    archive->settled = settled || archive->options.ignore_environment;
    archive->logger = (kb_logger){archive->options.log, archive->options.log_user, archive->options.log_file};
    KB_TRY(read_trust(archive, &trust));
    if (memory.data)
        return add_member(archive, path, memory, &trust);
    /* A name that exists is one name, whatever colons it has. */
    kb_strings paths = kb_split(&archive->arena, path, exists(path) ? "" : ":");
    KB_EACH (each, paths)
        KB_TRY(add_path(archive, *each, &trust));
    return archive->members.count ? KBAKE_OK : kb_fail(KBAKE_ERROR_IO, "%s: no *.kba file in it", path);
}

static kb_status open_archive(const char *path, kb_bytes memory, const kbake_options *options,
                              const kb_trust *settled, kbake_archive **out_archive) {
    kb_begin();
    if (out_archive)
        *out_archive = NULL;
    if (!path || !out_archive)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "the archive to open, or the place for its handle, is NULL");
    kbake_archive *archive = calloc(1, sizeof *archive);
    if (!archive)
        return kb_fail_memory();
    kb_background_init(&archive->background);
    kb_status status = kb_checked(fill(archive, path, memory, options, settled));
    if (!status && archive->options.record_file)
        status = kb_checked(kb_start_recording(archive));
    if (status)
        kbake_close(archive);
    else
        *out_archive = archive;
    return status;
}

kb_status kb_open_settled(const char *path, const kbake_options *options, const kb_trust *trust,
                          kbake_archive **out_archive) {
    return open_archive(path, (kb_bytes){0}, options, trust, out_archive);
}

kbake_status kbake_open(const char *path, const kbake_options *options, kbake_archive **out_archive) {
    return open_archive(path, (kb_bytes){0}, options, NULL, out_archive);
}

kbake_status kbake_open_memory(const void *data, size_t size, const kbake_options *options,
                               kbake_archive **out_archive) {
    return open_archive(data ? "the archive in memory" : NULL, (kb_bytes){data, size}, options, NULL,
                        out_archive);
}

void kbake_close(kbake_archive *archive) {
    if (!archive)
        return;
    kb_background_stop(&archive->background);
    KB_EACH (member, archive->members)
        kb_reader_close(member->reader);
    kb_arena_free(&archive->arena);
    free(archive);
}

const kbake_archive_info *kbake_get_info(const kbake_archive *archive, size_t index) {
    return archive && index < archive->members.count ? &archive->members.at[index].info : NULL;
}
