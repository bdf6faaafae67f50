/* A compiler's command line, as a list of what each option means. */
#ifndef KB_MODEL_ARGUMENTS_H
#define KB_MODEL_ARGUMENTS_H

#include "model/target.h"

typedef enum {
    KB_ARG_KEPT,
    KB_ARG_UNKNOWN, /* the compiler's own, or one that it forwards */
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
    KB_ARG_INPUT,   /* only among a command's groups of words */
    KB_ARG_REFUSED,
    KB_ARG_FAULT, /* the value says why the line cannot be read */
    KB_ARG_RESPONSE_FILE,
    KB_ARG_HANDED_ON /* these two are replaced by what they hold */
} kb_argument_role;

typedef struct {
    kb_argument_role role;
    const char *name, *value; /* the value is NULL for a flag */
    bool host;                /* it is handed on to the host compiler */
} kb_argument;

typedef KB_LIST(kb_argument) kb_arguments;

/* A list's items are separated by commas, and may be quoted. */
typedef enum { KB_IS_FLAG, KB_TAKES_VALUE, KB_TAKES_LIST } kb_argument_form;

/* A name that ends in '*' is a prefix. The first row that fits wins. */
typedef struct {
    kb_argument_role role;
    kb_argument_form form;
    const char *names; /* NULL ends a table */
} kb_argument_row;

typedef struct {
    kb_strings archs;
    kb_targets of_host;    /* those that its host code knows of, if that can tell */
    const char *open_arch; /* such as "native", which only the compiler can spell out */
} kb_command_targets;

#endif
