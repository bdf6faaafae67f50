#include "manifest/target_list.h"

#include "base/text.h"
#include "device/device.h"

#include <strings.h>

static kb_status add_native(kb_target_entry entry, kb_arena *arena, kb_target_entries *entries) {
    size_t before = entries->count;
    kb_strings causes = {0};
    KB_EACH_WITH (backend, commands) {
        kb_devices devices = kb_list_devices(backend, arena);
        if (!devices.count)
            kb_strings_add(arena, &causes, kb_strdup(arena, kb_error()));
        KB_EACH (device, devices) {
            entry.name = *device->target.processor ? device->target.processor : device->target.name;
            KB_ADD(arena, *entries, entry);
        }
    }
    return entries->count > before ? KBAKE_OK
                                   : kb_fail(KBAKE_ERROR_DRIVER, "'native' means this machine's GPUs: %s",
                                             kb_join(arena, &causes, "; "));
}

static const char *meaning_of(const char *word) {
    KB_EACH_WITH (id, commands)
        for (const kb_target_word *known = kb_backends[id].commands->target_words; known && known->word;
             known++)
            if (kb_same_folded(word, known->word))
                return known->targets;
    return NULL;
}

static kb_target_entry entry_of(const char *word, kb_arena *arena) {
    static const kb_target_entry endings[] = {
        {"-real", true, false}, {"-virtual", false, true}, {"+PTX", true, true}};
    size_t length = strlen(word);
    for (size_t i = 0; i < KB_COUNT(endings); i++) {
        size_t tail = strlen(endings[i].name);
        if (length > tail && kb_same_folded(word + length - tail, endings[i].name))
            return (kb_target_entry){kb_strndup(arena, word, length - tail), endings[i].image,
                                     endings[i].ptx};
    }
    return (kb_target_entry){word, true, strncasecmp(word, "compute_", strlen("compute_")) == 0};
}

kb_status kb_split_target_list(const char *text, kb_arena *arena, kb_target_entries *entries) {
    kb_strings words = kb_split(arena, text, " \t;,\"'");
    KB_EACH (word, words) {
        kb_target_entry entry = entry_of(*word, arena);
        if (kb_same_folded(entry.name, "native") || kb_same_folded(entry.name, "auto"))
            KB_TRY(add_native(entry, arena, entries));
        else if (meaning_of(entry.name))
            KB_TRY(kb_split_target_list(meaning_of(entry.name), arena, entries));
        else
            KB_ADD(arena, *entries, entry);
    }
    return kb_checked(words.count ? KBAKE_OK : kb_fail(KBAKE_ERROR_ARGUMENT, "'%s' names no target", text));
}

kb_status kb_read_target_list(const char *text, kb_arena *arena, kb_targets *images, kb_targets *ptx) {
    kb_target_entries entries = {0};
    KB_TRY(kb_split_target_list(text, arena, &entries));
    KB_EACH (entry, entries) {
        size_t before = ptx->count;
        KB_TRY(entry->ptx ? kb_targets_add(arena, entry->name, ptx) : KBAKE_OK);
        if (ptx->count > before && !kb_backends[ptx->at[before].backend].targets->fit_ir)
            return kb_fail(KBAKE_ERROR_ARGUMENT, "%s has no PTX, so it cannot be a virtual target",
                           entry->name);
        KB_TRY(entry->image ? kb_targets_add(arena, entry->name, images) : KBAKE_OK);
    }
    return KBAKE_OK;
}
