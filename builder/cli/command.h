/* Commands and their options, as tables. Parsing and --help both come from these. */
#ifndef KB_COMMAND_H
#define KB_COMMAND_H

#include "base/memory.h"

/* The last is for an option that overrides the KBAKE_* variable of the same name. */
enum { KB_REQUIRED = 1, KB_REPEATS = 2, KB_IS_VARIABLE = 4 };

typedef struct {
    const char *name;  /* without its dashes; NULL ends a table */
    char letter;       /* or 0 */
    const char *value; /* "FILE", or NULL for a flag */
    const char *help;
    unsigned flags;
} kb_option;

typedef struct kb_args kb_args;

typedef struct {
    const char *name;
    const char *operands; /* "MANIFEST"; "A.kba..." for one or more; NULL for none */
    const char *summary;
    const kb_option *options[5]; /* its own table, then shared ones */
    const char *tail;            /* what may follow "--", or NULL */
    bool runs_operands;          /* they are a command, so options end at the first */
    /* KBAKE_ERROR_ARGUMENT from kb_usage_error() is wrong usage; any other failure is an error. */
    kb_status (*run)(kb_args *args);
} kb_command;

extern const kb_command *const kb_commands[]; /* ends with NULL */
extern const kb_option kb_common_options[];

typedef struct {
    const kb_option *option;
    const char *value;
} kb_given;

struct kb_args {
    const kb_command *command;
    kb_arena *arena; /* lasts as long as the command */
    KB_LIST(kb_given) given;
    kb_strings operands, tail;
    bool json, wrong_usage;
};

/* The first word is the command's name. */
kb_status kb_parse_args(int count, char **words, kb_args *args);
void kb_print_help(const kb_command *command);

#define kb_usage_error(args, ...) ((args)->wrong_usage = true, kb_fail(KBAKE_ERROR_ARGUMENT, __VA_ARGS__))

/* NULL when the option is not given; "" for a flag that is. */
const char *kb_arg(const kb_args *args, const char *name);
kb_strings kb_arg_list(const kb_args *args, const char *name);
/* These leave *value alone when the option is not given. */
kb_status kb_arg_number(kb_args *args, const char *name, uint64_t least, uint64_t most, uint64_t *value);
kb_status kb_arg_size(kb_args *args, const char *name, uint64_t *value);

#endif
