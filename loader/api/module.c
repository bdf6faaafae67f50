#include "api/api.h"

#include "select/options.h"

kb_status kb_module_new(kbake_archive *archive, const char *name, const kbake_load_options *options,
                        kbake_module **out_module) {
    kb_arena arena = {0};
    kbake_module *module = kb_alloc(&arena, 1, sizeof *module);
    *out_module = NULL;
    if (!module)
        return KBAKE_ERROR_MEMORY;
    module->arena = arena;
    module->archive = archive;
    pthread_mutex_init(&module->lock, NULL);
    kb_status status = kb_read_request(!archive->settled, name, options, &module->arena, &module->request);
    if (status)
        kb_module_free(module);
    else
        *out_module = module;
    return status;
}

void kb_module_free(kbake_module *module) {
    KB_EACH (part, module->parts)
        kb_part_free(part);
    pthread_mutex_destroy(&module->lock);
    kb_arena arena = module->arena;
    kb_arena_free(&arena);
}
