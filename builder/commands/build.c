#include "base/system.h"
#include "cli/matrix_options.h"
#include "cli/shared_options.h"
#include "matrix/repeat.h"
#include "matrix/review.h"
#include "matrix/run.h"
#include "matrix/summary.h"
#include "pack/writer.h"
#include "slurm/shards.h"
#include "util/output.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    kb_args *args;
    kb_manifest manifest;
    kb_plan plan;
    kb_workshop shop;
    kb_contents contents;
    kb_signers signers;
    kb_outcome outcome;
    kb_digest header;
    json_t *summary;
} build;

static kb_status is_reachable(void *user, const kb_unit *unit, const kb_target *target, kb_form form,
                              bool *reachable) {
    build *b = user;
    kb_status status = kb_check_reach(&b->shop.compiler, unit, target, form);
    *reachable = !status;
    if (status != KBAKE_ERROR_NO_VARIANT)
        return status;
    const char *warning = kb_format(b->args->arena, "skipped: %s", kb_error());
    if (!kb_strings_have(&b->outcome.warnings, warning))
        kb_warn("%s", warning);
    kb_strings_add_new(b->args->arena, &b->outcome.warnings, warning);
    return KBAKE_OK;
}

/* Passed on to every shard. */
static kb_strings shard_arguments(const kb_args *args) {
    static const char *const kept_here[] = {"output", "key", "json", "quiet"};
    kb_strings words = {0};
    KB_EACH (given, args->given) {
        const kb_option *option = given->option;
        bool passed = !kb_starts_with(option->name, "slurm");
        for (size_t i = 0; i < KB_COUNT(kept_here); i++)
            passed = passed && !kb_same(option->name, kept_here[i]);
        if (passed)
            kb_strings_add(
                args->arena, &words,
                kb_format(args->arena, "--%s%s%s", option->name, option->value ? "=" : "", given->value));
    }
    kb_strings_add(args->arena, &words, "--");
    kb_strings_add(args->arena, &words, args->operands.at[0]);
    return words;
}

static kb_status read_slurm_options(kb_args *args, kb_slurm_options *slurm) {
    enum { DEFAULT_SHARDS = 8, DEFAULT_RETRIES = 2, MOST_SHARDS = 100000, MOST_RETRIES = 100 };
    uint64_t shards = DEFAULT_SHARDS, retries = DEFAULT_RETRIES;
    KB_EACH (given, args->given)
        if (kb_starts_with(given->option->name, "slurm-") && !kb_arg(args, "slurm"))
            return kb_usage_error(args, "--%s needs --slurm", given->option->name);
    if (kb_arg(args, "slurm") && kb_arg(args, "shard"))
        return kb_usage_error(args, "--slurm builds every shard, so --shard cannot go with it");
    KB_TRY(kb_arg_number(args, "slurm-shards", 1, MOST_SHARDS, &shards));
    KB_TRY(kb_arg_number(args, "slurm-retries", 0, MOST_RETRIES, &retries));
    *slurm = (kb_slurm_options){.shards = (unsigned)shards,
                                .retries = (unsigned)retries,
                                .site_options = kb_arg_list(args, "slurm-option"),
                                .arguments = shard_arguments(args),
                                .quiet = kb_arg(args, "quiet")};
    KB_EACH (option, slurm->site_options)
        if (**option != '-')
            return kb_usage_error(args, "--slurm-option takes one word, such as --time=30, not '%s'",
                                  *option);
    return KBAKE_OK;
}

static kb_status make_on_slurm(const build *b, const kb_slurm_options *slurm, const kb_write_options *write) {
    kb_args *args = b->args;
    kb_slurm_result result;
    KB_TRY(kb_slurm_build(&b->plan, slurm, write, args->arena, &result));
    size_t variants = result.merged.variants, reused = variants - result.compiled;
    if (!b->signers.count && !slurm->quiet)
        kb_say("%s is unsigned: the loader refuses it until it is signed", write->path);
    if (args->json)
        return kb_print_json(
            json_pack("{s:I, s:I, s:I, s:I, s:{s:i, s:i, s:o}, s:o}", "variants", (json_int_t)variants,
                      "compiled", (json_int_t)result.compiled, "reused", (json_int_t)reused, "bytes",
                      (json_int_t)result.merged.sizes.total, "slurm", "shards", result.shards, "resubmitted",
                      result.resubmitted, "jobs", kb_json_strings(&result.job_ids), "warnings",
                      kb_json_strings(&b->manifest.warnings)));
    if (!slurm->quiet)
        printf("wrote %s, %s: %zu variants, %zu compiled, %zu reused, in %u shards\n", write->path,
               kb_size_text(args->arena, result.merged.sizes.total), variants, result.compiled, reused,
               result.shards);
    return KBAKE_OK;
}

static void give_notes(const build *b) {
    for (size_t i = 0; !kb_arg(b->args, "quiet") && i < b->outcome.notes.count; i++)
        kb_say("%s", b->outcome.notes.at[i]);
}

static kb_status make(build *b, const kb_slurm_options *slurm, double start) {
    kb_args *args = b->args;
    const char *output = kb_arg(args, "output");
    kb_summary summary = {.plan = &b->plan, .contents = &b->contents};
    KB_TRY(kb_manifest_from_args(args, &b->shop, &b->manifest));
    KB_TRY(
        kb_plan_from_args(args, &b->manifest,
                          (kb_plan_options){.wanted = kb_arg(args, "skip-unreachable") ? is_reachable : NULL,
                                            .user = b,
                                            .compiler = &b->shop.compiler},
                          &b->plan));
    KB_TRY(kb_check_output(args, output, &b->manifest.inputs));
    kb_write_options write_options = {output, b->signers, b->shop.cache, b->shop.threads,
                                      b->shop.workers.options.cancelled};
    if (slurm)
        return make_on_slurm(b, slurm, &write_options);
    KB_TRY(kb_contents_open(&b->contents, output));
    summary.plan_seconds = kb_now() - start;

    kb_run_options run_options = {b->shop.threads, kb_arg(args, "keep-going"), kb_arg(args, "quiet"),
                                  kb_arg(args, "no-pch")};
    KB_TRY(kb_run_plan(&b->plan, &b->shop, &run_options, &b->contents, &summary.tallies));
    size_t warned = b->manifest.warnings.count;
    KB_TRY(kb_review(&b->plan, &b->contents, &b->outcome.notes));
    give_notes(b);
    KB_TRY(kb_give_warnings(args, &b->manifest, warned));
    summary.compile_seconds = kb_now() - start - summary.plan_seconds;

    KB_TRY(kb_write_archive(&b->contents, &write_options, &summary.sizes));
    b->header = summary.sizes.header;
    summary.pack_seconds = kb_now() - start - summary.plan_seconds - summary.compile_seconds;
    return (b->summary = kb_summary_json(&summary, args->arena)) ? KBAKE_OK : kb_fail_memory();
}

static kb_digest key_of(const build *b) {
    kb_codec codec = {0};
    kb_codec_strings(&codec, &b->args->operands);
    KB_EACH (given, b->args->given) {
        kb_put_string(&codec, given->option->name);
        kb_put_string(&codec, given->value);
    }
    KB_EACH (signer, b->signers)
        kb_put_bytes(&codec, signer->public_key.bytes, sizeof signer->public_key.bytes);
    return kb_repeat_key(&codec, b->args->arena);
}

static kb_status repeat(build *b, double start) {
    const char *output = kb_arg(b->args, "output");
    KB_TRY(kb_check_output(b->args, output, NULL));
    KB_EACH (warning, b->outcome.warnings)
        kb_warn("%s", *warning);
    give_notes(b);
    kb_temp file = {0};
    KB_TRY(kb_temp_file(kb_dirname(b->args->arena, output), 0666, &file));
    kb_status status = kb_write_all(file.fd, b->outcome.archive) ? kb_temp_publish(&file, output, true)
                                                                 : kb_fail_errno("write", output);
    kb_temp_discard(&file);
    KB_TRY(status);
    if (!(b->summary = json_loads(b->outcome.summary, 0, NULL)))
        return kb_fail_memory();
    kb_summary_repeat(b->summary, kb_now() - start);
    return KBAKE_OK;
}

/* Another build may have replaced the file already. */
static bool read_back(build *b, const char *output) {
    enum { LARGEST_ARCHIVE = 256 << 20 }; /* since it passes through memory */
    kb_bytes *archive = &b->outcome.archive;
    if (kb_read_file(output, LARGEST_ARCHIVE, b->args->arena, archive) || archive->size < KB_FRONT_SIZE)
        return false;
    kb_digest header = kb_sha256((kb_bytes){archive->data + KB_HEADER_AT, KB_HEADER_SIZE});
    return kb_same_digest(&header, &b->header);
}

static kb_status make_and_keep(build *b, kb_store *store, const kb_digest *key, double start) {
    const char *output = kb_arg(b->args, "output");
    kb_repeat_watch(output);
    kb_status status = make(b, NULL, start);
    char *summary = status || b->shop.tools.unsure ? NULL : json_dumps(b->summary, 0);
    bool whole = summary && read_back(b, output);
    b->outcome.summary = summary;
    kb_strings_extend(b->args->arena, &b->outcome.warnings, &b->manifest.warnings);
    kb_repeat_put(store, key, whole ? &b->outcome : NULL);
    free(summary);
    return status;
}

static kb_status make_or_repeat(build *b) {
    kb_args *args = b->args;
    kb_strings keys = kb_arg_list(args, "key");
    kb_slurm_options slurm;
    kbake_options options;
    unsigned threads;
    double start = kb_now();
    KB_TRY(read_slurm_options(args, &slurm));
    KB_TRY(kb_workshop_settings(args, &options, &threads));
    KB_TRY(kb_signers_load(&keys, args->arena, &b->signers));
    if (kb_arg(args, "slurm"))
        return make(b, &slurm, start);
    kb_store store = {.dir = options.cache_dir, .shared = options.shared_cache};
    kb_digest key = key_of(b);
    KB_TRY(!store.dir || !kb_store_open(&store) ? make(b, NULL, start)
           : kb_repeat_get(&store, &key, threads, args->arena, &b->outcome)
               ? repeat(b, start)
               : make_and_keep(b, &store, &key, start));
    b->shop.store.grown |= store.grown;
    if (!keys.count && !kb_arg(args, "quiet"))
        kb_say("%s is unsigned: the loader refuses it until it is signed", kb_arg(args, "output"));
    if (args->json)
        return kb_print_json(json_incref(b->summary));
    if (!kb_arg(args, "quiet"))
        kb_summary_print(b->summary, kb_arg(args, "output"), args->arena);
    return KBAKE_OK;
}

static kb_status run(kb_args *args) {
    build *b = kb_alloc(args->arena, 1, sizeof *b);
    if (!b)
        return KBAKE_ERROR_MEMORY;
    b->args = args;
    kb_status status = make_or_repeat(b);
    json_decref(b->summary);
    kb_contents_close(&b->contents);
    kb_workshop_close(&b->shop);
    kb_signers_free(&b->signers);
    return status;
}

static const kb_option options[] = {
    {"output", 'o', "A.kba", "the archive to write", KB_REQUIRED},
    KB_KEY_OPTION,
    {"keep-going", 'k', NULL, "report every variant that fails, not just the first", 0},
    {"skip-unreachable", 0, NULL, "leave out the targets that no installed compiler reaches", 0},
    {"no-pch", 0, NULL,
     "parse headers anew for each variant, which saves up to 200 MB of TMPDIR for each job", 0},
    {"quiet", 'q', NULL, "print only kbake's warnings and errors", 0},
    {0}};

static const kb_option slurm_options[] = {
    {"slurm", 0, NULL, "compile in a Slurm job array, then merge and sign here", 0},
    {"slurm-shards", 0, "N", "tasks in the array (default 8)", 0},
    {"slurm-option", 0, "OPTION", "an option for sbatch, such as --partition=build", KB_REPEATS},
    {"slurm-retries", 0, "N", "how often a failed shard is submitted again (default 2)", 0},
    {0}};

const kb_command kb_build_command = {
    .name = "build",
    .operands = "MANIFEST",
    .summary = "Compile a manifest's matrix into a signed archive",
    .options = {options, kb_workshop_options, kb_matrix_options, kb_compiler_options, slurm_options},
    .run = run};
