/* Finds a module's kernels by any of their names. */
#include "api/api.h"

#include "base/text.h"

static void add_kernel(kbake_module *module, kb_part *part, size_t index) {
    const kb_unit *unit = part->unit;
    kb_kernel_info known = {.symbol = ""};
    if (unit->lazy) { /* all that is known before it is loaded */
        const kb_strings *aliases = unit->scan.uses.count ? &unit->scan.uses.at[0].aliases : &(kb_strings){0};
        known.signature = unit->kernels.at[index].expression;
        known.symbol = unit->discovered && aliases->count ? aliases->at[0] : "";
    } else {
        known = part->image.kernels.at[index];
    }
    known.name = unit->kernels.count ? unit->kernels.at[index].name : known.name;
    kb_map_add(&module->arena, &module->by_name, kb_bytes_of(known.name), module->kernels.count);
    KB_ADD(&module->arena, module->kernels, known);
    KB_ADD(&module->arena, module->places, (kb_kernel_place){part, index});
}

kb_status kb_list_kernels(kbake_module *module) {
    KB_EACH (part, module->parts)
        for (size_t i = 0; i < (part->unit->lazy ? part->unit->kernels.count : part->image.kernels.count);
             i++)
            add_kernel(module, part, i);
    return kb_memory_status();
}

const char *kbake_kernel_name(const kbake_module *module, size_t index) {
    return module && index < module->kernels.count ? module->kernels.at[index].name : NULL;
}

static kb_status make_index(kbake_module *module) {
    kb_lock(&module->lock);
    if (!module->index.names.count) {
        kb_name_index index = kb_index_kernels(&module->kernels, &module->arena);
        if (!kb_no_memory())
            module->index = index;
    }
    kb_unlock(&module->lock);
    return kb_memory_status();
}

/* A listed part's symbol and parameters are known only once it is loaded. */
static kb_status ask_parts(kbake_module *module, const char *name, kb_arena *arena, kb_indexes *fits) {
    kb_strings bases = kb_name_bases(arena, name);
    kb_name_index index = {0};
    kb_indexes asked = {0};
    KB_EACH (base, bases) {
        kb_indexes namesakes = kb_multimap_get(&module->index.entries, *base);
        KB_EACH (each, namesakes) {
            kb_part *part = module->places.at[*each].part;
            if (!part->unit->lazy || part->unit->discovered)
                continue;
            KB_TRY(kb_part_finish(part));
            kb_index_add(&index, arena, part->image.kernels.at[0].signature,
                         part->image.kernels.at[0].symbol);
            KB_ADD(arena, asked, *each);
        }
    }
    kb_indexes found = kb_index_find(&index, name, arena);
    *fits = asked.count ? (kb_indexes){0} : *fits;
    KB_EACH (each, found)
        if (*each < asked.count)
            KB_ADD(arena, *fits, asked.at[*each]);
    return kb_memory_status();
}

static kb_status find_by_cxx_name(kbake_module *module, const char *name, kb_arena *arena, size_t *out_at) {
    KB_TRY(make_index(module));
    kb_indexes fits = *name ? kb_index_find(&module->index, name, arena) : (kb_indexes){0};
    KB_TRY(!fits.count || strchr(name, '(') ? ask_parts(module, name, arena, &fits) : KBAKE_OK);
    if (fits.count > 1)
        return kb_fail_ambiguous("kernel", name, &module->kernels, &fits, arena);
    *out_at = fits.count ? fits.at[0] : KB_ABSENT;
    kb_strings known = {0};
    for (size_t i = 0; !fits.count && i < module->kernels.count; i++)
        kb_strings_add(arena, &known, module->kernels.at[i].name);
    return fits.count ? KBAKE_OK : kb_fail_unknown("kernel", name, &known);
}

kb_status kb_find_kernel(kbake_module *module, const char *name, const kbake_kernel **out_kernel) {
    kb_arena arena = {0};
    size_t at = kb_map_get(&module->by_name, kb_bytes_of(name));
    kb_status status = at == KB_ABSENT ? find_by_cxx_name(module, name, &arena, &at) : KBAKE_OK;
    kb_arena_free(&arena);
    KB_TRY(status);
    return kb_part_kernel(module->places.at[at].part, module->places.at[at].index, out_kernel);
}

kbake_status kbake_get_kernel(kbake_module *module, const char *name, const kbake_kernel **out_kernel) {
    kb_begin();
    if (out_kernel)
        *out_kernel = NULL;
    if (!module || !name || !out_kernel)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "the module, the kernel's name or the place for it is NULL");
    return kb_find_kernel(module, name, out_kernel);
}
