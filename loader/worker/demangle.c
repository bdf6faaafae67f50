#include "worker/elf.h"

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

/* A template has one, which may be as long as "std::enable_if<(2)>(1), void>::type". */
static const char *past_return_type(const char *text) {
    size_t round = 0, angles = 0;
    for (const char *at = text; *at; at++) {
        if (*at == ' ' && !round && !angles)
            return at + 1;
        round += (size_t)(*at == '(' || *at == '{') - (size_t)((*at == ')' || *at == '}') && round);
        angles += round ? 0 : (size_t)(*at == '<') - (size_t)(*at == '>' && angles);
    }
    return text;
}

const char *kb_signature(kb_arena *arena, const char *symbol) {
    const char *text = demangled(arena, symbol);
    kb_buf name = {0};
    for (text = past_return_type(text); *text;) {
        bool unnamed = kb_starts_with(text, "(anonymous namespace)::") || kb_starts_with(text, "_INTERNAL_");
        if (unnamed && strstr(text, "::"))
            text = strstr(text, "::") + 2;
        else
            kb_buf_add(&name, text++, 1);
    }
    return kb_buf_take_text(&name, arena);
}

const char *kb_without_parameters(kb_arena *arena, const char *signature) {
    size_t length = strlen(signature);
    for (size_t depth = 0; length && (depth || signature[length - 1] == ')');) {
        length--;
        depth += (size_t)(signature[length] == ')') - (size_t)(signature[length] == '(');
        if (!depth)
            break;
    }
    return kb_strndup(arena, signature, length);
}
