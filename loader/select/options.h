/* The public option structs, and the KBAKE_* variables that override them. All strings are copied. */
#ifndef KB_OPTIONS_H
#define KB_OPTIONS_H

#include "model/variant.h"

/* Copies a struct of any release, where this one's has `known` bytes and the first had `first`. One of a
 * later release is taken if it sets no field that this one lacks. */
kb_status kb_copy_sized(void *to, size_t known, size_t first, const void *from);

/* `given` may be NULL. The variables are read if `variables` is true and the options do not forbid it. */
kb_status kb_read_options(bool variables, const kbake_options *given, kb_arena *arena,
                          kbake_options *out_options);
kb_status kb_read_load_options(bool variables, const kbake_load_options *given, kb_arena *arena,
                               kbake_load_options *out_options);
/* Sets the field of the variable, which is named without KBAKE_, if either struct has one. `what` is for
 * messages. */
kb_status kb_set_option(kbake_options *options, kbake_load_options *load, const char *variable,
                        const char *text, const char *what, kb_arena *arena);

/* With the bounds file read. No string is NULL, but for a header that is not given. */
kb_status kb_read_request(bool variables, const char *module, const kbake_load_options *given,
                          kb_arena *arena, kb_request *out_request);
bool kb_same_request(const kb_request *a, const kb_request *b);

#endif
