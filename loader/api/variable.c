/* A loaded module's variables. */
#include "api/api.h"

#include "base/text.h"
#include "model/names.h"

typedef struct {
    const kb_part *part;
    const kb_variable_info *info;
    void *address;
    size_t size;
} copy;

typedef KB_LIST(copy) copies;

/* Every copy of the variable that the name fits best, in one part or in all. */
static kb_status match_variable(kbake_module *module, const char *name, const kb_part *only, kb_arena *arena,
                                copies *found) {
    enum { SAME_SYMBOL = 10 };
    kb_name asked = kb_name_parse(arena, name);
    kb_strings known = {0};
    unsigned best = 1;
    KB_EACH (part, module->parts) {
        if (only && part != only)
            continue;
        KB_TRY(kb_part_finish(part));
        KB_EACH (info, part->image.variables) {
            kb_name its = kb_name_parse(arena, info->name);
            unsigned fit = kb_same(asked.arguments, its.arguments) ? kb_name_fit(&asked, &its) : 0;
            fit = !fit && kb_same(info->symbol, name) ? SAME_SYMBOL : fit;
            if (fit > best)
                found->count = 0, best = fit;
            if (fit == best)
                KB_ADD(arena, *found, (copy){.part = part, .info = info});
            kb_strings_add_new(arena, &known, info->name);
        }
    }
    KB_EACH (each, *found)
        if (!kb_same(each->info->name, found->at[0].info->name))
            return kb_fail(KBAKE_ERROR_ARGUMENT, "variable '%s' could be %s or %s", name,
                           found->at[0].info->name, each->info->name);
    return found->count ? KBAKE_OK : kb_fail_unknown("variable", name, &known);
}

static kb_status reach_copies(const kb_device *device, copies *found, const void *data, size_t size) {
    KB_EACH (each, *found) {
        if (device->ops->find_variable(device, each->part->native, each->info->symbol, &each->address,
                                       &each->size))
            return KBAKE_ERROR_DRIVER;
        if (size > each->size)
            return kb_fail(KBAKE_ERROR_ARGUMENT, "variable '%s' has %zu bytes, fewer than the %zu given",
                           each->info->name, each->size, size);
    }
    KB_EACH (each, *found)
        KB_TRY(size ? device->ops->write(device, each->address, (kb_bytes){data, size}) : KBAKE_OK);
    return KBAKE_OK;
}

/* Finds the copies' addresses, and writes `size` bytes to each. */
static kb_status use_variable(kbake_module *module, const char *name, const char *kernel_name,
                              const void *data, size_t size, kb_arena *arena, copies *found) {
    const kbake_kernel *kernel = NULL;
    if (!module || !name || !module->device.ops || (size && !data))
        return kb_fail(KBAKE_ERROR_ARGUMENT,
                       "a variable needs a name, its data, and a module from kbake_load");
    if (kernel_name)
        KB_TRY(kb_find_kernel(module, kernel_name, &kernel));
    KB_TRY(match_variable(module, name, kernel ? kb_part_of(kernel) : NULL, arena, found));
    return kb_checked(reach_copies(&module->device, found, data, size));
}

kbake_status kbake_get_variable(kbake_module *module, const char *name, const char *kernel,
                                void **out_address, size_t *out_size) {
    kb_arena arena = {0};
    copies found = {0};
    kb_begin();
    kb_status status = use_variable(module, name, kernel, NULL, 0, &arena, &found);
    if (!status && found.count != 1)
        status = kb_fail(KBAKE_ERROR_ARGUMENT,
                         "variable '%s' has %zu copies, one for each part or source: name a kernel, or write "
                         "to all with kbake_set_variable",
                         name, found.count);
    if (out_address)
        *out_address = status ? NULL : found.at[0].address;
    if (out_size)
        *out_size = status ? 0 : found.at[0].size;
    kb_arena_free(&arena);
    return status;
}

kbake_status kbake_set_variable(kbake_module *module, const char *name, const void *data, size_t size) {
    kb_arena arena = {0};
    copies found = {0};
    kb_begin();
    kb_status status = use_variable(module, name, NULL, data, size, &arena, &found);
    kb_arena_free(&arena);
    return status;
}
