#include "manifest/notes.h"

#include "base/text.h"
#include "source/tree.h"
#include "util/output.h"

kb_strings kb_list_notes(const char *dir, kb_arena *arena) {
    kb_strings names = kb_list_dir(arena, dir), paths = {0};
    KB_EACH (name, names)
        if (kb_ends_with(*name, KB_NOTE_EXTENSION) && !kb_starts_with(*name, "."))
            kb_strings_add(arena, &paths, kb_path_join(arena, dir, *name));
    return paths;
}

const char *kb_content_digest(const char *path, kb_arena *arena) {
    kb_arena scratch = {0};
    kb_bytes content;
    const char *digest = "";
    if (!kb_read_file(path, KB_MAX_BLOB, &scratch, &content))
        digest = kb_digest_text(arena, kb_sha256(content), KB_SHA256_SIZE);
    kb_arena_free(&scratch);
    return digest;
}

kb_status kb_read_noted(const kb_strings *words, const char *notes_dir, kb_arena *arena,
                        kb_compile_command *command) {
    kb_layout layout = {arena, .base = notes_dir};
    command->source = kb_layout_file(&layout, command->dir, command->source);
    return kb_read_command(words, &(kb_targets){0}, &layout, &(kb_response_files){0}, command);
}

static kb_status read_texts(kb_json note, const char *field, kb_arena *arena, kb_strings *texts) {
    kb_json_list items;
    KB_TRY(kb_json_array(kb_json_get(note, field), &items));
    KB_EACH (item, items) {
        const char *text = "";
        KB_TRY(kb_json_string(*item, &text));
        kb_strings_add(arena, texts, text);
    }
    return texts->count
               ? KBAKE_OK
               : kb_json_fail(note, "it lists nothing in '%s'; delete this note and build the program again",
                              field);
}

static kb_status read_text(kb_json note, const char *field, const char **out_text) {
    kb_json node = kb_json_get(note, field);
    *out_text = "";
    return node.value
               ? kb_json_string(node, out_text)
               : kb_json_fail(note, "the field '%s' is missing; delete this note and build the program again",
                              field);
}

static kb_status read_link(kb_json note, kb_notes *notes) {
    kb_link_note link = {.note = note};
    KB_TRY(read_text(note, "identity", &link.identity));
    KB_TRY(read_text(note, "output", &link.output));
    KB_TRY(read_texts(note, "members", notes->arena, &link.members));
    KB_ADD(notes->arena, notes->links, link);
    return KBAKE_OK;
}

static const char *digest_now(kb_notes *notes, const char *path) {
    size_t at = kb_map_get(&notes->files, kb_bytes_of(path));
    if (at < notes->digests.count)
        return notes->digests.at[at];
    const char *digest = kb_content_digest(path, notes->arena);
    kb_map_add(notes->arena, &notes->files, kb_bytes_of(kb_strdup(notes->arena, path)), notes->digests.count);
    kb_strings_add(notes->arena, &notes->digests, digest);
    return digest;
}

/* A file of the project that the source may include now, and could not then. NULL if there is none. */
static kb_status find_new_file(kb_json note, const kb_notes *notes, kb_arena *scratch,
                               const char **out_path) {
    kb_compile_command command = {0};
    kb_strings words = {0}, files = {0};
    kb_map known = {0};
    kb_tree tree = {0};
    KB_TRY(read_text(note, "directory", &command.dir));
    KB_TRY(read_text(note, "file", &command.source));
    KB_TRY(read_texts(note, "arguments", scratch, &words));
    KB_TRY(read_texts(note, "files", scratch, &files));
    KB_TRY(kb_json_blame(note, kb_read_noted(&words, notes->dir, scratch, &command)));
    if (command.unit.backend < KB_BACKENDS)
        KB_TRY(
            kb_json_blame(note, kb_tree_gather(&command.unit, notes->dir, &(kb_strings){0}, scratch, &tree)));
    KB_EACH (file, files)
        kb_map_mark(scratch, &known, *file);
    KB_EACH (file, tree.files)
        if (!kb_map_has(&known, file->path))
            *out_path = kb_path_normal(notes->arena, kb_path_join(scratch, notes->dir, file->path));
    return kb_memory_status();
}

kb_status kb_check_note(kb_json note, kb_notes *notes, bool *out_is_compile) {
    json_t *reads = json_object_get(note.value, "reads"), *then;
    const char *path, *source, *culprit = NULL, *change = "has appeared";
    *out_is_compile = false;
    if (json_object_get(note.value, "members"))
        return read_link(note, notes);
    KB_TRY(read_text(note, "file", &source));
    if (!json_object_size(reads))
        return kb_json_fail(note,
                            "it lists nothing in 'reads'; delete this note and build the program again");
    json_object_foreach (reads, path, then) {
        const char *now = culprit ? NULL : digest_now(notes, path);
        if (now && !(json_is_string(then) && kb_same(now, json_string_value(then))))
            culprit = path, change = *now ? "has changed" : "has gone";
    }
    kb_arena scratch = {0};
    kb_status status = culprit ? KBAKE_OK : find_new_file(note, notes, &scratch, &culprit);
    kb_arena_free(&scratch);
    if (culprit)
        kb_strings_add(notes->arena, notes->warnings,
                       kb_format(notes->arena,
                                 "%s: %s is left out, because %s %s since it was compiled; compile it again, "
                                 "or delete this note",
                                 note.document->file, source, culprit, change));
    *out_is_compile = !culprit;
    return kb_checked(status);
}

kb_status kb_complete_note(kb_json note, kb_compile_command *command) {
    kb_translation translation = {0};
    bool registers = false;
    KB_TRY(read_text(note, "identity", &command->unit.identity));
    KB_TRY(read_text(note, "name", &translation.name));
    KB_TRY(kb_json_bool(kb_json_get(note, "registers"), &registers));
    if (!kb_is_identifier(kb_format(note.document->arena, "_%s", translation.name)))
        return kb_json_fail(kb_json_get(note, "name"), "expected letters and digits");
    KB_ADD(note.document->arena, command->unit.translations, translation);
    command->unit.host_targets = command->targets.of_host;
    command->named_after = registers ? command->unit.sources.at[0] : NULL;
    return kb_memory_status();
}

typedef KB_LIST(const kb_compile_command *) member_list;

static kb_translation flags_of(const kb_unit *unit, kb_arena *arena) {
    kb_translation own = {unit->translations.at->name, .include_dirs = unit->include_dirs,
                          .system_include_dirs = unit->system_include_dirs,
                          .pre_includes = unit->pre_includes};
    if (unit->std)
        kb_strings_add(arena, &own.options, kb_format(arena, "-std=%s", unit->std));
    kb_strings_extend(arena, &own.options, &unit->options);
    KB_EACH (define, unit->defines)
        kb_strings_add(arena, &own.macros, kb_format(arena, "%s %s", define->name, define->value));
    return own;
}

static bool have_same_flags(const member_list *members) {
    kb_digest first = {0};
    KB_EACH (member, *members) {
        kb_unit flags = (*member)->unit;
        flags.sources.count = flags.translations.count = 0;
        flags.link = KB_RDC, flags.identity = NULL, flags.host_targets.count = 0;
        kb_digest its = kb_unit_digest(&flags, &(kb_digest){0});
        first = member == members->at ? its : first;
        if (!kb_same_digest(&first, &its))
            return false;
    }
    return true;
}

static void add_member(const kb_compile_command *member, bool same_flags, kb_arena *arena, kb_unit *unit) {
    const kb_unit *own = &member->unit;
    kb_strings_add(arena, &unit->sources, own->sources.at[0]);
    KB_ADD(arena, unit->translations, same_flags ? *own->translations.at : flags_of(own, arena));
    unit->link = own->link == KB_LTO ? KB_LTO : unit->link;
    if (same_flags)
        return;
    KB_EACH (dir, own->include_dirs)
        kb_strings_add_new(arena, &unit->include_dirs, *dir);
    KB_EACH (dir, own->system_include_dirs)
        kb_strings_add_new(arena, &unit->system_include_dirs, *dir);
}

/* A link is for the targets that all its members have. */
static kb_command_targets shared_targets(const member_list *members, kb_arena *arena) {
    const kb_command_targets *first = &(*members->at)->targets;
    kb_command_targets shared = {0};
    KB_EACH (arch, first->archs) {
        bool all = true;
        KB_EACH (member, *members)
            all &= kb_strings_have(&(*member)->targets.archs, *arch);
        if (all)
            kb_strings_add(arena, &shared.archs, *arch);
    }
    KB_EACH (target, first->of_host) {
        bool all = true;
        KB_EACH (member, *members)
            all &= kb_targets_have(&(*member)->targets.of_host, target->name);
        if (all)
            KB_ADD(arena, shared.of_host, *target);
    }
    return shared;
}

static kb_status join(const kb_link_note *link, const member_list *members, kb_arena *arena,
                      kb_compile_command *out_linked) {
    const kb_compile_command *lead = *members->at;
    bool same_flags = have_same_flags(members);
    KB_EACH (member, *members)
        lead = lead->named_after ? lead : *member;
    *out_linked = *lead;
    out_linked->targets = shared_targets(members, arena);
    kb_unit *unit = &out_linked->unit;
    if (!same_flags)
        *unit = (kb_unit){.backend = lead->unit.backend, .link = KB_RDC};
    unit->sources = (kb_strings){0};
    unit->translations.at = NULL, unit->translations.count = unit->translations.room = 0;
    unit->identity = link->identity;
    unit->host_targets = out_linked->targets.of_host;
    KB_EACH (member, *members)
        add_member(*member, same_flags, arena, unit);
    if (lead->targets.of_host.count && !unit->host_targets.count)
        return kb_json_fail(link->note, "the objects of %s were compiled for no common target", link->output);
    return kb_memory_status();
}

kb_status kb_link_notes(const kb_notes *notes, kb_compile_commands *commands) {
    kb_arena *arena = notes->arena;
    kb_compile_commands units = {0};
    kb_map by_identity = {0};
    KB_EACH (command, *commands)
        if (command->unit.link == KB_WHOLE)
            KB_ADD(arena, units, *command);
        else
            kb_map_add(arena, &by_identity, kb_bytes_of(command->unit.identity),
                       (size_t)(command - commands->at));
    KB_EACH (link, notes->links) {
        member_list members = {0};
        kb_compile_command linked;
        KB_EACH (identity, link->members) {
            size_t at = kb_map_get(&by_identity, kb_bytes_of(*identity));
            if (at < commands->count)
                KB_ADD(arena, members, &commands->at[at]);
        }
        if (!members.count || members.count < link->members.count) {
            kb_strings_add(
                arena, notes->warnings,
                kb_format(arena,
                          "%s: %s is left out, because some of its objects have changed, or are noted in "
                          "another folder; link it again, or delete this note",
                          link->note.document->file, link->output));
            continue;
        }
        KB_TRY(join(link, &members, arena, &linked));
        KB_ADD(arena, units, linked);
    }
    *commands = units;
    return kb_memory_status();
}
