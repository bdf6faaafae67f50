/* What the stubs that `kbake wrap` links into a program share with libkbake-wrap. Programs keep the stubs
 * that they were built with, so nothing here may change: the table only grows, and then gets another number.
 */
#ifndef KB_STUB_H
#define KB_STUB_H

#include <stddef.h>
#include <stdint.h>

#define KB_STUB_LIBRARY "libkbake-wrap.so.0"
#define KB_STUB_TABLE "kbake_wrap_calls_3"

/* A translation unit, or those of one device link. */
typedef struct {
    const char *identity, *source, *backend;
    const char *archive, *keys;
    int keeps_code;
    /* The runtime's own functions. The second may be NULL. */
    void **(*add_code)(const void *code);
    void (*end_code)(void **handle);
    void (*remove_code)(void **handle);
    void *state; /* the library's */
} kb_stub_unit;

/* The address of a managed variable is that of a pointer to it, which the runtime sets. The last kind is read
 * with no call before, so its unit cannot wait. */
enum { KB_STUB_KERNEL, KB_STUB_VARIABLE, KB_STUB_MANAGED, KB_STUB_MANAGED_AT_ONCE };
enum { KB_STUB_ARGUMENTS = 10 };

/* A registration that is held back. */
typedef struct {
    int kind;
    uintptr_t address, name;
    uintptr_t size, first_value; /* of a managed variable; the second may be 0 */
    void (*replay)(void **handle, const char *name, const uintptr_t *arguments);
    uintptr_t arguments[KB_STUB_ARGUMENTS];
} kb_stub_entry;

typedef struct {
    /* These stand in for the runtime's registration, and their handle is not the runtime's. */
    void **(*open)(kb_stub_unit *unit, const void *own_code);
    void (*note)(void **handle, const kb_stub_entry *entry);
    void (*close)(kb_stub_unit *unit, void **handle);

    /* These register a unit if that is still to do. The first gives the runtime's handle, or NULL. */
    void **(*start)(void **handle);
    void (*use_all)(void);
    /* These two give 0 for an address that the runtime must not see: some would take it for a handle. */
    int (*use)(uintptr_t address);
    /* Unless *out_timed stays NULL, it goes to `launched`. */
    int (*launching)(uintptr_t address, const unsigned block[3], uintptr_t stream, void **out_timed);
    void (*launched)(void *timed, int result, uintptr_t stream);
    /* The runtime knows the kernel by this handle too. */
    void (*alias)(uintptr_t address, uintptr_t handle);

    /* From table 2 on, in place of `launching`. */
    int (*launching_with)(uintptr_t address, const unsigned grid[3], const unsigned block[3],
                          uintptr_t arguments, uintptr_t stream, void **out_timed);

    /* From table 3 on. A kernel that is in its slot is ready, and has no bound or timing: its launches may go
     * straight to the runtime, since a call into the library costs over 1% of one. */
    const uintptr_t *unwatched;
} kb_stub_calls;

enum { KB_STUB_SLOT_BITS = 10 };

static inline size_t kb_stub_slot(uintptr_t address) {
    return (size_t)((address * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - KB_STUB_SLOT_BITS));
}

#endif
