#include "cli/command.h"
#include "compile/store.h"
#include "select/options.h"
#include "util/output.h"

#include <inttypes.h>
#include <stdio.h>

static kb_status run(kb_args *args) {
    kbake_options settings;
    uint64_t keep = kb_arg(args, "clear") ? 0 : UINT64_MAX;
    KB_TRY(kb_arg_size(args, "trim", &keep));
    KB_TRY(kb_read_options(true, NULL, args->arena, &settings));
    kb_store store = {.dir = kb_arg(args, "cache-dir") ? kb_arg(args, "cache-dir")
                             : settings.cache_dir      ? settings.cache_dir
                                                       : kb_store_default_dir(args->arena)};
    if (!store.dir)
        return kb_fail(KBAKE_ERROR_IO,
                       "there is no home folder, and so no default cache; name one with --cache-dir");
    kb_store_usage before = kb_store_trim(&store, UINT64_MAX),
                   after = keep < before.bytes ? kb_store_trim(&store, keep) : before;
    uint64_t removed = before.entries > after.entries ? before.entries - after.entries : 0;
    uint64_t limit = settings.cache_max_bytes ? settings.cache_max_bytes : KB_DEFAULT_CACHE_BYTES;
    if (after.bytes > keep)
        return kb_fail(KBAKE_ERROR_IO, "%s: %" PRIu64 " entries cannot be removed", store.dir, after.entries);
    if (args->json)
        return kb_print_json(json_pack("{s:o, s:I, s:I, s:I, s:I}", "dir", kb_json_text(store.dir), "entries",
                                       (json_int_t)after.entries, "bytes", (json_int_t)after.bytes,
                                       "max_bytes", (json_int_t)limit, "removed", (json_int_t)removed));
    printf("%s: %" PRIu64 " entries, %s of at most %s", store.dir, after.entries,
           kb_size_text(args->arena, after.bytes), kb_size_text(args->arena, limit));
    printf(removed ? "; removed %" PRIu64 "\n" : "\n", removed);
    return KBAKE_OK;
}

static const kb_option options[] = {
    {"cache-dir", 0, "DIR", "a disk cache or a build cache (default: the loader's)", 0},
    {"clear", 0, NULL, "remove every entry", 0},
    {"trim", 0, "SIZE", "remove the entries used longest ago, down to this size", 0},
    {0}};

const kb_command kb_cache_command = {
    .name = "cache", .summary = "Show, trim or clear a cache", .options = {options}, .run = run};
