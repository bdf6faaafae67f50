/* The start of every stub, after wrapped/stub.h. It is compiled into users' programs, and never into kbake.
 * The stub defines KB_LIBRARY_PATH before it, and after it UNIT and a line for each function that it hooks.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define HIDDEN __attribute__((visibility("hidden")))
#define WEAK __attribute__((weak))
#define LIST(...) __VA_ARGS__

typedef uintptr_t word;
typedef struct {
    unsigned x, y, z;
} dimensions;

/* The word at an offset of a struct. */
#define FIELD(pointer, offset) ((pointer) ? *(const word *)((pointer) + (offset)) : 0)
#define THREADS_OWN_STREAM 2

/* One for each executable or shared library. It is NULL without the library. */
HIDDEN WEAK const kb_stub_calls *kbake_stub_calls_3;
HIDDEN WEAK int kbake_stub_tried_3, kbake_stub_told_1, kbake_stub_lacks_code_1;
#define CALLS kbake_stub_calls_3

static const char *const libraries[] = {KB_STUB_LIBRARY, "$ORIGIN/" KB_STUB_LIBRARY,
                                        "$ORIGIN/../lib/" KB_STUB_LIBRARY, KB_LIBRARY_PATH};

__attribute__((constructor(101))) static void connect_library(void) {
    void *library = NULL;
    if (kbake_stub_tried_3++)
        return;
    for (size_t i = 0; !library && i < sizeof libraries / sizeof *libraries; i++)
        library = dlopen(libraries[i], RTLD_NOW | RTLD_NODELETE);
    CALLS = library ? dlsym(library, KB_STUB_TABLE) : NULL;
}

static inline void **open_unit(kb_stub_unit *unit, word own_code) {
    connect_library();
    if (CALLS)
        return CALLS->open(unit, (const void *)own_code);
    const char *mode = getenv("KBAKE_MODE");
    int own = unit->keeps_code && (!mode || !*mode || strcmp(mode, "standard") == 0);
    kbake_stub_lacks_code_1 |= !own;
    if (!kbake_stub_told_1++) {
        const char *cause = dlopen(libraries[0], RTLD_NOW) ? "it is of another release" : dlerror();
        fprintf(stderr, "kbake: %s: " KB_STUB_LIBRARY " must be installed, or lie beside the program: %s\n",
                own ? "warning: running the compiler's own code" : "error: no GPU code", cause);
    }
    return own ? unit->add_code((const void *)own_code) : NULL;
}

static inline void note(word handle, const kb_stub_entry *entry) {
    if (CALLS)
        CALLS->note((void **)handle, entry);
    else if (handle)
        entry->replay((void **)handle, (const char *)entry->name, entry->arguments);
    else if (entry->kind >= KB_STUB_MANAGED)
        *(void **)entry->address = calloc(1, entry->size);
}

static inline void close_unit(kb_stub_unit *unit, word handle) {
    if (CALLS)
        CALLS->close(unit, (void **)handle);
    else if (handle)
        unit->remove_code((void **)handle);
}

static inline int use(word address) {
    return CALLS ? CALLS->use(address) : !kbake_stub_lacks_code_1;
}

static inline int is_unwatched(word address) {
    return CALLS && __atomic_load_n(&CALLS->unwatched[kb_stub_slot(address)], __ATOMIC_ACQUIRE) == address;
}

/* Each of these takes the hook's name, the runtime's function, the parameters, those as arguments, and then
 * the values of its row. */

#define OPEN(hook, real, parameters, arguments, ...)                                                         \
    void **hook parameters {                                                                                 \
        return open_unit(&UNIT, a0);                                                                         \
    }

/* The first parameter is a function that makes the registrations. */
#define OPEN_LINKED(hook, real, parameters, arguments, ...)                                                  \
    static void **linked;                                                                                    \
    static void close_linked(void) {                                                                         \
        close_unit(&UNIT, (word)linked);                                                                     \
    }                                                                                                        \
    void hook parameters {                                                                                   \
        linked = open_unit(&UNIT, 0);                                                                        \
        atexit(close_linked);                                                                                \
        ((void (*)(void **))a0)(linked);                                                                     \
    }

/* `replayed` are the arguments of the real call. The values are an entry's first five fields. */
#define NOTE(hook, real, parameters, arguments, replayed, ...)                                               \
    void real parameters;                                                                                    \
    static void replay_##real(void **handle, const char *name, const word *a) {                              \
        real replayed;                                                                                       \
    }                                                                                                        \
    void hook parameters {                                                                                   \
        note(a0, &(kb_stub_entry){__VA_ARGS__, replay_##real, {LIST arguments}});                            \
    }

#define END(hook, real, parameters, arguments, ...)                                                          \
    void hook parameters {                                                                                   \
        if (!CALLS && a0)                                                                                    \
            UNIT.end_code((void **)a0);                                                                      \
    }

#define CLOSE(hook, real, parameters, arguments, ...)                                                        \
    void hook parameters {                                                                                   \
        close_unit(&UNIT, a0);                                                                               \
    }

#define START(hook, real, parameters, arguments, ...)                                                        \
    char real parameters;                                                                                    \
    char hook parameters {                                                                                   \
        a0 = CALLS ? (word)CALLS->start((void **)a0) : a0;                                                   \
        return a0 ? real arguments : 0;                                                                      \
    }

/* The value is the address of a kernel or variable, and `given` the parameter that holds it. Where there is
 * no code, the runtime gets NULL for that, and so fails in its own way. */
#define USE(hook, real, parameters, arguments, given, address)                                               \
    int real parameters;                                                                                     \
    int hook parameters {                                                                                    \
        given = use(address) ? given : 0;                                                                    \
        return real arguments;                                                                               \
    }

#define USE_ALL(hook, real, parameters, arguments, ...)                                                      \
    int real parameters;                                                                                     \
    int hook parameters {                                                                                    \
        if (CALLS)                                                                                           \
            CALLS->use_all();                                                                                \
        return real arguments;                                                                               \
    }

/* `zero` is what stream 0 stands for. */
#define LAUNCH(hook, real, parameters, arguments, given, zero, address, grid, block, values, stream)         \
    int real parameters;                                                                                     \
    __attribute__((noinline)) static int watch_##real parameters {                                           \
        word on = (stream) ? (stream) : (zero);                                                              \
        void *timed = NULL;                                                                                  \
        if (!(CALLS && a0 ? CALLS->launching_with(address, (const unsigned *)(grid),                         \
                                                  (const unsigned *)(block), values, on, &timed)             \
                          : use(address)))                                                                   \
            given = 0;                                                                                       \
        int result = real arguments;                                                                         \
        if (timed)                                                                                           \
            CALLS->launched(timed, result, on);                                                              \
        return result;                                                                                       \
    }                                                                                                        \
    int hook parameters {                                                                                    \
        return is_unwatched(address) ? real arguments : watch_##real arguments;                              \
    }

/* `handle` is read after the call. */
#define ALIAS(hook, real, parameters, arguments, given, address, handle)                                     \
    int real parameters;                                                                                     \
    int hook parameters {                                                                                    \
        given = use(address) ? given : 0;                                                                    \
        int result = real arguments;                                                                         \
        if (CALLS && !result)                                                                                \
            CALLS->alias(address, handle);                                                                   \
        return result;                                                                                       \
    }
