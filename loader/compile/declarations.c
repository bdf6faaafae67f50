#include "compile/declarations.h"

#include "model/names.h"

static size_t add_declaration(kb_declarations *d, const kb_site *site, size_t translation) {
    kb_arena *arena = d->build->arena;
    size_t index = d->list.count,
           at = kb_map_add(arena, &d->family_of, kb_bytes_of(site->name), d->families.count);
    KB_ADD(arena, d->list, (kb_declaration){.site = site, .translation = translation});
    if (at >= d->families.count)
        KB_ADD(arena, d->families, (kb_family){0});
    if (kb_no_memory())
        return index;
    KB_ADD(arena, d->families.at[at].all, index);
    if (site->kind == KB_DEFINITION || site->bounds.count || *site->row)
        KB_ADD(arena, d->families.at[at].telling[site->kind], index);
    return index;
}

kb_status kb_list_declarations(kb_build *b, kb_declarations *out_declarations) {
    kb_declarations *d = out_declarations;
    kb_arena *arena = b->arena;
    kb_indexes of_site = {0};
    kb_map known = {0};
    *d = (kb_declarations){.build = b,
                           .order = {.rewritings = kb_alloc(arena, b->texts.count, sizeof(kb_rewriting)),
                                     .homes = kb_alloc(arena, b->expressions.count, sizeof(size_t)),
                                     .instances = kb_alloc(arena, b->expressions.count, sizeof(char *))}};
    for (size_t i = 0; i < b->texts.count; i++)
        KB_EACH (site, b->texts.at[i].outline.sites) {
            const char *text = (const char *)b->texts.at[i].text.data;
            uint64_t sum =
                kb_checksum(kb_checksum(0, text + site->file.start, site->file.end - site->file.start),
                            text + site->whole.start, site->whole.end - site->whole.start);
            kb_bytes identity =
                kb_bytes_of(kb_format(arena, "%llx %s", (unsigned long long)sum, site->scope));
            size_t index = kb_map_add(arena, &known, identity, d->list.count);
            KB_ADD(arena, of_site, index < d->list.count ? index : add_declaration(d, site, i));
        }
    const kb_change **changes = kb_alloc(arena, of_site.count, sizeof(void *));
    KB_CHECK_ALLOCATED(changes && d->order.rewritings && d->order.homes && d->order.instances);
    for (size_t i = 0; i < of_site.count; i++)
        changes[i] = &d->list.at[of_site.at[i]].change;
    for (size_t i = 0; i < b->texts.count; changes += b->texts.at[i++].outline.sites.count)
        d->order.rewritings[i].changes = changes;
    return KBAKE_OK;
}

kb_family *kb_family_of(const kb_declarations *d, const char *name) {
    kb_strings bases = kb_name_bases(d->build->arena, name);
    KB_EACH (base, bases) {
        size_t at = kb_map_get(&d->family_of, kb_bytes_of(*base));
        if (at < d->families.count)
            return &d->families.at[at];
    }
    return NULL;
}

bool kb_is_contested(const kb_family *family, kb_site_kind kind) {
    return family->telling[kind].count &&
           (kind == KB_INSTANTIATION || family->telling[KB_DEFINITION].count > 1);
}

static kb_status tag_family(kb_declarations *d, const kb_family *family, kb_site_kind kind) {
    const kb_indexes *tagged = &family->telling[kind];
    if (tagged->count >= KB_MAX_BLOCK_THREADS)
        return kb_fail(KBAKE_ERROR_COMPILE,
                       "kernels named '%s' have %zu declarations, and fewer than %d can be told apart",
                       d->list.at[tagged->at[0]].site->name, tagged->count, KB_MAX_BLOCK_THREADS);
    KB_EACH (index, family->all)
        d->list.at[*index].change.unbound = true;
    for (unsigned i = 0; i < tagged->count; i++)
        d->list.at[tagged->at[i]].change.bound = d->build->ops->bounds_attribute(i + 1, 0, d->build->arena);
    return KBAKE_OK;
}

kb_status kb_take_census(kb_declarations *d) {
    for (kb_site_kind kind = 0; kind < KB_SITE_KINDS; kind++) {
        bool any = false;
        kb_made made = {0};
        KB_EACH (family, d->families)
            if (family->concerned && kb_is_contested(family, kind)) {
                KB_TRY(tag_family(d, family, kind));
                any = true;
            }
        KB_TRY(any ? kb_build_make(d->build, &d->order, &made) : KBAKE_OK);
        KB_EACH (each, d->list)
            each->change.bound = NULL, each->change.unbound = false;
        KB_EACH (kernel, made.image.kernels)
            if (kernel->max_threads)
                kb_map_add(d->build->arena, &d->tags[kind], kb_bytes_of(kernel->symbol),
                           kernel->max_threads - 1);
    }
    return kb_memory_status();
}

kb_declaration *kb_owner(const kb_declarations *d, const kb_family *family, const kb_kernel_info *kernel,
                         kb_site_kind kind) {
    if (!family)
        return NULL;
    size_t at = !kb_is_contested(family, kind) ? 0
                : family->concerned            ? kb_map_get(&d->tags[kind], kb_bytes_of(kernel->symbol))
                                               : KB_ABSENT;
    return at < family->telling[kind].count ? &d->list.at[family->telling[kind].at[at]] : NULL;
}
