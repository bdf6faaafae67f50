/* ALICE O2's binary dump of its bounds and parameters. It is a bare struct: three int32 for each kernel, an
 * array each; an int32 for each numeric parameter; and a text of fixed size for each other one. */
#ifndef KB_DUMP_H
#define KB_DUMP_H

#include "base/memory.h"

enum { KB_DUMP_NUMBER_SIZE = 4, KB_DUMP_TEXT_SIZE = 128 };

/* In the order of the O2 build that reads or writes it. With no kernel, they are not known. */
typedef struct {
    kb_strings kernels, numbers, texts;
} kb_dump_names;

static inline size_t kb_dump_size(const kb_dump_names *names) {
    return KB_DUMP_NUMBER_SIZE * (3 * names->kernels.count + names->numbers.count) +
           KB_DUMP_TEXT_SIZE * names->texts.count;
}

/* The text of a file of bounds; for a dump, the lines that say the same. */
kb_status kb_bounds_text(kb_bytes file, const char *path, const kb_dump_names *names, kb_arena *arena,
                         const char **out_text);

#endif
