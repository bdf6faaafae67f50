#include "matrix/run.h"

#include "base/system.h"
#include "manifest/sources.h"
#include "matrix/queue.h"
#include "util/output.h"
#include "util/parallel.h"

#include <stdio.h>

/* A result that waits for `auto` to choose. Its blob is in the contents. */
typedef struct {
    size_t planned;
    kb_compiled compiled;
    double seconds;
} pending;

typedef struct {
    const kb_plan *plan;
    kb_workshop *shop;
    const kb_run_options *options;
    kb_contents *contents;
    kb_unit_tally *tallies;
    kb_digest *cache_keys;

    pthread_mutex_t lock; /* for what follows, the tallies and the plan's arena */
    kb_queue queue;
    size_t done, failures;
    kb_status first_failure;
    KB_LIST(pending) pendings;
    kb_workers *confirming; /* for each thread */
} runner;

static kb_status accept_blob(runner *r, size_t index, kb_bytes blob, kb_arena *arena) {
    kb_entry *entry = &r->contents->entries.at[index];
    kb_image image;
    KB_TRY(kb_image_decode(blob, r->plan->variants.at[index].variant.unit->kernels.count, arena, &image));
    snprintf(entry->compiler, sizeof entry->compiler, "%s", image.compiler);
    entry->by_rtc = image.made_by.is_rtc;
    return kb_contents_put(r->contents, entry, blob);
}

static kb_status take_cached(void *user, size_t index, unsigned thread) {
    runner *r = user;
    kb_arena arena = {0};
    kb_bytes blob;
    (void)thread;
    kb_status status =
        kb_memo_get(&r->shop->tools, r->shop->cache, &r->cache_keys[index], &arena, &(kb_basis){0}, &blob)
            ? accept_blob(r, index, blob, &arena)
            : KBAKE_OK;
    kb_arena_free(&arena);
    return status;
}

static kb_status consult_cache(runner *r) {
    const kb_plan *plan = r->plan;
    kb_digest tools = {0};
    for (size_t i = 0; i < plan->variants.count; i++) {
        const kb_planned *planned = &plan->variants.at[i];
        if (!i || planned->variant.unit != planned[-1].variant.unit ||
            !kb_same(planned->variant.target.name, planned[-1].variant.target.name))
            tools =
                kb_setting_digest(&r->shop->compiler, planned->variant.unit, &planned->variant.target, false);
        r->cache_keys[i] = kb_cache_key(&tools, &planned->key.sha256);
    }
    KB_CHECK_MEMORY();
    return kb_parallel(plan->variants.count, r->options->threads, take_cached, r);
}

static kb_status queue_the_rest(runner *r) {
    const kb_plan *plan = r->plan;
    for (size_t i = 0; i < plan->variants.count; i++)
        if (r->contents->entries.at[i].size)
            r->tallies[plan->variants.at[i].cell.unit].cached +=
                plan->variants.at[i].variant.form == KB_FORM_IMAGE;
        else
            KB_TRY(kb_queue_add(&r->queue, i));
    kb_queue_sort(&r->queue);
    return KBAKE_OK;
}

static void report(runner *r, const kb_planned *planned, kb_status status, const kb_compiled *compiled,
                   double seconds, kb_arena *arena) {
    enum { MOST_PLAIN_LINES = 200 };
    const char *label = kb_cell_label(&r->plan->manifest->catalog, &planned->cell, arena);
    kb_unit_tally *tally = &r->tallies[planned->cell.unit];
    size_t total = r->queue.missed.count;
    r->done++;
    if (status) {
        if (!*r->shop->workers.options.cancelled && (r->options->keep_going || !r->failures))
            kb_say("kbake: error: variant %s failed:\n%s", label, kb_error());
        r->first_failure = r->failures++ ? r->first_failure : status;
        return;
    }
    if (compiled->reused)
        tally->cached += planned->variant.form == KB_FORM_IMAGE;
    else
        ++*(planned->variant.form == KB_FORM_IMAGE ? &tally->compiled : &tally->compiled_fallbacks);
    tally->seconds += seconds;
    if (compiled->refusal && !tally->refusal)
        tally->refusal = kb_strdup(r->plan->arena, compiled->refusal);
    if (*compiled->warnings && !tally->warned && !r->options->quiet)
        kb_warn("variant %s:\n%s", label, compiled->warnings);
    tally->warned |= *compiled->warnings != 0;
    if (!r->options->quiet && (kb_progress_is_live() || r->done * MOST_PLAIN_LINES / total !=
                                                            (r->done - 1) * MOST_PLAIN_LINES / total))
        kb_progress("[%zu/%zu] %s (%.1f s)", r->done, total, label, seconds);
}

static kb_status settle(runner *r, size_t index, kb_status verdict, const kb_compiled *compiled,
                        double seconds, kb_arena *arena) {
    pthread_mutex_lock(&r->lock);
    if (!verdict && compiled->provisional) {
        pending later = {
            index,
            {.warnings = kb_strdup(r->plan->arena, compiled->warnings), .reused = compiled->reused},
            seconds};
        kb_basis_join(r->plan->arena, &later.compiled.basis, &compiled->basis);
        KB_ADD(r->plan->arena, r->pendings, later);
    } else {
        report(r, &r->plan->variants.at[index], verdict, compiled, seconds, arena);
    }
    pthread_mutex_unlock(&r->lock);
    if (!verdict && !compiled->provisional && r->shop->cache)
        kb_memo_put(r->shop->cache, &r->cache_keys[index], &compiled->basis, compiled->blob);
    return kb_checked(verdict ? KBAKE_OK : accept_blob(r, index, compiled->blob, arena));
}

static kb_status compile_variant(runner *r, const kb_compiler *compiler, size_t index) {
    const kb_planned *planned = &r->plan->variants.at[index];
    kb_arena arena = {0};
    kb_compiled compiled;
    double start = kb_now();
    kb_status status = kb_compile(compiler, &r->plan->manifest->projects[planned->cell.unit],
                                  &planned->variant, planned->variant.unit->compiler, &arena, &compiled);
    status = settle(r, index, status, &compiled, kb_now() - start, &arena);
    kb_arena_free(&arena);
    return status;
}

static kb_status confirm_variant(void *user, size_t index, unsigned thread) {
    runner *r = user;
    const pending *its = &r->pendings.at[index];
    const kb_planned *planned = &r->plan->variants.at[its->planned];
    const kb_entry *entry = &r->contents->entries.at[its->planned];
    kb_arena arena = {0};
    kb_compiler compiler = r->shop->compiler;
    uint8_t *data = kb_alloc_raw(&arena, entry->size);
    kb_compiled compiled = {
        .blob = {data, entry->size}, .warnings = its->compiled.warnings, .reused = its->compiled.reused};
    double start = kb_now();
    compiler.workers = &r->confirming[thread];
    compiler.workers->options = r->shop->workers.options;
    kb_basis_join(&arena, &compiled.basis, &its->compiled.basis);
    kb_status status = data ? kb_contents_read(r->contents, entry, data) : KBAKE_ERROR_MEMORY;
    if (!status) {
        status = kb_confirm(&compiler, &r->plan->manifest->projects[planned->cell.unit], &planned->variant,
                            &arena, &compiled);
        status = settle(r, its->planned, status, &compiled, its->seconds + kb_now() - start, &arena);
    }
    kb_arena_free(&arena);
    return status;
}

static kb_status confirm_variants(runner *r) {
    unsigned threads = r->options->threads;
    if (!r->pendings.count || *r->shop->workers.options.cancelled || (r->failures && !r->options->keep_going))
        return KBAKE_OK;
    KB_CHECK_ALLOCATED(r->confirming = kb_alloc(r->plan->arena, threads, sizeof *r->confirming));
    kb_status status = kb_parallel(r->pendings.count, threads, confirm_variant, r);
    for (size_t i = 0; i < threads; i++)
        kb_workers_stop(&r->confirming[i]);
    return status;
}

static kb_status compile_variants(void *user, size_t index, unsigned thread) {
    runner *r = user;
    kb_workers own = {.options = r->shop->workers.options};
    kb_compiler compiler = r->shop->compiler;
    kb_status status = KBAKE_OK;
    kb_group *mine = NULL;
    (void)index;
    compiler.impatient = true;
    compiler.workers = thread ? &own : compiler.workers;
    pthread_mutex_lock(&r->lock);
    while (!status && !*own.options.cancelled && (!r->failures || r->options->keep_going)) {
        bool joining = !mine || mine->next == mine->end;
        if (joining) {
            if (!(mine = kb_queue_next(&r->queue)))
                break;
            /* Making a header costs more than one compile saves, so only with more to come. */
            mine->threads++;
            compiler.precompile = !r->options->no_precompile && mine->end - mine->next > mine->threads;
        }
        size_t planned = r->queue.missed.at[mine->next++];
        pthread_mutex_unlock(&r->lock);
        double start = kb_now();
        status = compile_variant(r, &compiler, planned);
        pthread_mutex_lock(&r->lock);
        *(joining ? &mine->first_seconds : &mine->later_seconds) = kb_now() - start;
    }
    if (status)
        r->queue.groups.count = 0;
    pthread_mutex_unlock(&r->lock);
    kb_workers_stop(compiler.workers);
    return status;
}

static kb_status add_stored(runner *r, kb_map *seen, const kb_digest *digest, kb_bytes blob) {
    kb_entry entry = {.key = kb_tree_key(digest)};
    size_t count = seen->count;
    if (!blob.size ||
        kb_map_add(r->plan->arena, seen, (kb_bytes){digest->bytes, sizeof *digest}, count) != count)
        return KBAKE_OK;
    KB_TRY(kb_contents_put(r->contents, &entry, blob));
    r->contents->entries.at[r->contents->entries.count++] = entry;
    return KBAKE_OK;
}

static kb_status add_sources(runner *r) {
    const kb_manifest *manifest = r->plan->manifest;
    kb_map seen = {0};
    for (const kb_project *each = manifest->projects;
         each < manifest->projects + manifest->catalog.units.count; each++) {
        const kb_digest *findings = &each->unit.scan.findings;
        if (kb_unit_falls_back(&each->unit, KB_STEP_SOURCE))
            KB_TRY(add_stored(r, &seen, &each->tree->digest, each->tree->encoded));
        if (kb_map_get(&seen, (kb_bytes){findings->bytes, sizeof *findings}) == KB_ABSENT)
            KB_TRY(add_stored(r, &seen, findings, kb_findings_record(each, r->plan->arena)));
    }
    return KBAKE_OK;
}

static kb_status run(runner *r) {
    const kb_plan *plan = r->plan;
    const kb_manifest *manifest = plan->manifest;
    kb_contents *contents = r->contents;
    contents->name = manifest->name;
    contents->version = manifest->version;
    contents->generation = manifest->generation;
    contents->catalog = manifest->catalog;
    contents->cells = plan->cells;
    contents->entries.at =
        kb_alloc(plan->arena, plan->variants.count + 2 * manifest->catalog.units.count, sizeof(kb_entry));
    r->cache_keys = kb_alloc(plan->arena, plan->variants.count, sizeof *r->cache_keys);
    KB_CHECK_ALLOCATED(contents->entries.at && r->cache_keys && r->tallies);
    KB_EACH (planned, plan->variants)
        contents->entries.at[contents->entries.count++].key = planned->key;
    KB_TRY(add_sources(r));
    KB_TRY(r->shop->cache ? consult_cache(r) : KBAKE_OK);
    KB_TRY(queue_the_rest(r));
    KB_TRY(
        kb_parallel(r->queue.missed.count < r->options->threads ? r->queue.missed.count : r->options->threads,
                    r->options->threads, compile_variants, r));
    KB_TRY(confirm_variants(r));
    for (size_t i = 0; i < manifest->catalog.units.count; i++)
        if (r->tallies[i].compiled)
            kb_queue_note_time(&r->queue, i, r->tallies[i].seconds / (double)r->tallies[i].compiled);
    if (*r->shop->workers.options.cancelled)
        return kb_fail(KBAKE_ERROR_IO, "interrupted");
    if (r->failures && r->options->keep_going)
        return kb_fail(r->first_failure, "%s: %zu of %zu variants failed to compile", manifest->path,
                       r->failures, r->queue.missed.count);
    return r->failures
               ? kb_fail(r->first_failure, "%s: a variant failed to compile (--keep-going tries the rest)",
                         manifest->path)
               : KBAKE_OK;
}

kb_status kb_run_plan(const kb_plan *plan, kb_workshop *shop, const kb_run_options *options,
                      kb_contents *contents, kb_unit_tally **out_tallies) {
    *out_tallies = kb_alloc(plan->arena, plan->manifest->catalog.units.count, sizeof **out_tallies);
    runner r = {.plan = plan,
                .shop = shop,
                .options = options,
                .contents = contents,
                .tallies = *out_tallies,
                .queue = {plan, shop}};
    pthread_mutex_init(&r.lock, NULL);
    kb_status status = run(&r);
    kb_progress_end();
    pthread_mutex_destroy(&r.lock);
    return status;
}
