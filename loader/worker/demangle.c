#include "worker/inspect.h"

#include <dlfcn.h>
#include <stdlib.h>

static const char *demangled(kb_arena *arena, const char *symbol) {
    static char *(*demangle)(const char *, char *, size_t *, int *);
    if (!kb_starts_with(symbol, "_Z"))
        return symbol;
    if (!demangle) {
        void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
        void *address = library ? dlsym(library, "__cxa_demangle") : NULL;
        memcpy(&demangle, &address, sizeof address);
    }
    char *text = demangle ? demangle(symbol, NULL, NULL, NULL) : NULL;
    const char *copy = text ? kb_strdup(arena, text) : symbol;
    free(text);
    return copy;
}

/* Separate compilation makes static symbols unique: nvcc with a counted prefix, clang with a suffix. */
static const char *without_uniqueness(kb_arena *arena, const char *symbol) {
    static const char prefix[] = "__nv_static_";
    if (kb_starts_with(symbol, prefix)) {
        char *end;
        size_t length = strtoul(symbol + strlen(prefix), &end, 10);
        if (length < strlen(end) && length + 2 < strlen(end))
            symbol = end + length + 2;
    }
    size_t length = strcspn(symbol, ".");
    static const char *const suffixes[] = {"__static__", "__intern__"};
    for (size_t i = 0; i < KB_COUNT(suffixes); i++) {
        const char *suffix = strstr(symbol, suffixes[i]);
        length = suffix && (size_t)(suffix - symbol) < length ? (size_t)(suffix - symbol) : length;
    }
    return kb_strndup(arena, symbol, length);
}

const char *kb_readable_name(kb_arena *arena, const char *symbol) {
    const char *text = demangled(arena, without_uniqueness(arena, symbol));
    size_t length = strlen(text);
    for (size_t depth = 0; length && (depth || text[length - 1] == ')');) { /* the parameters */
        length--;
        depth += (size_t)(text[length] == ')') - (size_t)(text[length] == '(');
        if (!depth)
            break;
    }
    kb_buf name = {0};
    for (size_t at = kb_starts_with(text, "void ") ? strlen("void ") : 0; at < length;) {
        const char *rest = text + at;
        bool unnamed = kb_starts_with(rest, "(anonymous namespace)::") || kb_starts_with(rest, "_INTERNAL_");
        if (unnamed && strstr(rest, "::"))
            at += (size_t)(strstr(rest, "::") - rest) + 2;
        else
            kb_buf_add(&name, text + at++, 1);
    }
    return kb_buf_take_text(&name, arena);
}
