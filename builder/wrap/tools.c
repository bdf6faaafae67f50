/* What compiles and links have in common: command lines, the tools that they run, and notes. */
#include "wrap/wrap.h"

#include "base/process.h"
#include "base/temp.h"
#include "base/text.h"
#include "util/output.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NAME_BYTES = 8, FILES_AT_ONCE = 256, KILLED = 128 };

bool kb_is_option(const kb_word_group *group, const char *list) {
    const char *name = group->meaning.name;
    size_t length = strcspn(name, "=");
    for (; length && list && *list; list += strcspn(list, " "), list += *list == ' ')
        if (strcspn(list, " ") == length && strncmp(list, name, length) == 0)
            return true;
    return false;
}

bool kb_wrap_has(const kb_wrap *w, const char *list) {
    KB_EACH (group, w->groups)
        if (kb_is_option(group, list))
            return true;
    return false;
}

void kb_wrap_add_groups(const kb_wrap *w, kb_strings *words, kb_group_test left_out) {
    KB_EACH (group, w->groups)
        if (!left_out || !left_out(w, group))
            kb_strings_extend(w->arena, words, &group->words);
}

kb_strings kb_wrap_words(const kb_wrap *w, kb_group_test left_out) {
    kb_strings words = {0};
    kb_strings_extend(w->arena, &words, &w->program);
    kb_wrap_add_groups(w, &words, left_out);
    return words;
}

void kb_wrap_add(const kb_wrap *w, kb_strings *words, ...) {
    va_list more;
    va_start(more, words);
    for (const char *word; (word = va_arg(more, const char *));)
        kb_strings_add(w->arena, words, word);
    va_end(more);
}

kb_status kb_wrap_run(kb_wrap *w, const kb_strings *words) {
    pid_t pid = 0;
    int status = 0;
    KB_TRY(kb_process_start(&(kb_process){.words = *words, .same_group = true}, NULL, 0, w->arena, &pid));
    while (waitpid(pid, &status, 0) < 0)
        if (errno != EINTR)
            return kb_fail_errno("be waited for", words->at[0]);
    w->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : KILLED + WTERMSIG(status);
    return w->exit_status ? kb_fail(KBAKE_ERROR_COMPILE, "%s failed", words->at[0]) : KBAKE_OK;
}

const char *kb_wrap_temp(kb_wrap *w, const char *extension) {
    return kb_format(w->arena, "%s/%zu%s", w->temp_dir, w->temp_files++, extension);
}

const char *kb_wrap_name(const kb_wrap *w, const char *label) {
    kb_layout layout = {w->arena, .base = w->notes_dir};
    kb_digest digest =
        kb_sha256(kb_bytes_of(kb_layout_relative(&layout, kb_layout_file(&layout, w->dir, label))));
    return kb_digest_text(w->arena, digest, NAME_BYTES);
}

kb_status kb_wrap_note(kb_wrap *w, const char *label, json_t *note) {
    const char *name = kb_basename(label);
    const char *path = kb_format(w->arena, "%s/%.100s-%s" KB_NOTE_EXTENSION, w->notes_dir,
                                 name + strspn(name, "."), kb_wrap_name(w, label));
    if (!note)
        return unlink(path) == 0 || errno == ENOENT ? KBAKE_OK : kb_fail_errno("be removed", path);
    char *text = json_dumps(note, JSON_INDENT(1));
    json_decref(note);
    kb_status status = text ? kb_replace_file(path, kb_bytes_of(text), 0666) : kb_fail_memory();
    free(text);
    return status;
}

/* A line is a symbol's name and its kind, or a file's name and a colon. */
static void add_symbols(const char *listing, kb_arena *arena, kb_symbols *symbols) {
    for (const char *line = listing, *end; (end = strchr(line, '\n')); line = end + 1) {
        size_t length = strcspn(line, " \n");
        if (line[length] == ' ' && end[-1] != ':')
            kb_strings_add(arena, strchr("Uvw", line[length + 1]) ? &symbols->undefined : &symbols->defined,
                           kb_strndup(arena, line, length));
    }
}

kb_status kb_wrap_symbols(kb_wrap *w, const kb_strings *files, kb_symbols *out_symbols) {
    *out_symbols = (kb_symbols){0};
    for (size_t next = 0; next < files->count;) {
        kb_process process = {.same_group = true, .kept_bytes = KB_MAX_BLOB};
        kb_process_result result;
        kb_wrap_add(w, &process.words, "nm", "-gPp", "--", NULL);
        for (size_t i = 0; i < FILES_AT_ONCE && next < files->count; i++)
            kb_strings_add(w->arena, &process.words, files->at[next++]);
        KB_TRY(kb_process_run(&process, w->arena, &result));
        if (result.exit_status || result.signal)
            return kb_fail(KBAKE_ERROR_IO, "nm failed: %s", result.errors);
        add_symbols(result.output, w->arena, out_symbols);
    }
    kb_strings_sort(&out_symbols->defined);
    kb_strings_sort(&out_symbols->undefined);
    return kb_memory_status();
}
