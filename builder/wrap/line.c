/* Tells what a command does, and takes it apart into compiles and a link. */
#include "wrap/wrap.h"

#include "base/process.h"
#include "base/temp.h"
#include "base/text.h"

#include <stdlib.h>
#include <unistd.h>

/* In the paths of what build systems compile to try a compiler. */
static const char probes[] = "/CMakeScratch/ /CMakeTmp/ /CompilerId /meson-private/ /conftest.";

typedef struct {
    kb_word_group *group;
    const char *language;
} source;

typedef KB_LIST(source) sources;

static kb_status pass_through(kb_wrap *w) {
    kb_strings_add(w->arena, &w->words, NULL);
    KB_CHECK_MEMORY();
    execvp(w->words.at[0], (char *const *)w->words.at);
    return kb_fail_errno("be started", w->words.at[0]);
}

static kb_status add_variable(const kb_wrap *w, const char *name, kb_strings *words) {
    const char *text = name && kb_backend_of_program(w->compiler) < KB_BACKENDS ? getenv(name) : NULL;
    kb_strings more = {0};
    KB_TRY(text ? kb_command_words(text, w->arena, &more) : KBAKE_OK);
    kb_strings_extend(w->arena, words, &more);
    return KBAKE_OK;
}

static kb_status read_line(kb_wrap *w) {
    size_t at = kb_find_compiler(&w->words);
    const char *found = kb_find_program(w->arena, w->words.at[at]);
    kb_strings words = {0};
    w->program = (kb_strings){w->words.at, at + 1, 0};
    w->compiler = found ? kb_absolute_path(w->arena, found) : w->words.at[at];
    w->backend = kb_reader_of_program(w->compiler);
    w->ops = kb_backends[w->backend].wrap;
    if (!(w->dir = kb_real_path(w->arena, ".")))
        return kb_fail_errno("be read", ".");
    KB_TRY(add_variable(w, w->ops->variable_before, &words));
    kb_strings_extend(w->arena, &words, &(kb_strings){w->words.at + at + 1, w->words.count - at - 1, 0});
    KB_TRY(add_variable(w, w->ops->variable_after, &words));
    kb_read_arguments(&words, w->backend, w->dir, &(kb_response_files){0}, w->arena, &w->groups);
    KB_EACH (group, w->groups) {
        w->output = kb_is_option(group, "-o --output-file") ? group->meaning.value : w->output;
        if (group->meaning.role == KB_ARG_INPUT && !kb_is_file(group->meaning.value))
            group->meaning.role = KB_ARG_KEPT; /* perhaps the value of an option that kbake does not know */
    }
    return kb_memory_status();
}

static const char *extension_of(const char *path) {
    const char *dot = strrchr(kb_basename(path), '.');
    return dot ? dot : "";
}

/* GCC's -x holds for the files after it. A compiler with a language of its own takes it for all. */
static const char *language_of(const kb_wrap *w, const kb_word_group *input) {
    const char *language = NULL;
    KB_EACH (group, w->groups)
        if (group->meaning.role == KB_ARG_LANGUAGE &&
            (group < input || kb_backends[w->backend].commands->to_host))
            language = kb_same(group->meaning.value, "none") ? NULL : group->meaning.value;
    return language;
}

static kb_status find_sources(kb_wrap *w, sources *found, size_t *out_others) {
    KB_EACH (group, w->groups) {
        if (group->meaning.role != KB_ARG_INPUT)
            continue;
        const char *path = group->meaning.value, *extension = extension_of(path),
                   *language = language_of(w, group);
        bool claimed = false,
             is_built = kb_has_word("o obj a", extension + !!*extension) || strstr(kb_basename(path), ".so");
        if (language ? !is_built
                     : kb_starts_with_any(extension, ".c .C") ||
                           kb_same(extension, kb_backends[w->backend].commands->extension))
            KB_TRY(
                kb_backends[w->backend].commands->claims(kb_basename(w->compiler), path, language, &claimed));
        if (claimed)
            KB_ADD(w->arena, *found, (source){group, language});
        *out_others += !claimed;
    }
    return kb_memory_status();
}

static bool is_no_part_of_a_program(const kb_wrap *w) {
    bool is_compiler = kb_backend_of_program(w->compiler) < KB_BACKENDS ||
                       (w->output && !kb_starts_with(kb_basename(w->compiler), "ld"));
    KB_EACH (group, w->groups)
        if (group->meaning.role == KB_ARG_INPUT &&
            kb_contains_any(kb_path_join(w->arena, w->dir, group->meaning.value), probes))
            return true;
    return !is_compiler || kb_wrap_has(w, "- -E -S -M -MM -fsyntax-only -### --version --help") ||
           kb_wrap_has(w, w->ops->not_for_host) || (w->output && kb_starts_with(w->output, "/dev/null"));
}

static const char *object_of(const kb_wrap *w, const char *path) {
    const char *name = kb_basename(path);
    const char *object =
        kb_format(w->arena, "%.*s.o", (int)(strlen(name) - strlen(extension_of(name))), name);
    KB_EACH (group, w->groups)
        object = kb_is_option(group, w->ops->output_dir)
                     ? kb_path_join(w->arena, group->meaning.value, object)
                     : object;
    return w->output ? w->output : object;
}

/* What is left of the command has objects, or nothing, in place of the sources. */
static kb_status compile_sources(kb_wrap *w, const sources *all, bool links) {
    kb_strings objects = {0};
    KB_EACH (each, *all) {
        const char *path = each->group->meaning.value,
                   *object = links ? kb_wrap_temp(w, ".o") : object_of(w, path);
        /* With the source in it, since builds may rename their objects. */
        const char *output = !links      ? object
                             : w->output ? w->output
                                         : "a.out",
                   *label = kb_format(w->arena, "%s/%s/%s", output, kb_wrap_name(w, path), kb_basename(path));
        KB_TRY(kb_wrap_compile(w, each->group, each->language, object, label));
        kb_strings_add(w->arena, &objects, object);
    }
    KB_CHECK_MEMORY();
    for (size_t i = 0; i < all->count; i++) {
        const source *each = &all->at[i];
        *each->group = (kb_word_group){{objects.at + i, links, 0}, {KB_ARG_INPUT, "", objects.at[i], false}};
        KB_EACH (group, w->groups)
            if (group->meaning.role == KB_ARG_LANGUAGE && each->language &&
                kb_same(group->meaning.value, each->language))
                group->words =
                    kb_split(w->arena, kb_backends[w->backend].commands->to_host ? "" : "-x none", " ");
    }
    return KBAKE_OK;
}

static kb_status run(kb_wrap *w, const sources *all, size_t others, bool compiles) {
    KB_TRY(kb_make_dirs(w->notes_dir, 0777));
    const char *notes_dir = kb_real_path(w->arena, w->notes_dir);
    KB_TRY(notes_dir ? KBAKE_OK : kb_fail_errno("be read", w->notes_dir));
    w->notes_dir = notes_dir;
    const char *variables[] = {w->ops->variable_before, w->ops->variable_after};
    for (size_t i = 0; i < KB_COUNT(variables); i++) /* their words are among the groups */
        if (variables[i] && kb_backend_of_program(w->compiler) < KB_BACKENDS)
            unsetenv(variables[i]);
    KB_TRY(compile_sources(w, all, !compiles));
    if (!compiles && !kb_wrap_has(w, "-r") && !kb_wrap_has(w, w->ops->archiving))
        return kb_wrap_link(w, kb_wrap_has(w, w->ops->device_link));
    kb_strings rest = kb_wrap_words(w, NULL);
    return others || !compiles ? kb_wrap_run(w, &rest) : KBAKE_OK;
}

kb_status kb_wrap_line(kb_wrap *w) {
    sources all = {0};
    size_t others = 0;
    kb_temp temp;
    KB_TRY(read_line(w));
    if (is_no_part_of_a_program(w))
        return pass_through(w);
    KB_TRY(find_sources(w, &all, &others));
    bool compiles = kb_wrap_has(w, "-c") || kb_wrap_has(w, w->ops->compiling);
    /* The compiler has its own words for one output from several files. */
    if (compiles ? !all.count || (w->output && all.count > 1) : !all.count && !others)
        return pass_through(w);
    KB_TRY(kb_temp_dir(&temp));
    w->temp_dir = temp.path;
    kb_status status = kb_checked(run(w, &all, compiles && w->output ? 0 : others, compiles));
    kb_temp_discard(&temp);
    w->temp_dir = NULL;
    return status;
}
