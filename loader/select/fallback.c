/* What selection does when nothing is prebuilt: the disk cache, then the module's fallbacks in order. */
#include "select/selection.h"

#include "compile/survey.h"

#include <stdlib.h>

/* A holder of the cache's lock may be stopped or on a dead node. Past this, compile as well. */
enum { LONGEST_WAIT_SECONDS = 600 };

typedef struct {
    kb_selection *s;
    kb_store store;
    kb_tools tools;
    kb_workers workers;
    kb_compiler compiler;
    kb_variant variant; /* what a compile or link gives */
    kb_key key;
    kb_compiler_kind kind;
    kb_stored_list ir;
} fallback;

static void open_cache(fallback *f) {
    kbake_archive *archive = f->s->archive;
    const kbake_options *options = &archive->options;
    unsigned timeout = options->compile_timeout;
    f->store.dir = options->no_cache    ? NULL
                   : options->cache_dir ? options->cache_dir
                                        : kb_store_default_dir(f->s->arena);
    f->store.max_bytes = options->cache_max_bytes ? options->cache_max_bytes : KB_DEFAULT_CACHE_BYTES;
    f->store.shared = options->shared_cache;
    f->store.no_lock = options->no_cache_lock;
    f->store.most_wait = timeout && timeout < LONGEST_WAIT_SECONDS ? timeout : LONGEST_WAIT_SECONDS;
    f->store.cancelled = &f->s->module->cancelled;
    f->store.logger = &archive->logger;
    f->store.warned = &archive->warned_of_cache;
    if (options->no_cache)
        kb_note(f->s, "cache", "it is turned off");
    else if (!kb_store_open(&f->store))
        kb_note(f->s, "cache", "%s", kb_error());
    f->tools.store = f->store.dir ? &f->store : NULL;
}

static kb_status prepare(fallback *f) {
    kb_selection *s = f->s;
    const kbake_options *options = &s->archive->options;
    const kb_unit *unit = s->unit;
    kb_use_tool_options(&f->tools, options, s->arena);
    f->workers.options = kb_worker_options_of(options, &s->module->cancelled);
    f->compiler = (kb_compiler){.tools = &f->tools,
                                .workers = &f->workers,
                                .store = &f->store,
                                .most_major = s->module->driver_release / 100};
    memcpy(f->compiler.signer.bytes, s->module->home->reader->signer.bytes, KB_PUBLIC_KEY_SIZE);
    f->kind = unit->compiler != KB_AUTO || s->edited ? unit->compiler : unit->built_by;
    KB_TRY(kb_variant_make(unit, &s->module->choice, &s->compile_target, &s->module->target, KB_FORM_IMAGE,
                           s->arena, &f->variant));
    f->key = kb_variant_key(&f->variant);
    return kb_unit_falls_back(unit, KB_STEP_LTO) ? kb_find_stored(s, KB_FORM_LTO, NULL, &f->ir)
                                                 : kb_memory_status();
}

/* The cache's key for the compile, or with `ir` for the link. */
static kb_digest cache_key(const fallback *f, const kb_stored *ir) {
    kb_codec codec = {0};
    kb_put_digest(&codec, &f->key.sha256);
    kb_put_number(&codec, f->kind);
    if (ir)
        kb_put_digest(&codec, &ir->ref.digest);
    else if (f->s->project) /* its libraries may be other than the build's */
        kb_put_string(&codec, kb_absolute_path(f->s->arena, f->s->project->dir));
    kb_digest input = kb_digest_of(&codec),
              setting = kb_setting_digest(&f->compiler, f->variant.unit, &f->variant.target, ir != NULL);
    return kb_cache_key(&setting, &input);
}

static kb_variant linked_variant(const fallback *f, const kb_stored *ir) {
    kb_variant variant = ir->variant;
    variant.form = KB_FORM_IMAGE;
    variant.target = f->variant.target;
    return variant;
}

static kb_status offer_made(fallback *f, kbake_origin origin, const kb_stored *ir, kb_bytes blob) {
    kb_variant variant = ir ? linked_variant(f, ir) : f->variant;
    kb_key key = kb_variant_key(&variant);
    KB_TRY(kb_offer(f->s, origin, &variant, &key, blob));
    KB_EACH (warning, f->s->part->image.warnings) /* no build has shown them */
        if (f->s->served)
            kb_log(&f->s->archive->logger, KBAKE_LOG_WARNING, "%s", *warning);
    return KBAKE_OK;
}

/* An entry holds the digest of its code. Variants that differ in a value that no kernel reads share one copy.
 */
static bool fetch_code(fallback *f, kb_bytes *blob) {
    kb_digest digest;
    if (blob->size != sizeof digest)
        return false;
    memcpy(&digest, blob->data, sizeof digest);
    return kb_store_get(&f->store, &digest, f->s->arena, blob);
}

static void keep_code(fallback *f, const kb_digest *key, const kb_compiled *compiled) {
    kb_digest digest = kb_sha256(compiled->blob);
    if (!compiled->basis.unsure)
        kb_store_put(&f->store, &digest, compiled->blob);
    kb_memo_put(&f->store, key, &compiled->basis, (kb_bytes){digest.bytes, sizeof digest});
}

static kb_status try_cached(fallback *f, const kb_stored *ir) {
    kb_digest key = cache_key(f, ir);
    kb_bytes blob;
    if (!kb_memo_get(&f->tools, &f->store, &key, f->s->arena, &(kb_basis){0}, &blob) || !fetch_code(f, &blob))
        return KBAKE_OK;
    kb_status status = offer_made(f, KBAKE_ORIGIN_CACHE, ir, blob);
    KB_TRY(status == KBAKE_ERROR_FORMAT ? KBAKE_OK : status);
    if (!f->s->served) /* to make way for one that can be read, and that the driver takes */
        kb_store_remove(&f->store, &key);
    return KBAKE_OK;
}

/* From the archive's signed sources. */
static kb_status restore_project(fallback *f, kb_project *project, kb_tree *tree) {
    kb_selection *s = f->s;
    kb_bytes encoded;
    KB_TRY(kb_start_project(s, project));
    KB_TRY(kb_read_by_digest(s, &project->unit.scan.tree, "sources", &encoded));
    KB_TRY(kb_tree_restore(&project->unit, encoded, &project->findings.shapes, s->arena, tree));
    project->tree = tree;
    kb_digest identity =
        kb_unit_digest(&project->unit, project->unit.scan.format_1 ? &tree->digest : &tree->identity);
    return kb_same_digest(&identity, &project->unit.scan.digest)
               ? KBAKE_OK
               : kb_checked(kb_fail(KBAKE_ERROR_ALTERED,
                                    "%s: altered: its sources are not those that its catalog names",
                                    s->module->home->info.path));
}

/* The application's own sources, with the libraries that it has now. */
static kb_status compile_own(fallback *f, kb_compiled *compiled) {
    kb_selection *s = f->s;
    kb_project *project = kb_alloc(s->arena, 1, sizeof *project);
    kb_point point = {s->module->choice, &s->compile_target};
    kb_basis basis = {0};
    KB_CHECK_ALLOCATED(project);
    *project = *s->project;
    if (kb_check_libraries(project, &f->tools) == KBAKE_ERROR_COMPILE)
        kb_log(&s->archive->logger, KBAKE_LOG_WARNING, "module '%s': %s", s->unit->module, kb_error());
    KB_TRY(kb_survey(&f->compiler, project, &(kb_points){&point, 1, 1}, s->arena, &basis));
    basis.unsure |= project->tree != s->project->tree &&
                    !kb_same_digest(&project->tree->digest, &s->project->tree->digest);
    KB_TRY(kb_variant_make(&project->unit, &s->module->choice, &s->compile_target, &s->module->target,
                           KB_FORM_IMAGE, s->arena, &f->variant));
    KB_TRY(kb_compile(&f->compiler, project, &f->variant, f->kind, s->arena, compiled));
    kb_basis_join(s->arena, &compiled->basis, &basis);
    return KBAKE_OK;
}

static kb_status compile_source(fallback *f, kb_compiled *compiled) {
    kb_tree tree;
    kb_project project;
    if (f->s->project)
        return compile_own(f, compiled);
    KB_TRY(restore_project(f, &project, &tree));
    KB_TRY(kb_check_libraries(&project, &f->tools));
    return kb_compile(&f->compiler, &project, &f->variant, f->kind, f->s->arena, compiled);
}

static kb_status link_ir(fallback *f, const kb_stored *ir, kb_compiled *compiled) {
    kb_selection *s = f->s;
    kb_variant variant = linked_variant(f, ir);
    kb_bytes blob;
    kb_image image;
    kb_tree tree;
    kb_project project = {0};
    KB_TRY(kb_reader_blob(ir->reader, &ir->ref, s->arena, &blob));
    KB_TRY(kb_image_decode(blob, s->unit->kernels.count, s->arena, &image));
    if (s->unit->libraries.count)
        KB_TRY(s->unit->scan.format_1 || kb_unit_falls_back(s->unit, KB_STEP_SOURCE)
                   ? restore_project(f, &project, &tree)
                   : kb_start_project(s, &project));
    return kb_link_stored(&f->compiler, &project, &variant, &image, s->arena, compiled);
}

/* Compiles, or with `ir` links, unless another process turns out to have done so. */
static kb_status make(fallback *f, const kb_stored *ir) {
    kb_selection *s = f->s;
    kbake_origin origin = ir ? KBAKE_ORIGIN_LTO : KBAKE_ORIGIN_SOURCE;
    kb_digest key = cache_key(f, ir);
    kb_compiled compiled = {0};
    kb_store_lock lock;
    kb_status status = KBAKE_OK;
    if (kb_memo_claim(&f->tools, &f->store, &key, s->arena, &compiled.basis, &compiled.blob, &lock) &&
        fetch_code(f, &compiled.blob))
        origin = KBAKE_ORIGIN_CACHE;
    else if (!(status = kb_checked(ir ? link_ir(f, ir, &compiled) : compile_source(f, &compiled))))
        keep_code(f, &key, &compiled);
    kb_store_release(&lock);
    if (!status)
        return offer_made(f, origin, ir, compiled.blob);
    if (status == KBAKE_ERROR_MEMORY)
        return status;
    kb_note(s, kbake_origin_name(origin), "%s", kb_error());
    if (status == KBAKE_ERROR_ALTERED)
        kb_log(&s->archive->logger, KBAKE_LOG_WARNING, "module '%s': %s", s->unit->module, kb_error());
    if (status != KBAKE_ERROR_NO_VARIANT && status != KBAKE_ERROR_ARGUMENT &&
        s->verdict != KBAKE_ERROR_ALTERED)
        s->verdict = status == KBAKE_ERROR_ALTERED ? status : KBAKE_ERROR_COMPILE;
    return KBAKE_OK;
}

static kb_status take_step(fallback *f, kb_step step) {
    kb_selection *s = f->s;
    if (s->archive->options.no_compile) {
        kb_note(s, kb_step_names[step], "compiling is forbidden");
        return KBAKE_OK;
    }
    if (step == KB_STEP_PTX)
        return kb_serve_stored(s, KB_FORM_PTX, KBAKE_ORIGIN_PTX);
    if (step == KB_STEP_SOURCE)
        return make(f, NULL);
    if (!f->ir.count)
        return kb_find_stored(s, KB_FORM_LTO, "lto", &f->ir);
    for (size_t i = 0; !s->served && i < f->ir.count; i++)
        KB_TRY(make(f, &f->ir.at[i]));
    return KBAKE_OK;
}

static kb_status run(fallback *f) {
    kb_selection *s = f->s;
    kb_step steps[KB_STEPS + 1];
    size_t count = 0;
    for (; count < s->unit->fallback.count && count < KB_STEPS; count++)
        steps[count] = s->unit->fallback.at[count];
    if (s->edited &&
        !kb_unit_falls_back(s->unit, KB_STEP_SOURCE)) /* the application named them to be compiled */
        steps[count++] = KB_STEP_SOURCE;
    if (!count) {
        const kb_target_ops *targets = kb_backends[s->unit->backend].targets;
        kb_note(s, "fallback", "the module has none%s",
                targets->fit_ir
                    ? ""
                    : kb_format(s->arena, " for %s, where only 'source' applies", targets->title));
        return KBAKE_OK;
    }
    open_cache(f);
    KB_TRY(prepare(f));
    for (size_t i = 0; f->store.dir && i < count; i++) {
        size_t ways = steps[i] == KB_STEP_LTO ? f->ir.count : steps[i] == KB_STEP_SOURCE;
        for (size_t way = 0; !s->served && way < ways; way++)
            KB_TRY(try_cached(f, steps[i] == KB_STEP_LTO ? &f->ir.at[way] : NULL));
    }
    if (f->store.dir && !s->served)
        kb_note(s, "cache", "not in %s", f->store.dir);
    for (size_t i = 0; !s->served && i < count; i++)
        KB_TRY(take_step(f, steps[i]));
    return KBAKE_OK;
}

kb_status kb_use_own_sources(kb_selection *s, kb_project *project) {
    s->project = project;
    project->unit.bodies.size = s->edited ? 0 : project->unit.bodies.size;
    s->unit = s->edited ? &project->unit : s->unit;
    return kb_project_scan_new(project, s->arena);
}

kb_status kb_fall_back(kb_selection *s) {
    fallback *f = calloc(1, sizeof *f); /* too large for a small thread's stack */
    if (!f)
        return kb_fail_memory();
    f->s = s;
    kb_tools_init(&f->tools);
    kb_status status = run(f);
    kb_workers_stop(&f->workers);
    kb_store_tidy(&f->store);
    kb_tools_free(&f->tools);
    free(f);
    return status;
}
