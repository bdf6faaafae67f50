/* Reads a compiler's command line. */
#ifndef KB_ARGUMENTS_H
#define KB_ARGUMENTS_H

#include "base/map.h"
#include "model/backend.h"

/* Each is read once, however many commands name it. */
typedef struct {
    kb_map indexes;
    kb_strings paths, texts;
} kb_response_files;

/* Of the words after the compiler's name, which ran in `dir`. Each item of a list is an argument, and input
 * files are left out. A fault is an argument too, since it matters only in a command that is wanted. */
kb_arguments kb_read_arguments(const kb_strings *words, kb_backend_id backend, const char *dir,
                               kb_response_files *files, kb_arena *arena);

#endif
