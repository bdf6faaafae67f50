/* From a variant to its code. The builder and the loader both come here, so they make the same bytes. */
#ifndef KB_COMPILE_H
#define KB_COMPILE_H

#include "compile/memo.h"
#include "model/variant.h"
#include "source/project.h"

/* One thread's means of compiling. */
typedef struct {
    kb_tools *tools;
    kb_workers *workers;
    kb_store *store;     /* keeps the objects that variants share */
    unsigned most_major; /* the newest major release whose code the driver takes, or 0 */
    bool precompile;     /* the next variants differ from this one only in their values */
    bool impatient;      /* a provisional result is better than waiting */
    kb_digest signer;    /* of the archive that the sources came from; zeros in a build */
    uint64_t run;        /* tells this build's entries from earlier ones'; 0 unless it has a lasting cache */
} kb_compiler;

typedef struct {
    kb_bytes blob;        /* an encoded kb_image */
    const char *warnings; /* the compiler's */
    const char *refusal;  /* why `auto` passed over the run-time compiler, or NULL */
    kb_basis basis;
    bool reused; /* all its code is from an earlier build */
    bool
        provisional; /* by the run-time compiler, while another thread finds out whether `auto` may take it */
} kb_compiled;

/* Makes the variant in its form. PTX and LTO-IR are linked once, to prove them and to read their kernels
 * back. KBAKE_ERROR_NO_VARIANT: no tool is installed for it. KBAKE_ERROR_COMPILE: a tool refused it, or the
 * output is not what the manifest says. KBAKE_ERROR_IO: a tool crashed or hung. */
kb_status kb_compile(const kb_compiler *compiler, const kb_project *project, const kb_variant *variant,
                     kb_compiler_kind kind, kb_arena *arena, kb_compiled *out_compiled);
/* Leaves a provisional result as it is if it stands, and otherwise replaces it. */
kb_status kb_confirm(const kb_compiler *compiler, const kb_project *project, const kb_variant *variant,
                     kb_arena *arena, kb_compiled *compiled);

/* Links stored LTO-IR for the variant's target. The project is needed only for libraries of the unit's own.
 */
kb_status kb_link_stored(const kb_compiler *compiler, const kb_project *project, const kb_variant *variant,
                         const kb_image *ir, kb_arena *arena, kb_compiled *out_compiled);

/* The target whose program a toolchain gives this one. The options that choose it are taken out. */
const char *kb_front_target(const kb_unit *unit, const kb_target *target, kb_strings *options,
                            kb_arena *arena);

/* KBAKE_ERROR_NO_VARIANT, saying what to install, unless there are tools for the unit and target. */
kb_status kb_check_reach(const kb_compiler *compiler, const kb_unit *unit, const kb_target *target,
                         kb_form form);

/* Of all that decides a unit's code for a target, but for a variant's key and for what the tools read. */
kb_digest kb_setting_digest(const kb_compiler *compiler, const kb_unit *unit, const kb_target *target,
                            bool link_only);
/* Where a cache keeps what is made from `input` in a setting. */
kb_digest kb_cache_key(const kb_digest *setting, const kb_digest *input);

#endif
