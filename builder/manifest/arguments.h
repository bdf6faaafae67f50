/* A command line of nvcc, GCC or clang, as a list of what each option means. */
#ifndef KB_ARGUMENTS_H
#define KB_ARGUMENTS_H

#include "base/map.h"

typedef enum {
    KB_ARG_KEPT,
    KB_ARG_UNKNOWN, /* nvcc's own, or one that it forwards */
    KB_ARG_DROPPED, /* cannot change device code */
    KB_ARG_DEFINE,
    KB_ARG_UNDEFINE,
    KB_ARG_INCLUDE_DIR,
    KB_ARG_SYSTEM_DIR,
    KB_ARG_PRE_INCLUDE,
    KB_ARG_PATH, /* kept, with a path for its value */
    KB_ARG_STD,
    KB_ARG_LANGUAGE,
    KB_ARG_ARCH,
    KB_ARG_CODE,
    KB_ARG_GENCODE,
    KB_ARG_RDC,
    KB_ARG_LTO,
    KB_ARG_HOST_COMPILER,
    KB_ARG_FORWARD_UNKNOWN,
    KB_ARG_NO_CODE, /* the command makes no device code */
    KB_ARG_REFUSED,
    KB_ARG_FAULT, /* the value says why the line cannot be read */
    KB_ARG_RESPONSE_FILE,
    KB_ARG_HANDED_ON /* these two are replaced by what they hold */
} kb_argument_role;

typedef struct {
    kb_argument_role role;
    const char *name, *value; /* the value is NULL for a flag */
    bool host;                /* nvcc gives it to its host compiler */
} kb_argument;

typedef KB_LIST(kb_argument) kb_arguments;

/* Each is read once, however many commands name it. */
typedef struct {
    kb_map indexes;
    kb_strings paths, texts;
} kb_response_files;

/* Of the words after the compiler's name, which ran in `dir`. Each item of a list is an argument, and input
 * files are left out. A fault is an argument too, since it matters only in a command that is wanted. */
kb_arguments kb_read_arguments(const kb_strings *words, bool nvcc, const char *dir, kb_response_files *files,
                               kb_arena *arena);

#endif
