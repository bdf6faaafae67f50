/* Options that several commands take. */
#ifndef KB_SHARED_OPTIONS_H
#define KB_SHARED_OPTIONS_H

#include "archive/trust.h"
#include "cli/command.h"

#define KB_TRUST_OPTION(flags)                                                                               \
    { "trust", 0, "NAME.pub", "a public key to accept", KB_REPEATS | (flags) }

#define KB_KEY_OPTION                                                                                        \
    { "key", 0, "KEY", "a private key to sign with: a PEM file, env:NAME or a store URI", KB_REPEATS }

enum { KB_MOST_THREADS = 4096 };

/* Which compilers to run, and how. Each is the KBAKE_* variable of the same name. */
extern const kb_option kb_compiler_options[];

/* Sets KBAKE_NAME for each option of the table that is given. A flag so overrides its variable, and reaches
 * the library and child processes by the same road. */
kb_status kb_export_options(const kb_args *args, const kb_option *options);

kb_status kb_read_trust(const kb_args *args, kb_trust *out_trust);
/* The same keys as PEM text, for kbake_options. */
kb_status kb_read_trust_text(const kb_args *args, const char **out_pem);

/* Refuses an output that is no plain file, or is a file of --key or --trust, or of `inputs` if not NULL. */
kb_status kb_check_output(const kb_args *args, const char *output, const kb_strings *inputs);

#endif
