/* The columns of the back ends' table that serve `kbake wrap` and the programs that it makes. A "list" is a
 * text of words between spaces. */
#ifndef KB_WRAPPING_H
#define KB_WRAPPING_H

#include "model/catalog.h"

/* In libkbake-wrap: the vendor's runtime, to which programs register their code. */

typedef struct {
    const kb_target *device, *target; /* what it is for, and what it was compiled for */
    kb_bytes code;
    bool is_ir;
} kb_packed;

typedef KB_LIST(kb_packed) kb_packed_list;

typedef struct {
    /* What a compiler's own registration would pass. It may point into the images. NULL: out of memory. */
    const void *(*pack)(const kb_packed_list *images, kb_arena *arena);
    /* Whether an image that was linked from IR has this symbol for what a whole unit's host code names. */
    bool (*is_linked_name)(const char *symbol, const char *name);
} kb_runtime_ops;

/* In the builder: the compiler's commands, and the runtime's functions that a stub stands before. */

/* One for each macro of builder/wrap/prelude.h, which says what their values are. The first six register. */
typedef enum {
    KB_HOOK_OPEN,
    KB_HOOK_OPEN_LINKED, /* its names start so, and go on with the unit's */
    KB_HOOK_NOTE,
    KB_HOOK_END,
    KB_HOOK_CLOSE,
    KB_HOOK_START,
    KB_HOOK_USE,
    KB_HOOK_USE_ALL,
    KB_HOOK_LAUNCH,
    KB_HOOK_ALIAS,
    KB_HOOK_KINDS
} kb_hook_kind;

typedef struct {
    kb_hook_kind kind;
    const char *names; /* a list; NULL ends a table */
    /* A letter for each: w for what fits a word, d for three dimensions, and n for a symbol's name. */
    const char *parameters;
    const char *values; /* in C, of the parameters a0, a1, ... */
} kb_hook;

typedef struct {
    const kb_unit *unit;
    const kb_targets *host_targets;
    const char *main_name; /* by which kbake's own compile will know the source */
    const char *anchor;    /* the path of a file to be read before it, if the back end needs one */
    bool keeps_code;
} kb_host_compile;

typedef struct {
    const char *variable_before, *variable_after; /* whose words the compiler puts around its arguments */
    /* Lists of options, with which a command... */
    const char *not_for_host; /* makes nothing for the host to link */
    const char *compiling;    /* stops at objects */
    const char *device_link;  /* links only device code, into an object */
    const char *archiving;    /* makes a static library */
    const char *running;      /* links, and perhaps runs the result */
    const char *output_dir;

    /* If a command leaves its targets to the compiler, this option shows them, and the function gives the
     * options that name them. */
    const char *showing;
    kb_strings (*spell_targets)(const char *shown, kb_arena *arena);
    /* What gives host code the names that kbake's images have, and unless the code is kept, leaves that out.
     * They replace the options for targets and device links. */
    kb_strings (*host_options)(const kb_host_compile *compile, kb_arena *arena);
    bool links_all_members; /* a device link takes the host code too of every member of a static library */

    const kb_hook *hooks;
    const char *registering;     /* how the functions start that must all have a hook */
    const char *stream_suffixes; /* a list; a function with one takes stream 0 for the thread's own */
    const char *shared_symbols;  /* a list of how those start that objects must not share */
    const char *code_sections;   /* a list of those by which tools find an object's device code */
    const char *absent_code;     /* how the symbol starts that an object with no code of its own lacks */
} kb_wrap_ops;

#endif
