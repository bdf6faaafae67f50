/* One GPU source: its host code, its identity and its note. */
#include "wrap/wrap.h"

#include "base/process.h"
#include "base/temp.h"
#include "base/text.h"
#include "util/output.h"

#include <stdlib.h>
#include <unistd.h>

enum { NAME_BYTES = 8 };

typedef struct {
    kb_wrap *w;
    const char *object, *label;
    kb_strings input; /* the source, after its language */
    kb_strings noted; /* the command that compiles it alone */
    kb_compile_command command;
    const char *name, *identity;
    bool linked, keeps_code;
    json_t *reads;
} compile;

static bool is_not_for_one_source(const kb_wrap *w, const kb_word_group *group) {
    return group->meaning.role == KB_ARG_INPUT || group->meaning.role == KB_ARG_LANGUAGE ||
           kb_is_option(group, "-o --output-file") || kb_is_option(group, w->ops->output_dir) ||
           kb_is_option(group, w->ops->device_link) || kb_is_option(group, w->ops->archiving) ||
           kb_is_option(group, w->ops->running);
}

static bool is_not_for_host(const kb_wrap *w, const kb_word_group *group) {
    kb_argument_role role = group->meaning.role;
    return is_not_for_one_source(w, group) || role == KB_ARG_ARCH || role == KB_ARG_CODE ||
           role == KB_ARG_GENCODE || role == KB_ARG_LTO || role == KB_ARG_RDC;
}

static bool is_about_dependencies(const kb_word_group *group) {
    return kb_starts_with_any(group->meaning.name,
                              "-M -Wp,-M --generate-dep --generate-nonsystem --dependency-");
}

static bool is_not_for_listing(const kb_wrap *w, const kb_word_group *group) {
    return is_not_for_host(w, group) || is_about_dependencies(group) || kb_is_option(group, "-c") ||
           kb_is_option(group, w->ops->compiling);
}

static kb_status read_command(compile *c) {
    c->command = (kb_compile_command){.dir = c->w->dir, .source = c->input.at[c->input.count - 1]};
    return kb_read_noted(&c->noted, c->w->notes_dir, c->w->arena, &c->command);
}

static bool is_not_for_spelt_targets(const kb_wrap *w, const kb_word_group *group) {
    return is_not_for_one_source(w, group) || group->meaning.role == KB_ARG_ARCH;
}

static kb_strings note_words(const compile *c, kb_group_test left_out) {
    const kb_wrap *w = c->w;
    kb_strings words = {0};
    kb_strings_add(w->arena, &words, w->compiler);
    kb_wrap_add_groups(w, &words, left_out);
    kb_strings_extend(w->arena, &words, &c->input);
    return words;
}

/* The note names the targets that the compiler would have chosen here. */
static kb_status settle_command(compile *c) {
    kb_wrap *w = c->w;
    c->noted = note_words(c, is_not_for_one_source);
    KB_TRY(read_command(c));
    if (c->command.targets.archs.count && !c->command.targets.open_arch)
        return KBAKE_OK;
    kb_process process = {
        .words = note_words(c, is_not_for_one_source), .same_group = true, .one_stream = true};
    kb_process_result result;
    kb_wrap_add(w, &process.words, w->ops->showing, "-c", NULL);
    KB_TRY(kb_process_run(&process, w->arena, &result));
    kb_strings targets = w->ops->spell_targets(result.output, w->arena);
    if (!targets.count)
        return kb_fail(KBAKE_ERROR_COMPILE, "%s does not say what it compiles for:\n%s", w->compiler,
                       result.output);
    c->noted = note_words(c, is_not_for_spelt_targets);
    kb_strings_extend(w->arena, &c->noted, &targets);
    return read_command(c);
}

static bool is_searched_anyway(const kb_wrap *w, const char *dir) {
    bool named = kb_starts_with(dir, "/usr/include") || kb_same(dir, "/usr/local/include");
    KB_EACH (group, w->groups) {
        const char *real =
            group->meaning.role == KB_ARG_INCLUDE_DIR ? kb_real_path(w->arena, group->meaning.value) : NULL;
        named |= real && kb_same(real, dir);
    }
    return named;
}

/* Options for those of a variable's folders that the compiler read from. */
static void add_variable_dirs(const kb_wrap *w, const char *variable, const kb_strings *reads,
                              kb_strings *words) {
    const char *value = getenv(variable);
    for (const char *at = value && *value ? value : NULL; at;
         at = strchr(at, ':') ? strchr(at, ':') + 1 : NULL) {
        const char *given = kb_path_join(w->arena, w->dir, kb_strndup(w->arena, at, strcspn(at, ":"))),
                   *dir = kb_real_path(w->arena, given), *start = kb_format(w->arena, "%s/", dir ? dir : "");
        bool used = false;
        for (size_t i = 0; dir && !used && i < reads->count; i++) {
            const char *folder = kb_real_path(w->arena, kb_dirname(w->arena, reads->at[i]));
            used = folder && (kb_same(folder, dir) || kb_starts_with(folder, start));
        }
        if (used && !is_searched_anyway(w, dir))
            kb_wrap_add(w, words, "-isystem", dir, NULL);
    }
}

/* kbake's compiles see no variables. The first is searched before the command's system folders, and the
 * second after. */
static kb_status note_variables(compile *c, const kb_strings *reads) {
    kb_strings words = {0};
    kb_strings_add(c->w->arena, &words, c->w->compiler);
    add_variable_dirs(c->w, "CPATH", reads, &words);
    kb_strings_extend(c->w->arena, &words, &(kb_strings){c->noted.at + 1, c->noted.count - 1, 0});
    add_variable_dirs(c->w, "CPLUS_INCLUDE_PATH", reads, &words);
    if (words.count == c->noted.count)
        return kb_memory_status();
    c->noted = words;
    return read_command(c);
}

static kb_status write_anchor(compile *c, const char *path) {
    const char *anchor = kb_format(c->w->arena, "void " KB_ANCHOR_NAME "()", c->name);
    return kb_write_file(path,
                         kb_bytes_of(kb_format(c->w->arena,
                                               "# 1 \"kbake-anchor\"\nextern \"C\" void " KB_UNFINISHED
                                               "();\n%s;\n%s { " KB_UNFINISHED "(); }\n",
                                               anchor, anchor)),
                         0600);
}

/* The files of the first rule, as Make reads them. */
static kb_strings prerequisites(const char *rule, kb_arena *arena) {
    kb_strings paths = {0};
    kb_buf path = {0};
    const char *at = strstr(rule, ": ");
    for (at = at ? at + 1 : ""; *at && *at != '\n'; at++) {
        bool continued = kb_starts_with(at, "\\\n");
        bool escaped = (*at == '\\' && at[1] && strchr(" #", at[1])) || kb_starts_with(at, "$$");
        at += continued || escaped;
        if (escaped || !strchr(" \t\n", *at))
            kb_buf_add(&path, at, 1);
        else if (path.size)
            kb_strings_add(arena, &paths, kb_buf_take_text(&path, arena));
    }
    if (path.size)
        kb_strings_add(arena, &paths, kb_buf_take_text(&path, arena));
    return paths;
}

/* The command's own dependency file will do if it has system headers too. */
static const char *own_dependencies(const kb_wrap *w, bool *out_any) {
    const char *path = NULL;
    *out_any = false;
    KB_EACH (group, w->groups) {
        *out_any |= is_about_dependencies(group);
        path = kb_is_option(group, "-MF --dependency-output") ? group->meaning.value : path;
    }
    return kb_wrap_has(w, "-MD --generate-dependencies-with-compile") && !kb_wrap_has(w, "-MMD") ? path
                                                                                                 : NULL;
}

static kb_status compile_for_host(compile *c, kb_strings *out_reads) {
    kb_wrap *w = c->w;
    kb_host_compile host = {&c->command.unit, &c->command.targets.of_host,
                            kb_format(w->arena, KB_MAIN_NAME, c->name), kb_wrap_temp(w, ".h"), c->keeps_code};
    kb_strings words = kb_wrap_words(w, c->keeps_code ? is_not_for_one_source : is_not_for_host),
               options = w->ops->host_options(&host, w->arena);
    bool has_own;
    const char *own = own_dependencies(w, &has_own), *list = own ? own : kb_wrap_temp(w, ".d");
    kb_bytes rule;
    KB_TRY(write_anchor(c, host.anchor));
    kb_strings_extend(w->arena, &words, &options);
    if (!has_own)
        kb_wrap_add(w, &words, "-MD", "-MF", list, NULL);
    kb_wrap_add(w, &words, "-c", "-o", c->object, NULL);
    kb_strings_extend(w->arena, &words, &c->input);
    KB_TRY(kb_wrap_run(w, &words));
    if (has_own && !own) {
        host.keeps_code = false;
        words = kb_wrap_words(w, is_not_for_listing), options = w->ops->host_options(&host, w->arena);
        kb_strings_extend(w->arena, &words, &options);
        kb_wrap_add(w, &words, "-w", "-M", "-MF", list, NULL);
        kb_strings_extend(w->arena, &words, &c->input);
        KB_TRY(kb_wrap_run(w, &words));
    }
    KB_TRY(kb_read_file(list, KB_MAX_TEXT, w->arena, &rule));
    *out_reads = prerequisites((const char *)rule.data, w->arena);
    kb_strings_add_new(w->arena, out_reads, c->command.source);
    return kb_memory_status();
}

/* Of the recipe, the project's files that any target may include, and all that the compiler read. */
static kb_status identify(compile *c, const kb_tree *tree, const kb_strings *reads) {
    kb_arena *arena = c->w->arena;
    kb_codec codec = {0};
    kb_digest digest = kb_unit_digest(&c->command.unit, &tree->identity);
    kb_status status = KBAKE_OK;
    kb_put_digest(&codec, &digest);
    kb_codec_strings(&codec, &c->command.targets.archs);
    for (size_t i = 0; !status && i < reads->count; i++) {
        const char *path = kb_path_join(arena, c->w->dir, reads->at[i]),
                   *content = kb_content_digest(path, arena);
        kb_put_string(&codec, content);
        if (!*content)
            status = kb_fail(KBAKE_ERROR_IO, "the compiler read a file that kbake cannot: %s", kb_error());
        else if (json_object_set_new(c->reads, path, json_string(content)))
            status = kb_fail(KBAKE_ERROR_FORMAT, "%s: the name is not UTF-8", path);
    }
    c->identity = kb_format(arena, "%s_%s", kb_backend_name(c->w->backend),
                            kb_digest_text(arena, kb_digest_of(&codec), KB_SHA256_SIZE));
    return status;
}

static kb_status write_note(const compile *c, const kb_tree *tree, bool registers) {
    kb_strings files = {0};
    KB_EACH (file, tree->files)
        kb_strings_add(c->w->arena, &files, file->path);
    json_t *arguments = json_array();
    bool sound = true;
    KB_EACH (word, c->noted)
        sound &= json_array_append_new(arguments, json_string(*word)) == 0;
    json_t *note =
        json_pack("{s:s, s:s, s:o, s:s, s:s, s:b, s:o, s:O}", "directory", c->w->dir, "file",
                  c->command.source, "arguments", arguments, "identity", c->identity, "name", c->name,
                  "registers", registers, "files", kb_json_strings(&files), "reads", c->reads);
    if (note && sound)
        return kb_wrap_note(c->w, c->label, note);
    json_decref(note);
    return kb_fail(KBAKE_ERROR_FORMAT, "the command is not UTF-8");
}

static kb_status run(compile *c) {
    kb_wrap *w = c->w;
    kb_tree tree;
    kb_strings reads;
    bool registers = false;
    KB_TRY(settle_command(c));
    kb_digest recipe = kb_unit_digest(&c->command.unit, &(kb_digest){0});
    c->name = kb_digest_text(w->arena, recipe, NAME_BYTES);
    c->linked = c->command.unit.link != KB_WHOLE;
    c->keeps_code = w->keeps_code && !c->linked;
    KB_TRY(compile_for_host(c, &reads));
    KB_TRY(note_variables(c, &reads));
    KB_TRY(kb_tree_gather(&c->command.unit, w->notes_dir, &(kb_strings){0}, w->arena, &tree));
    KB_TRY(identify(c, &tree, &reads));
    KB_TRY(kb_wrap_add_stub(&(kb_object){w, c->object, c->label, c->command.source, c->name, c->identity,
                                         c->linked, c->keeps_code},
                            &registers));
    return registers || c->linked ? write_note(c, &tree, registers) : kb_wrap_note(w, c->label, NULL);
}

kb_status kb_wrap_compile(kb_wrap *w, const kb_word_group *input, const char *language, const char *object,
                          const char *label) {
    compile c = {.w = w, .object = object, .label = label, .reads = json_object()};
    if (language)
        kb_wrap_add(w, &c.input, "-x", language, NULL);
    kb_strings_add(w->arena, &c.input, input->meaning.value);
    kb_status status = kb_checked(run(&c));
    json_decref(c.reads);
    if (status && kb_is_file(object))
        (void)unlink(object);
    return status ? kb_fail(status, "%s: %s", input->meaning.value, kb_error()) : KBAKE_OK;
}
