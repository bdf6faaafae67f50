/* Options that several commands take. */
#ifndef KB_SHARED_OPTIONS_H
#define KB_SHARED_OPTIONS_H

#include "archive/trust.h"
#include "cli/command.h"

#define KB_TRUST_OPTION(flags)                                                                               \
    { "trust", 0, "NAME.pub", "a public key to accept", KB_REPEATS | (flags) }

#define KB_KEY_OPTION                                                                                        \
    { "key", 0, "KEY", "a private key to sign with: a PEM file, env:NAME or a store URI", KB_REPEATS }

#define KB_DRIVER_OPTION                                                                                     \
    {                                                                                                        \
        "driver", 0, "RELEASE",                                                                              \
            "the node's runtime, such as 6.2; only code object versions are held against it", 0              \
    }

enum { KB_MOST_THREADS = 4096 };

/* Which compilers to run, and how. */
extern kb_option kb_compiler_options[];

/* "CACHE_DIR" for --cache-dir. */
const char *kb_variable_of(const kb_option *option, kb_arena *arena);
/* Lays the KBAKE_* variables over the options, and the flags over those. `out_load` may be NULL. */
kb_status kb_options_from_args(const kb_args *args, kbake_options *options, kbake_load_options *out_load);

/* The name of the one target that --arch gives; NULL without the option. */
kb_status kb_arch_from_args(kb_args *args, const char **out_name);
kb_status kb_driver_from_args(kb_args *args, unsigned *out_release);
kb_status kb_read_trust(const kb_args *args, kb_trust *out_trust);

/* Refuses an output that is no plain file, or is a file of --key or --trust, or of `inputs` if not NULL. */
kb_status kb_check_output(const kb_args *args, const char *output, const kb_strings *inputs);

#endif
