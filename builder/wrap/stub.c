/* Writes and compiles the C that stands between a program and the vendor's runtime. */
#include "wrap/wrap.h"

#include "base/system.h"
#include "base/text.h"
#include "util/output.h"
#include "wrapped/stub.h"

KB_EMBED(kb_stub_header, KB_STUB_FILE);
KB_EMBED(kb_stub_prelude, KB_PRELUDE_FILE);

static const char *without_stream_suffix(const kb_wrap_ops *ops, const char *symbol, kb_arena *arena) {
    const char *suffix = strrchr(symbol, '_');
    return suffix && kb_has_word(ops->stream_suffixes, suffix)
               ? kb_strndup(arena, symbol, (size_t)(suffix - symbol))
               : symbol;
}

const kb_hook *kb_find_hook(const kb_wrap_ops *ops, const char *symbol, kb_arena *arena) {
    const char *name = without_stream_suffix(ops, symbol, arena);
    for (const kb_hook *hook = ops->hooks; hook->names && kb_is_identifier(name); hook++)
        if (hook->kind == KB_HOOK_OPEN_LINKED ? kb_starts_with(symbol, hook->names)
                                              : kb_has_word(hook->names, name))
            return hook;
    return NULL;
}

const char *kb_hook_name(const kb_hook *hook, const char *symbol, kb_arena *arena) {
    return kb_format(arena, "%s%s", hook->kind < KB_HOOK_USE ? KB_OWN_PREFIX : KB_HOOK_PREFIX, symbol);
}

/* That of this installation or build, for a program that runs where it was built. */
static const char *library_path(kb_arena *arena) {
    static const char *const dirs[] = {KB_LIBRARY_DIR, "../lib"};
    const char *program = kb_real_path(arena, "/proc/self/exe");
    for (size_t i = 0; program && i < KB_COUNT(dirs); i++) {
        const char *path = kb_format(arena, "%s/%s/" KB_STUB_LIBRARY, kb_dirname(arena, program), dirs[i]);
        if (kb_is_file(path))
            return kb_path_normal(arena, path);
    }
    return KB_STUB_LIBRARY;
}

kb_stub kb_stub_start(kb_wrap *w) {
    kb_stub stub = {.w = w};
    kb_buf_puts(&stub.text, "#define KB_LIBRARY_PATH ");
    kb_buf_c_string(&stub.text, library_path(w->arena));
    kb_buf_printf(&stub.text, "\n%s%s", kb_stub_header, kb_stub_prelude);
    return stub;
}

void kb_stub_add_unit(kb_stub *stub, kb_backend_id backend, const char *name, const char *identity,
                      const char *source, bool keeps_code) {
    const char *texts[] = {identity, source, kb_backend_name(backend), stub->w->archive, stub->w->keys};
    const char *calls[KB_HOOK_KINDS] = {[KB_HOOK_OPEN] = "0", [KB_HOOK_END] = "0", [KB_HOOK_CLOSE] = "0"};
    for (const kb_hook *hook = kb_backends[backend].wrap->hooks; hook->names; hook++) {
        calls[hook->kind] = hook->names;
        if (hook->kind == KB_HOOK_OPEN || hook->kind == KB_HOOK_END || hook->kind == KB_HOOK_CLOSE)
            kb_buf_printf(&stub->text,
                          hook->kind == KB_HOOK_OPEN ? "void **%s(const void *);\n" : "void %s(void **);\n",
                          hook->names);
    }
    kb_buf_printf(&stub->text, "static kb_stub_unit %s = {", name);
    for (size_t i = 0; i < KB_COUNT(texts); i++) {
        kb_buf_c_string(&stub->text, texts[i]);
        kb_buf_puts(&stub->text, ", ");
    }
    kb_buf_printf(&stub->text, "%d, %s, %s, %s};\n", keeps_code, calls[KB_HOOK_OPEN], calls[KB_HOOK_END],
                  calls[KB_HOOK_CLOSE]);
}

/* In a link, a hook replaces those of the objects. */
void kb_stub_add_hook(kb_stub *stub, const kb_wrap_ops *ops, const char *symbol, bool in_link) {
    static const char *const macros[KB_HOOK_KINDS] = {"OPEN",  "OPEN_LINKED", "NOTE",    "END",    "CLOSE",
                                                      "START", "USE",         "USE_ALL", "LAUNCH", "ALIAS"};
    kb_arena *arena = stub->w->arena;
    const kb_hook *hook = kb_find_hook(ops, symbol, arena);
    const char *name = kb_hook_name(hook, symbol, arena),
               *real = in_link ? kb_format(arena, "__real_%s", symbol) : symbol;
    const char *more = "";
    kb_strings parameters = {0}, arguments = {0}, replayed = {0};
    for (size_t i = 0; hook->parameters[i]; i++) {
        char letter = hook->parameters[i];
        kb_strings_add(arena, &parameters,
                       kb_format(arena, "%s a%zu", letter == 'd' ? "dimensions" : "word", i));
        kb_strings_add(arena, &arguments, kb_format(arena, "a%zu", i));
        kb_strings_add(arena, &replayed,
                       !i              ? "(word)handle"
                       : letter == 'n' ? "(word)name"
                                       : kb_format(arena, "a[%zu]", i));
    }
    if (hook->kind == KB_HOOK_NOTE)
        more = kb_format(arena, "(%s), ", kb_join(arena, &replayed, ", "));
    if (hook->kind >= KB_HOOK_USE && *hook->values) /* the first parameter that they name */
        more = kb_format(arena, "%.2s, ", strchr(hook->values, 'a'));
    if (hook->kind == KB_HOOK_LAUNCH)
        more = kb_format(arena, "%s%s, ", more,
                         without_stream_suffix(ops, symbol, arena) == symbol ? "0" : "THREADS_OWN_STREAM");
    if (hook->kind >= KB_HOOK_USE && !in_link)
        kb_buf_printf(&stub->text, "#pragma weak %s\n", name);
    kb_buf_printf(&stub->text, "%s(%s, %s, (%s), (%s), %s%s)\n", macros[hook->kind], name, real,
                  kb_join(arena, &parameters, ", "), kb_join(arena, &arguments, ", "), more, hook->values);
    if (in_link)
        kb_buf_printf(&stub->text, "WEAK __typeof__(%s) __wrap_%s __attribute__((alias(\"%s\")));\n", name,
                      symbol, name);
}

kb_status kb_stub_compile(kb_stub *stub, const char **out_object) {
    kb_wrap *w = stub->w;
    const char *source = kb_wrap_temp(w, ".c");
    kb_strings words = kb_split(w->arena, "cc -c -O2 -w -fPIC -fvisibility=hidden -o", " ");
    *out_object = kb_wrap_temp(w, ".o");
    KB_TRY(kb_write_file(source, kb_buf_take(&stub->text, w->arena), 0600));
    kb_wrap_add(w, &words, *out_object, source, NULL);
    return kb_wrap_run(w, &words);
}
