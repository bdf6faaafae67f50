/* The loader's miss log as extra cells. Each line is a JSON object that names a variant. A log outlives its
 * manifest and may be cut short by a crash, so a line that no longer makes sense is a warning. */
#include "matrix/plan.h"

#include "base/text.h"
#include "manifest/json.h"
#include "util/output.h"

#include <stdlib.h>

static const char *field(kb_json line, const char *name) {
    const char *text = json_string_value(json_object_get(line.value, name));
    return kb_strdup(line.document->arena, text ? text : "");
}

static kb_status find_unit(const kb_catalog *catalog, kb_json line, kb_backend_id backend, unsigned *index) {
    const char *module = field(line, "module"), *kernel = field(line, "kernel");
    for (*index = 0; *index < catalog->units.count; ++*index) {
        const kb_unit *unit = &catalog->units.at[*index];
        for (size_t i = 0;
             unit->backend == backend && kb_same(unit->module, module) && (!i || i < unit->kernels.count);
             i++)
            if (!*kernel || !unit->kernels.count || kb_same(unit->kernels.at[i].name, kernel))
                return KBAKE_OK;
    }
    return kb_fail(KBAKE_ERROR_NOT_FOUND, "the manifest has no module '%s' with a kernel '%s' for %s", module,
                   kernel, kb_backend_name(backend));
}

/* A log names a header by its digest alone, so that no node can get code signed. */
static kb_status find_header(const kb_plan *plan, const kb_unit *unit, const char *digest, kb_choice *choice,
                             kb_strings *extras) {
    if (!*digest || kb_same_digest(&unit->scan.header, &(kb_digest){0}) ||
        kb_same(digest, kb_digest_text(plan->arena, unit->scan.header, KB_SHA256_SIZE)))
        return KBAKE_OK;
    KB_EACH (header, plan->manifest->headers)
        if (kb_same(digest, kb_digest_text(plan->arena, header->text.digest, KB_SHA256_SIZE))) {
            choice->header = &header->text;
            kb_strings_add(plan->arena, extras, header->name);
            return KBAKE_OK;
        }
    return kb_fail(KBAKE_ERROR_NOT_FOUND,
                   "its header, with the SHA-256 %.64s, is not among the \"prebuilt\" of \"runtime_header\"",
                   digest);
}

static kb_status add_line(kb_plan *plan, const kb_plan_options *options, kb_json line) {
    kb_catalog *catalog = &plan->manifest->catalog;
    kb_request request = {.mode = field(line, "mode"),
                          .bounds = field(line, "bounds"),
                          .profile = field(line, "profile"),
                          .bounds_file = kb_bytes_of(field(line, "bounds_text")),
                          .bounds_path = "its bounds",
                          .constants = field(line, "constants"),
                          .generic = json_is_true(json_object_get(line.value, "generic"))};
    kb_target *target = kb_alloc(plan->arena, 1, sizeof *target);
    kb_cell cell = {.form = KB_FORM_IMAGE};
    kb_choice choice;
    if (!json_is_object(line.value))
        return kb_fail(KBAKE_ERROR_FORMAT, "expected a JSON object");
    if (*field(line, "archive") && !kb_same(field(line, "archive"), plan->manifest->name))
        return KBAKE_OK;
    KB_TRY(target ? kb_target_parse_device(field(line, "arch"), target) : KBAKE_ERROR_MEMORY);
    KB_TRY(find_unit(catalog, line, target->backend, &cell.unit));
    KB_TRY(kb_choose(catalog, &request, plan->arena, &choice));
    if (!target->arch && !kb_targets_have(&catalog->targets, target->name))
        return kb_fail(KBAKE_ERROR_NOT_FOUND, "%s is newer than kbake's tables; list it in 'archs' to try it",
                       target->name);
    KB_TRY(options->compiler
               ? kb_check_reach(options->compiler, &catalog->units.at[cell.unit], target, cell.form)
               : KBAKE_OK);
    kb_strings extras = {0};
    KB_TRY(find_header(plan, &catalog->units.at[cell.unit], field(line, "runtime_header"), &choice, &extras));
    if (request.bounds_file.size)
        kb_strings_add(plan->arena, &extras, "bounds file");
    if (*request.constants)
        kb_strings_add(plan->arena, &extras, request.constants);
    cell.extra = kb_join(plan->arena, &extras, ", ");
    if (!kb_targets_have(&catalog->targets, target->name))
        KB_ADD(plan->arena, catalog->targets, *target);
    return kb_plan_add(plan, cell, &choice, target, target, true);
}

typedef struct {
    const char *text;
    size_t number;
} log_line;

static int by_text(const void *a, const void *b) {
    const log_line *x = a, *y = b;
    int order = strcmp(x->text, y->text);
    return order ? order : x->number < y->number ? -1 : 1;
}

kb_status kb_plan_add_misses(kb_plan *plan, const kb_plan_options *options, const char *path) {
    kb_arena *arena = plan->arena;
    KB_LIST(log_line) lines = {0};
    const char *text;
    KB_TRY(kb_blame_size(path, kb_read_text(path, arena, &text)));
    kb_strings_add(arena, &plan->manifest->inputs, path);
    for (size_t number = 1, length; *text; number++, text += length + (text[length] != 0)) {
        length = strcspn(text, "\n");
        KB_ADD(arena, lines, (log_line){kb_trim(arena, text, length), number});
    }
    if (lines.count) /* so that the archive does not depend on which node missed first */
        qsort(lines.at, lines.count, sizeof *lines.at, by_text);
    KB_EACH (line, lines) {
        if (!*line->text || (line > lines.at && kb_same(line->text, line[-1].text)))
            continue;
        kb_json_document document;
        kb_json root;
        kb_status status = kb_json_parse(line->text, "its JSON", arena, &document, &root);
        status = kb_checked(status ? status : add_line(plan, options, root));
        kb_json_free(&document);
        if (status == KBAKE_ERROR_MEMORY || status == KBAKE_ERROR_LIMIT || status == KBAKE_ERROR_IO)
            return status;
        if (status)
            kb_strings_add(
                arena, &plan->manifest->warnings,
                kb_format(arena, "%s:%zu: this miss is passed over: %s", path, line->number, kb_error()));
    }
    return KBAKE_OK;
}
