/* kbake_load() and kbake_resolve(). */
#include "api/api.h"

/* Trades a new module for a prefetched one, unless that was prepared for another device's target. */
static kb_status adopt_prefetched(kbake_module **module, const kb_device *device) {
    kbake_module *early = kb_background_take(&(*module)->archive->background, &(*module)->request);
    if (early && !kb_module_prepare(early, device) && !kb_is_below(device, &early->target) &&
        (*early->request.target || !device || kb_same(early->target.name, device->target.name))) {
        kb_module_free(*module);
        *module = early;
        return KBAKE_OK;
    }
    kbake_unload(early);
    return kb_module_prepare(*module, device);
}

static kb_status complete(kbake_module **module, bool on_device) {
    kb_device device = {0};
    if (on_device)
        KB_TRY(kb_module_find_device(*module, KB_ACTIVE_DEVICE, &device));
    else if (!*(*module)->request.target && !kb_on_request((*module)->request.asked_for))
        return kb_fail(KBAKE_ERROR_ARGUMENT, "kbake_resolve needs a target in its options");
    KB_TRY(adopt_prefetched(module, on_device ? &device : NULL));
    (*module)->device = device;
    KB_EACH (part, (*module)->parts)
        if (!part->unit->lazy)
            KB_TRY(kb_part_finish(part));
    return kb_list_kernels(*module);
}

static kb_status get_module(kbake_archive *archive, const char *name, const kbake_load_options *options,
                            bool on_device, kbake_module **out_module) {
    kbake_module *module;
    kb_begin();
    if (out_module)
        *out_module = NULL;
    if (!archive || !name || !out_module)
        return kb_fail(KBAKE_ERROR_ARGUMENT,
                       "the archive, the module's name or the place for its handle is NULL");
    kb_status status = kb_module_new(archive, name, options, &module);
    if (!status)
        status = kb_checked(complete(&module, on_device));
    if (status)
        kbake_unload(module);
    else
        *out_module = module;
    return status;
}

kbake_status kbake_load(kbake_archive *archive, const char *module, const kbake_load_options *options,
                        kbake_module **out_module) {
    return get_module(archive, module, options, true, out_module);
}

kbake_status kbake_resolve(kbake_archive *archive, const char *module, const kbake_load_options *options,
                           kbake_module **out_module) {
    return get_module(archive, module, options, false, out_module);
}

void kbake_unload(kbake_module *module) {
    if (!module)
        return;
    kb_background_forget(&module->archive->background, module);
    kb_module_free(module);
}
