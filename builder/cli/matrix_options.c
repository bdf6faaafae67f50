#include "cli/matrix_options.h"

#include "base/text.h"
#include "cli/shared_options.h"
#include "manifest/recordings.h"
#include "manifest/sources.h"
#include "util/jobs.h"
#include "util/output.h"

#include <stdlib.h>

const kb_option kb_matrix_options[] = {
    {"shard", 0, "I/N", "only the I-th of N parts of the matrix; I counts from 1", 0},
    {"misses", 0, "LOG", "add the variants that a miss log names", KB_REPEATS},
    KB_MANIFEST_OPTIONS,
    {"strict", 0, NULL, "treat kbake's warnings, such as an unreachable occupancy, as errors", 0},
    {0}};

const kb_option kb_workshop_options[] = {
    {"jobs", 'j', "N", "compiles at a time (default: what the cores, the memory and a job server allow)", 0},
    {"cache-dir", 0, "DIR", "the build cache, which CI can save and restore (default ~/.cache/kbake/build)",
     0},
    {"no-cache", 0, NULL, "keep nothing for later builds", 0},
    {"cache-max-bytes", 0, "SIZE", "its size limit (default 5G)", 0},
    {"shared-cache", 0, NULL, "use it though others can write to it", 0},
    {0}};

static kb_status read_shard(kb_args *args, uint64_t *shard, uint64_t *shards) {
    const char *text = kb_arg(args, "shard"), *slash = text ? strchr(text, '/') : NULL;
    *shard = *shards = 0;
    if (text &&
        (!slash || !kb_parse_number(kb_strndup(args->arena, text, (size_t)(slash - text)), shard) ||
         !kb_parse_number(slash + 1, shards) || !*shard || *shard > *shards || *shards > KB_MOST_CELLS))
        return kb_usage_error(args, "--shard takes I/N with I from 1 to N, not '%s'", text);
    return KBAKE_OK;
}

/* The other variables are for the loader's cache. */
static const char *build_cache_dir(const kb_args *args) {
    const char *variable = getenv("KBAKE_BUILD_CACHE"), *usual = kb_store_default_dir(args->arena);
    if (kb_arg(args, "no-cache") || kb_arg(args, "cache-dir"))
        return kb_arg(args, "no-cache") ? NULL : kb_arg(args, "cache-dir");
    if (variable && *variable)
        return kb_same(variable, "none") ? NULL : variable;
    return usual ? kb_path_join(args->arena, usual, "build") : NULL;
}

kb_status kb_workshop_settings(kb_args *args, kbake_options *out_options, unsigned *out_threads) {
    uint64_t threads = kb_job_count();
    *out_options = (kbake_options){0};
    KB_TRY(kb_options_from_args(args, out_options, NULL));
    out_options->cache_dir = build_cache_dir(args);
    out_options->cache_max_bytes = KB_DEFAULT_BUILD_CACHE_BYTES;
    out_options->shared_cache = kb_arg(args, "shared-cache") != NULL;
    KB_TRY(kb_arg_number(args, "jobs", 1, KB_MOST_THREADS, &threads));
    *out_threads = (unsigned)threads;
    return kb_arg_size(args, "cache-max-bytes", &out_options->cache_max_bytes);
}

kb_status kb_workshop_from_args(kb_args *args, const kb_manifest *manifest, kb_workshop *shop) {
    kbake_options options;
    KB_TRY(kb_workshop_settings(args, &options, &shop->threads));
    if (!kb_arg(args, "jobs"))
        kb_join_job_server();
    return kb_workshop_open(shop, manifest, &options, args->arena);
}

kb_status kb_manifest_from_args(kb_args *args, kb_workshop *shop, kb_manifest *out_manifest) {
    uint64_t number, shards;
    KB_TRY(read_shard(args, &number, &shards)); /* wrong usage is told first */
    KB_TRY(kb_arg_number(args, "jobs", 1, KB_MOST_THREADS, &number));
    KB_TRY(kb_arg_size(args, "cache-max-bytes", &number));
    KB_TRY(kb_manifest_load(args->operands.at[0], kb_arg(args, "commands"), args->arena, out_manifest));
    KB_TRY(kb_arg_number(args, "generation", 0, INT64_MAX, &out_manifest->generation));
    KB_TRY(kb_workshop_from_args(args, out_manifest, shop));
    KB_TRY(kb_survey_sources(out_manifest, &shop->compiler, shop->threads, args->arena));
    return kb_apply_recordings(out_manifest, args->arena);
}

kb_status kb_give_warnings(const kb_args *args, const kb_manifest *manifest, size_t first) {
    if (manifest->warnings.count && kb_arg(args, "strict"))
        return kb_fail(KBAKE_ERROR_FORMAT, "%s\n(warnings are errors under --strict)",
                       kb_join(args->arena, &manifest->warnings, "\n"));
    for (size_t i = first; i < manifest->warnings.count; i++)
        kb_warn("%s", manifest->warnings.at[i]);
    return KBAKE_OK;
}

kb_status kb_plan_from_args(kb_args *args, kb_manifest *manifest, kb_plan_options options,
                            kb_plan *out_plan) {
    uint64_t shard, shards;
    options.miss_logs = kb_arg_list(args, "misses");
    KB_TRY(read_shard(args, &shard, &shards));
    KB_TRY(kb_plan_make(manifest, &options, args->arena, out_plan));
    KB_TRY(kb_give_warnings(args, manifest, 0));
    return shards > 1 ? kb_plan_keep_shard(out_plan, (unsigned)shard, (unsigned)shards) : KBAKE_OK;
}
