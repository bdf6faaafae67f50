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

/* An option with its value, or an input file, as it was written. */
typedef struct {
    kb_strings words;
    kb_argument meaning; /* KB_ARG_KEPT unless they are one argument */
} kb_word_group;

typedef KB_LIST(kb_word_group) kb_word_groups;

/* Of the words after the compiler's name, which ran in `dir`. Each item of a list is an argument, and input
 * files are left out. A fault is an argument too, since it matters only in a command that is wanted. The
 * groups, unless that is NULL, have all the words, with those of a response file in its place. */
kb_arguments kb_read_arguments(const kb_strings *words, kb_backend_id backend, const char *dir,
                               kb_response_files *files, kb_arena *arena, kb_word_groups *out_groups);

#endif
