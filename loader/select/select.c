/* The order of selection's steps. */
#include "select/selection.h"

#include "base/file.h"
#include "base/text.h"

static kb_status read_own_sources(kb_selection *s, kb_project **project) {
    *project = kb_alloc(s->arena, 1, sizeof **project);
    KB_TRY(*project ? kb_start_project(s, *project) : KBAKE_ERROR_MEMORY);
    (*project)->dir = s->archive->options.source_dir;
    return kb_project_gather(*project, s->arena);
}

static kb_status check_sources(kb_selection *s) {
    const kbake_options *options = &s->archive->options;
    const kb_member *home = s->module->home;
    kb_project *project = NULL;
    bool other_recipes = false;
    for (size_t i = 0; home->outdated && !other_recipes && i < (size_t)2 * KB_RECIPES_DIGEST_SIZE; i++)
        other_recipes = kb_lower(options->source_digest[i]) != home->info.source_digest[i];
    if (options->source_dir && !other_recipes)
        KB_TRY(read_own_sources(s, &project));
    kb_digest digest = project ? kb_unit_digest(&project->unit, &project->tree->identity) : (kb_digest){0};
    if (project ? kb_same_digest(&digest, &s->unit->scan.digest) ||
                      kb_same_digest(&project->tree->digest, &s->unit->scan.tree)
                : !home->outdated) {
        return project ? kb_use_own_sources(s, project) : KBAKE_OK;
    }
    const char *finding =
        kb_format(s->arena, "%s is outdated: it was built from other sources than %s%s", home->info.path,
                  project ? "those in " : "the application's, which have the digest ",
                  project ? options->source_dir : options->source_digest);
    if (options->accept_outdated) {
        kb_log(&s->archive->logger, KBAKE_LOG_WARNING, "module '%s': %s; using it all the same",
               s->unit->module, finding);
        return KBAKE_OK;
    }
    if (!project)
        return kb_fail(KBAKE_ERROR_OUTDATED, "module '%s': %s, and %s", s->unit->module, finding,
                       other_recipes ? "from other modules, options or defines; build it again"
                                     : "no source folder is named to compile from");
    kb_note(s, "archive", "%s", finding);
    s->edited = true;
    return kb_use_own_sources(s, project);
}

/* A JSON line that `kbake build --misses` reads. */
static void log_miss(kb_selection *s) {
    const kb_request *request = &s->module->request;
    const kb_choice *choice = &s->module->choice;
    char header[KB_HEX_SIZE];
    const char *const fields[][2] = {
        {"archive", s->module->home->info.name},
        {"module", s->unit->module},
        {"kernel", kb_unit_kernel(s->unit)},
        {"arch", s->compile_target.name},
        {"mode", choice->mode->name},
        {"bounds", choice->bounds[1]->name},
        {"profile", choice->constants[1]->name},
        {"bounds_text", choice->bounds_text},
        {"constants", request->constants},
        {"runtime_header",
         choice->header ? kb_hex(choice->header->digest.bytes, KB_SHA256_SIZE, header) : ""}};
    kb_buf line = {0};
    kb_buf_json_fields(&line, fields, KB_COUNT(fields) - !choice->header);
    kb_buf_printf(&line, ", \"generic\": %s}\n", request->generic ? "true" : "false");
    if (!kb_no_memory() && !kb_append_file(s->archive->options.miss_log, kb_buf_bytes(&line)))
        kb_log(&s->archive->logger, KBAKE_LOG_WARNING, "%s: cannot write the miss log",
               s->archive->options.miss_log);
    kb_buf_free(&line);
}

static kb_status run_steps(kb_selection *s) {
    KB_TRY(check_sources(s));
    KB_TRY(kb_serve_prebuilt(s));
    if (s->served)
        return KBAKE_OK;
    s->compile_target = kb_target_to_compile(s);
    KB_TRY(kb_fall_back(s));
    /* What does not compile here would only break the next build. */
    if (s->archive->options.miss_log && (s->served || s->verdict != KBAKE_ERROR_COMPILE))
        log_miss(s);
    if (s->served)
        return KBAKE_OK;
    s->steps.size -= s->steps.size > 0;
    return kb_fail(s->verdict, "nothing can serve module '%s' on %s (%s):\n%.*s", s->unit->module,
                   s->module->target.name, kb_values_wanted(s), (int)s->steps.size, kb_buf_text(&s->steps));
}

kb_status kb_select(kb_part *part, kb_status (*accept)(kb_part *part)) {
    kb_selection s = {.part = part,
                      .module = part->module,
                      .archive = part->module->archive,
                      .arena = &part->arena,
                      .accept = accept,
                      .unit = part->unit,
                      .verdict = KBAKE_ERROR_NO_VARIANT};
    kb_status status = run_steps(&s);
    kb_buf_free(&s.steps);
    return status;
}
