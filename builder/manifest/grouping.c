/* Which commands form a module, and what it is called. Neither depends on the order of the entries, which in
 * a parallel build is chance. */
#include "manifest/commands.h"

#include "base/text.h"

#include <stdlib.h>

typedef struct {
    const char *flags;
    const kb_compile_command *command;
} keyed;

static const char *flags_of(const kb_compile_command *command, kb_arena *arena) {
    const kb_unit *unit = &command->unit;
    const kb_strings *lists[] = {&command->targets.archs, &unit->options, &unit->include_dirs,
                                 &unit->system_include_dirs, &unit->pre_includes};
    kb_buf text = {0};
    kb_buf_printf(&text, "%u %u %s %s\n", unit->backend, unit->link, unit->std ? unit->std : "",
                  unit->identity ? unit->identity : "");
    KB_EACH (define, unit->defines)
        kb_buf_printf(&text, "%s=%s\n", define->name, define->value);
    for (size_t i = 0; i < KB_COUNT(lists); i++) {
        kb_buf_puts(&text, "\n");
        KB_EACH (item, *lists[i])
            kb_buf_printf(&text, "%s\n", *item);
    }
    return kb_buf_take_text(&text, arena);
}

static int by_source(const void *left, const void *right) {
    const keyed *a = left, *b = right;
    int order = strcmp(a->command->unit.sources.at[0], b->command->unit.sources.at[0]);
    return order ? order : strcmp(a->flags, b->flags);
}

/* A guess, which decides only a name. */
static bool mentions_kernel(const char *path) {
    kb_arena scratch = {0};
    kb_bytes text;
    bool found =
        !kb_read_file(path, KB_MAX_TEXT, &scratch, &text) && strstr((const char *)text.data, "__global__");
    kb_arena_free(&scratch);
    return found;
}

/* The stem, after `folders` of the folders above it: "cuda-norm". */
static const char *name_of(const kb_compile_command *command, size_t folders, kb_arena *arena) {
    const char *path = command->named_after, *dot = strrchr(kb_basename(path), '.');
    while (kb_starts_with(path, "../"))
        path += strlen("../");
    size_t length = dot && dot > kb_basename(path) ? (size_t)(dot - path) : strlen(path);
    kb_strings pieces = kb_split(arena, kb_strndup(arena, path, length), "/");
    size_t count = folders < pieces.count ? folders + 1 : pieces.count;
    return kb_join(arena, &(kb_strings){pieces.at + pieces.count - count, count, 0}, "-");
}

/* Gives each command that has no name yet the one with so many folders, if no other wants or has it. Returns
 * whether more folders would help. */
static bool name_unique(kb_compile_commands *commands, kb_backend_id backend, size_t folders, kb_map *taken,
                        kb_arena *arena) {
    kb_multimap wishes = {0};
    bool more = false;
    for (size_t i = 0; i < commands->count; i++)
        if (commands->at[i].unit.backend == backend && !commands->at[i].unit.module)
            kb_multimap_add(arena, &wishes, name_of(&commands->at[i], folders, arena), i);
    KB_EACH (rivals, wishes.lists) {
        kb_compile_command *first = &commands->at[rivals->at[0]];
        const char *name = name_of(first, folders, arena);
        bool longer = false, one_file = true;
        KB_EACH (index, *rivals) {
            longer |= !kb_same(name, name_of(&commands->at[*index], folders + 1, arena));
            one_file &= kb_same(first->named_after, commands->at[*index].named_after);
        }
        if (rivals->count == 1 && kb_map_mark(arena, taken, name)) {
            first->unit.module = name;
        } else if (longer && !(one_file && rivals->count > 1)) {
            more = true;
        } else {
            size_t number = 0;
            KB_EACH (index, *rivals)
                do
                    commands->at[*index].unit.module = kb_format(arena, "%s-%zu", name, ++number);
                while (!kb_map_mark(arena, taken, commands->at[*index].unit.module) && !kb_no_memory());
        }
    }
    return more && !kb_no_memory();
}

static void doubt_separate_links(kb_compile_commands *commands, kb_backend_id backend, kb_arena *arena) {
    kb_compile_command *first = NULL;
    KB_EACH (command, *commands) {
        if (command->unit.backend != backend || command->unit.link == KB_WHOLE || command->unit.identity)
            continue;
        if (first)
            command->doubt =
                kb_format(arena,
                          "module '%s' is relocatable, but has other flags than '%s' and is linked "
                          "without it; list it in 'modules', with any more 'sources' that it needs",
                          command->unit.module, first->unit.module);
        first = first ? first : command;
    }
}

kb_status kb_group_commands(const kb_compile_commands *commands, kb_arena *arena,
                            kb_compile_commands *out_groups) {
    KB_LIST(keyed) sorted = {0};
    kb_map links = {0}, named = {0};
    *out_groups = (kb_compile_commands){0};
    KB_EACH (command, *commands)
        KB_ADD(arena, sorted, (keyed){flags_of(command, arena), command});
    KB_CHECK_MEMORY();
    if (sorted.count)
        qsort(sorted.at, sorted.count, sizeof *sorted.at, by_source);
    KB_EACH (each, sorted) {
        const kb_compile_command *command = each->command;
        const char *source = command->unit.sources.at[0];
        bool linked = command->unit.link != KB_WHOLE && !command->unit.identity;
        if (each > sorted.at && by_source(each - 1, each) == 0)
            continue;
        size_t index = linked ? kb_map_add(arena, &links, kb_bytes_of(each->flags), out_groups->count)
                              : out_groups->count;
        bool first = index == out_groups->count;
        if (first)
            KB_ADD(arena, *out_groups, *command);
        KB_CHECK_MEMORY();
        kb_compile_command *group = &out_groups->at[index];
        if (!first)
            kb_strings_add(arena, &group->unit.sources, source);
        bool has_kernel =
            linked && mentions_kernel(command->source) && kb_map_mark(arena, &named, each->flags);
        if ((first && !group->named_after) || has_kernel)
            group->named_after = source;
    }
    KB_EACH_BACKEND (backend) {
        kb_map taken = {0};
        for (size_t folders = 0; name_unique(out_groups, backend, folders, &taken, arena);)
            folders++;
        KB_CHECK_MEMORY();
        doubt_separate_links(out_groups, backend, arena);
    }
    return KBAKE_OK;
}
