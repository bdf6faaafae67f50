/* What a wrapped program's stubs call. A unit's registrations are held back until the program first hands the
 * runtime one of its kernels or variables. Only then is the GPU known, and runtimes take late registrations
 * as they do from a library that is opened late. */
#include "wrapped/addresses.h"
#include "wrapped/serve.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

typedef struct unit unit;

typedef struct entry {
    struct entry *next;
    unit *unit;
    kb_stub_entry noted;
    uintptr_t alias;
    const char *symbol; /* in the image, once the unit is ready */
    uint64_t unwatched; /* a launch of fewer threads needs nothing more */
    atomic_bool told;
} entry;

struct unit {
    unit *next;
    kb_stub_unit *stub;
    const void *own_code;
    size_t users;
    pthread_mutex_t lock; /* for all below */
    kb_arena arena;
    entry *entries, **last;
    kb_served served;
    void **native;
    atomic_bool ready;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for the units' list, users and addresses */
/* Runtimes are used to one registration at a time, which the dynamic linker sees to. */
static pthread_mutex_t registering = PTHREAD_MUTEX_INITIALIZER;
static unit *units;
static atomic_bool exiting;
static uintptr_t unwatched[1 << KB_STUB_SLOT_BITS]; /* which stubs read, so it has no atomic type */

static void note_exit(void) {
    exiting = true;
}

static void tell_no_memory(const kb_stub_unit *stub) {
    kb_tell("error: no GPU code for %s: out of memory", stub->source);
}

/* Host code reads a managed variable whether or not the GPU has it. */
static void keep_on_host(const kb_stub_entry *noted) {
    void *memory = calloc(1, noted->size);
    if (memory && noted->first_value)
        memcpy(memory, (const void *)noted->first_value, noted->size);
    *(void **)noted->address = memory;
}

/* Of two units with one instance of a template, the first to register has it, whichever is used first. */
static void replay(entry *each) {
    const unit *its = each->unit;
    const entry *owner = kb_address_get(each->noted.address);
    if (owner && owner->unit != its)
        return;
    if (!its->native) {
        if (each->noted.kind >= KB_STUB_MANAGED)
            keep_on_host(&each->noted);
        return;
    }
    each->symbol =
        kb_served_symbol(&its->served, (const char *)each->noted.name, each->noted.kind == KB_STUB_KERNEL);
    if (!each->symbol)
        return;
    each->unwatched =
        kb_served_is_timed(&its->served) ? 0 : kb_served_bound(&its->served, each->symbol) + UINT64_C(1);
    each->noted.replay(its->native, each->symbol, each->noted.arguments);
}

static void register_unit(unit *its) {
    int cause = errno;
    kb_serve(its->stub, its->own_code, &its->served);
    pthread_mutex_lock(&registering);
    its->native = its->served.code ? its->stub->add_code(its->served.code) : NULL;
    for (entry *each = its->entries; each; each = each->next)
        replay(each);
    if (its->native && its->stub->end_code)
        its->stub->end_code(its->native);
    pthread_mutex_unlock(&registering);
    (void)atexit(note_exit); /* later than the unit's own handler, so it runs before that */
    its->ready = true;
    errno = cause;
}

static void **start(void **handle) {
    unit *its = (unit *)handle;
    if (its && !its->ready) {
        pthread_mutex_lock(&its->lock);
        if (!its->ready)
            register_unit(its);
        pthread_mutex_unlock(&its->lock);
    }
    return its ? its->native : NULL;
}

static void **open_unit(kb_stub_unit *stub, const void *own_code) {
    pthread_mutex_lock(&lock);
    unit *its = stub->state;
    if (!its && (its = stub->state = calloc(1, sizeof *its))) {
        its->next = units;
        its->stub = stub;
        its->own_code = own_code;
        its->last = &its->entries;
        pthread_mutex_init(&its->lock, NULL);
        units = its;
    }
    if (its)
        its->users++;
    else
        tell_no_memory(stub);
    pthread_mutex_unlock(&lock);
    return (void **)its;
}

static void note(void **handle, const kb_stub_entry *noted) {
    unit *its = (unit *)handle;
    if (!its)
        return;
    pthread_mutex_lock(&its->lock);
    entry *new = kb_alloc(&its->arena, 1, sizeof *new);
    if (new) {
        new->unit = its;
        new->noted = *noted;
        *its->last = new;
        its->last = &new->next;
    }
    pthread_mutex_lock(&lock);
    bool listed = new && (kb_address_get(noted->address) || kb_address_set(noted->address, new));
    pthread_mutex_unlock(&lock);
    if (!listed)
        tell_no_memory(its->stub);
    else if (its->ready)
        replay(new);
    pthread_mutex_unlock(&its->lock);
    if (noted->kind == KB_STUB_MANAGED_AT_ONCE)
        start(handle);
}

/* Another library may come to lie at the same address. */
static void forget_address(uintptr_t address, const entry *its) {
    if (kb_address_get(address) != its)
        return;
    kb_address_set(address, NULL);
    __atomic_store_n(&unwatched[kb_stub_slot(address)], 0, __ATOMIC_RELEASE);
}

static void forget(unit *its) {
    unit **link = &units;
    while (*link != its)
        link = &(*link)->next;
    *link = its->next;
    its->stub->state = NULL;
    for (entry *each = its->entries; each; each = each->next) {
        forget_address(each->noted.address, each);
        forget_address(each->alias, each);
    }
}

/* At exit all is left as it is, for the threads that still run. */
static void close_unit(kb_stub_unit *stub, void **handle) {
    unit *its = (unit *)handle;
    pthread_mutex_lock(&lock);
    bool last = its && !exiting && !--its->users;
    if (last)
        forget(its);
    pthread_mutex_unlock(&lock);
    if (!last)
        return;
    kb_begin();
    if (its->native)
        stub->remove_code(its->native);
    kb_served_free(&its->served);
    kb_arena_free(&its->arena);
    pthread_mutex_destroy(&its->lock);
    free(its);
}

static bool make_ready(entry *its) {
    if (start((void **)its->unit) && !its->symbol && !atomic_exchange(&its->told, true))
        kb_tell("error: the image of %s has no kernel %s", its->unit->stub->source,
                (const char *)its->noted.name);
    return its->symbol;
}

static int use(uintptr_t address) {
    entry *found = kb_address_get(address);
    return !found || make_ready(found);
}

static void use_all(void) {
    for (;;) {
        pthread_mutex_lock(&lock);
        unit *waiting = units;
        while (waiting && (waiting->ready || !waiting->entries))
            waiting = waiting->next;
        pthread_mutex_unlock(&lock);
        if (!waiting)
            return;
        start((void **)waiting);
    }
}

static int launching_with(uintptr_t address, const unsigned grid[3], const unsigned block[3],
                          uintptr_t arguments, uintptr_t stream, void **out_timed) {
    entry *found = kb_address_get(address);
    if (!found || !make_ready(found))
        return !found;
    if (found->unwatched > UINT_MAX) {
        uintptr_t *slot = &unwatched[kb_stub_slot(address)];
        if (__atomic_load_n(slot, __ATOMIC_RELAXED) != address) /* older stubs come here each time */
            __atomic_store_n(slot, address, __ATOMIC_RELEASE);
    } else if ((uint64_t)block[0] * block[1] * block[2] >= found->unwatched) {
        kb_launch launch = {.grid = {grid[0], grid[1], grid[2]},
                            .block = {block[0], block[1], block[2]},
                            .stream = (void *)stream,
                            .arguments = (void **)arguments};
        *out_timed = kb_served_launch(&found->unit->served, found->symbol, &launch, &found->told);
    }
    return true;
}

static int launching(uintptr_t address, const unsigned block[3], uintptr_t stream, void **out_timed) {
    return launching_with(address, (const unsigned[3]){0}, block, 0, stream, out_timed);
}

static void launched(void *timed, int result, uintptr_t stream) {
    kb_timing_stop(timed, !result, (void *)stream);
}

static void alias(uintptr_t address, uintptr_t handle) {
    pthread_mutex_lock(&lock);
    entry *found = kb_address_get(address);
    if (found && !found->alias && kb_address_set(handle, found))
        found->alias = handle;
    pthread_mutex_unlock(&lock);
}

extern KBAKE_API const kb_stub_calls kbake_wrap_calls_3;
const kb_stub_calls kbake_wrap_calls_3 = {open_unit, note,     close_unit, start,          use_all,  use,
                                          launching, launched, alias,      launching_with, unwatched};
extern KBAKE_API const kb_stub_calls kbake_wrap_calls_2 __attribute__((alias("kbake_wrap_calls_3")));
extern KBAKE_API const kb_stub_calls kbake_wrap_calls_1 __attribute__((alias("kbake_wrap_calls_3")));
