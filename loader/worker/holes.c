/* Text with holes for a variant's bounds, so that it can be preprocessed once for many. A hole is "@kbake3@".
 * The preprocessor carries it along as it would the number, and refuses it wherever it would read the
 * number's value: in #if, in a pasted token, in a file's name. */
#include "worker/worker.h"

#include "base/text.h"

#include <stdlib.h>

#define HOLE "@kbake"

static bool defines_bound(const char *line) {
    return kb_starts_with(line, "#define KBAKE_BOUNDS_") ||
           kb_starts_with(line, "#define KBAKE_MAX_THREADS_") ||
           kb_starts_with(line, "#define KBAKE_MIN_BLOCKS_");
}

static const char *next_hole(const char *at, const char *end) {
    return memmem(at, (size_t)(end - at), HOLE, strlen(HOLE));
}

static bool has_hole(kb_bytes text) {
    return next_hole((const char *)text.data, (const char *)text.data + text.size) != NULL;
}

bool kb_punch_holes(const kb_task *task, kb_arena *arena, kb_bytes *out_text, kb_strings *out_numbers) {
    const char *text = (const char *)task->main_text.data;
    kb_buf result = {0};
    bool inside = false, clash = has_hole(task->main_text);
    KB_EACH (file, task->files)
        clash |= has_hole(file->text);
    for (size_t at = 0; at < task->main_text.size;) {
        if (!at || text[at - 1] == '\n')
            inside = defines_bound(text + at);
        size_t digits = inside && !kb_is_word(text[at - (at > 0)]) ? strspn(text + at, "0123456789") : 0;
        if (digits) {
            kb_buf_printf(&result, HOLE "%zu@", out_numbers->count);
            kb_strings_add(arena, out_numbers, kb_strndup(arena, text + at, digits));
        } else {
            kb_buf_add(&result, text + at, 1);
        }
        at += digits ? digits : 1;
    }
    *out_text = kb_buf_take(&result, arena);
    return !clash;
}

/* The preprocessor would have put a space between a number and such a neighbour. */
static bool would_join(char neighbour) {
    return kb_is_word(neighbour) || neighbour == '.' || neighbour == '@' || neighbour == '\'';
}

bool kb_fill_holes(kb_bytes text, const kb_strings *numbers, kb_buf *result) {
    const char *at = (const char *)text.data, *end = at + text.size;
    for (const char *hole; (hole = next_hole(at, end));) {
        char *close;
        size_t index = strtoul(hole + strlen(HOLE), &close, 10);
        if (*close != '@' || index >= numbers->count || hole == at || would_join(hole[-1]) ||
            would_join(close[1]))
            return false;
        kb_buf_add(result, at, (size_t)(hole - at));
        kb_buf_puts(result, numbers->at[index]);
        at = close + 1;
    }
    kb_buf_add(result, at, (size_t)(end - at));
    return true;
}
