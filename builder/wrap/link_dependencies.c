/* A linker's dependency file would name the wrapper's temporary objects. Once those are gone, the build
 * system would link again each time. */
#include "wrap/wrap.h"

#include "base/text.h"

#include <string.h>

/* Its option may be spread over -Wl, and -Xlinker in any way. */
static const char *find_file(const kb_wrap *w) {
    kb_strings words = kb_wrap_words(w, NULL),
               pieces = kb_split(w->arena, kb_join(w->arena, &words, ","), ",");
    const char *path = NULL;
    bool is_next = false;
    KB_EACH (piece, pieces) {
        if (kb_starts_with_any(*piece, "--dependency-file -dependency-file")) {
            const char *sign = strchr(*piece, '=');
            path = sign ? sign + 1 : NULL;
            is_next = !sign;
        } else if (is_next && !kb_starts_with_any(*piece, "-Wl -Xlinker")) {
            path = *piece;
            is_next = false;
        }
    }
    return path;
}

/* Some linkers escape a path and some do not, so it is found by the folder's own name. */
kb_status kb_wrap_mend_link_dependencies(const kb_wrap *w) {
    const char *path = find_file(w), *folder = kb_basename(w->temp_dir);
    kb_bytes file;
    kb_buf kept = {0};
    if (!path || !kb_is_file(path))
        return KBAKE_OK;
    KB_TRY(kb_read_file(path, KB_MAX_BLOB, w->arena, &file));
    const char *rest = (const char *)file.data;
    for (const char *found; (found = strstr(rest, folder));) {
        const char *start = found;
        while (start > rest && !(*start == '/' && strchr(" \n", start[-1])))
            start--;
        kb_buf_add(&kept, rest, (size_t)(start - rest));
        rest = found + strcspn(found, " \n");
    }
    kb_buf_puts(&kept, rest);
    return kb_write_file(path, kb_buf_take(&kept, w->arena), 0666);
}
