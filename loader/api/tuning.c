/* What a tuner needs to know of a load, to compile other bounds for it ahead. */
#include "api/api.h"

#include "base/file.h"
#include "base/text.h"

void kb_timing_note_load(const kb_part *part) {
    const kbake_module *module = part->module;
    const kbake_options *options = &module->archive->options;
    if (!options->timing_file)
        return;
    kb_arena arena = {0};
    kb_buf line = {0};
    char signer[KB_HEX_SIZE];
    const char *const fields[][2] = {
        {"kind", "load"},
        {"signer", kb_hex(module->home->reader->signer.bytes, KB_PUBLIC_KEY_SIZE, signer)},
        {"module", part->unit->module},
        {"kernel", kb_unit_kernel(part->unit)},
        {"origin", kbake_origin_name(part->report.origin)},
        {"path", kb_real_path(&arena, module->home->info.path)},
        {"arch", module->target.name},
        {"mode", module->choice.mode->name},
        {"bounds", module->choice.bounds[1]->name},
        {"profile", module->choice.constants[1]->name},
        {"constants", module->request.constants},
        {"source_dir", options->source_dir},
        {"cache_dir", options->cache_dir},
        {"runtime_header", "given"}};
    kb_buf_json_fields(&line, fields, KB_COUNT(fields) - !part->variant.header);
    kb_buf_printf(&line, ", \"generic\": %s, \"no_cache\": %s}\n", module->choice.generic ? "true" : "false",
                  options->no_cache ? "true" : "false");
    if (!kb_no_memory() && !kb_append_file(options->timing_file, kb_buf_bytes(&line)))
        kb_log(&module->archive->logger, KBAKE_LOG_WARNING, "%s: cannot write the timing file",
               options->timing_file);
    kb_buf_free(&line);
    kb_arena_free(&arena);
}
