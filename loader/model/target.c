#include "model/target.h"

#include "base/text.h"
#include "model/backend.h"

#include <limits.h>

const char *kb_list_backends(bool titles, const char *separator, kb_arena *arena) {
    kb_strings names = {0};
    KB_EACH_BACKEND (id)
        if (!titles || kb_backends[id].commands)
            kb_strings_add(arena, &names, titles ? kb_backends[id].targets->title : kb_backend_name(id));
    return kb_join(arena, &names, separator);
}

kb_backend_id kb_backend_named(const char *name) {
    KB_EACH_BACKEND (id)
        if (kb_same_folded(name, kb_backend_name(id)))
            return id;
    return KB_BACKENDS;
}

const kb_arch *kb_arch_at(size_t index) {
    for (const kb_backend *each = kb_backends; each < kb_backends + KB_BACKENDS;
         index -= each++->targets->arch_count)
        if (index < each->targets->arch_count)
            return &each->targets->archs[index];
    return NULL;
}

static const char *name_of(kb_target_set set) {
    return set + 1;
}

static const char *members_of(kb_target_set set) {
    return set + strlen(set) + 1;
}

static bool is_group(kb_target_set set) {
    return *set == 'g';
}

static kb_target_set set_at(size_t index) {
    for (const kb_backend *each = kb_backends; each < kb_backends + KB_BACKENDS;
         index -= each++->targets->set_count)
        if (index < each->targets->set_count)
            return each->targets->sets[index];
    return NULL;
}

static kb_target_set find_set(const char *name) {
    kb_target_set set;
    for (size_t i = 0; (set = set_at(i)) && !kb_same_folded(name_of(set), name); i++)
        continue;
    return set;
}

static bool has_member(kb_target_set set, const char *name) {
    size_t length = strlen(name);
    for (const char *at = members_of(set); length && (at = strstr(at, name)); at += length)
        if (!at[length] || at[length] == ' ')
            return true;
    return false;
}

static bool parse_name(const char *text, size_t length, kb_target *target) {
    char lower[sizeof target->name] = "";
    *target = (kb_target){0};
    if (length >= sizeof lower)
        return false;
    for (size_t i = 0; i < length; i++)
        lower[i] = kb_lower(text[i]);
    KB_EACH_BACKEND (id) {
        const kb_target_ops *ops = kb_backends[id].targets;
        *target = (kb_target){.backend = id};
        if (!ops->parse(lower, target))
            continue;
        for (size_t i = 0; !target->arch && i < ops->arch_count; i++)
            target->arch = kb_same(ops->archs[i].name, target->processor) ? &ops->archs[i] : NULL;
        target->warp_size = target->arch ? target->arch->warp_size : target->warp_size;
        return true;
    }
    return false;
}

static kb_status fail_name(const char *text) {
    kb_arena arena = {0};
    kb_strings known = {0};
    for (size_t i = 0; kb_arch_at(i); i++)
        kb_strings_add(&arena, &known, kb_arch_at(i)->name);
    for (size_t i = 0; set_at(i); i++)
        kb_strings_add(&arena, &known, name_of(set_at(i)));
    kb_set_unknown_error("target", text, &known);
    kb_arena_free(&arena);
    return KBAKE_ERROR_ARGUMENT;
}

kb_status kb_target_parse(const char *text, kb_target *out_target) {
    if (!parse_name(text, strlen(text), out_target)) {
        kb_target_set set = find_set(text);
        if (set && is_group(set))
            return kb_fail(KBAKE_ERROR_ARGUMENT, "'%s' is a group of targets: name one of %s", text,
                           members_of(set));
        if (!set || !parse_name(members_of(set), strcspn(members_of(set), " "), out_target))
            return fail_name(text);
    }
    const kb_target *t = out_target;
    if (t->arch && (t->features & ~(unsigned)t->arch->flags))
        return kb_fail(KBAKE_ERROR_ARGUMENT, "unknown target '%s': %s has no such %s", text, t->processor,
                       t->suffix ? "suffix" : "feature");
    return KBAKE_OK;
}

kb_status kb_target_parse_of(kb_backend_id backend, const char *text, kb_target *out_target) {
    KB_TRY(kb_target_parse(text, out_target));
    return out_target->backend == backend
               ? KBAKE_OK
               : kb_fail(KBAKE_ERROR_FORMAT, "%s is not a target of %s", text, kb_backend_name(backend));
}

kb_status kb_target_parse_device(const char *text, kb_target *out_target) {
    return parse_name(text, strlen(text), out_target) ? KBAKE_OK : fail_name(text);
}

bool kb_targets_have(const kb_targets *list, const char *name) {
    KB_EACH (target, *list)
        if (kb_same(target->name, name))
            return true;
    return false;
}

kb_status kb_targets_add(kb_arena *arena, const char *text, kb_targets *list) {
    kb_target_set set = find_set(text);
    kb_strings names = {.at = &text, .count = 1};
    if (set && is_group(set))
        names = kb_split(arena, members_of(set), " ");
    KB_EACH (name, names) {
        kb_target target;
        KB_TRY(kb_target_parse(*name, &target));
        if (!kb_targets_have(list, target.name))
            KB_ADD(arena, *list, target);
    }
    return kb_memory_status();
}

void kb_codec_target(kb_codec *codec, kb_target *target) {
    const char *name = target->name;
    kb_codec_string(codec, &name);
    if (codec->reading && !parse_name(name, strlen(name), target)) {
        target->backend = KB_BACKENDS;
        codec->bad |= kb_on_request(KB_BACKENDS);
    }
}

unsigned kb_target_fit(const kb_target *image, const kb_target *device) {
    return image->backend == device->backend ? kb_backends[image->backend].targets->fit(image, device) : 0;
}

unsigned kb_target_fit_ir(const kb_target *image, const kb_target *device) {
    const kb_target_ops *ops = kb_backends[image->backend].targets;
    return image->backend == device->backend && ops->fit_ir ? ops->fit_ir(image, device) : 0;
}

bool kb_target_reached_by(const kb_target *target, unsigned release) {
    const kb_arch *arch = target->arch;
    return release >= target->first_release &&
           (!arch ||
            (release >= arch->first_release && (!arch->last_release || release <= arch->last_release)));
}

unsigned kb_most_blocks(const kb_target *target, unsigned threads) {
    const kb_target_ops *ops = kb_backends[target->backend].targets;
    const kb_arch *arch = target->arch;
    if (!arch || !threads)
        return UINT_MAX;
    unsigned by_warps = arch->max_threads / arch->warp_size / ((threads - 1) / arch->warp_size + 1),
             most = ops->most_blocks ? ops->most_blocks(target, threads) : arch->max_blocks;
    return by_warps < most ? by_warps : most;
}

bool kb_grid_fits(kb_backend_id backend, unsigned blocks, unsigned threads) {
    uint32_t most = kb_backends[backend].targets->most_threads;
    return !most || (uint64_t)blocks * threads <= most;
}

const char *kb_column_name(kb_arena *arena, const char *text) {
    kb_target_set set = find_set(text);
    kb_target target;
    if (kb_same_folded(text, "default"))
        return "default";
    if (set)
        return name_of(set);
    if (kb_backend_named(text) < KB_BACKENDS)
        return kb_backend_name(kb_backend_named(text));
    return kb_target_parse(text, &target) ? NULL : kb_strdup(arena, target.name);
}

unsigned kb_column_fit(const char *column, const kb_target *target) {
    enum { DEFAULT = 1, BACKEND, SET = 1000, PROCESSOR, FEATURES, EXACT = FEATURES + 8 };
    if (kb_same(column, "default"))
        return DEFAULT;
    if (kb_same(column, target->name))
        return EXACT;
    if (kb_same(column, target->processor))
        return PROCESSOR;
    if (kb_same(column, kb_backend_name(target->backend)))
        return BACKEND;
    kb_target other;
    if (parse_name(column, strlen(column), &other))
        return kb_same(other.processor, target->processor) && !other.suffix && kb_target_fit(&other, target)
                   ? FEATURES
                   : 0;
    kb_target_set set = find_set(column);
    if (!set || !has_member(set, target->processor))
        return 0;
    unsigned rank = SET;
    for (const char *c = members_of(set); *c; c++)
        rank -= *c == ' ';
    return rank;
}

/* "sm_90" does not take in sm_90a here: a module may be for only one of the two. */
bool kb_column_takes(const char *column, const kb_target *target) {
    return kb_column_fit(column, target) && !(target->suffix && kb_same(column, target->processor));
}

kb_status kb_target_matches(const char *pattern, const kb_target *target, bool *out_matches) {
    kb_arena arena = {0};
    const char *column = kb_column_name(&arena, pattern);
    kb_status status = column ? KBAKE_OK : fail_name(pattern);
    *out_matches = column && kb_column_takes(column, target);
    kb_arena_free(&arena);
    return kb_checked(status);
}

bool kb_archs_allow(const kb_strings *archs, const kb_target *target) {
    bool allowed = !archs->count;
    for (size_t i = 0; target && !allowed && i < archs->count; i++)
        (void)kb_target_matches(archs->at[i], target, &allowed);
    return allowed;
}
