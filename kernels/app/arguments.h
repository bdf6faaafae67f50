/* The command line that kbake-tracker and kbake-helicity share. */
#ifndef APP_ARGUMENTS_H
#define APP_ARGUMENTS_H

#include <stdbool.h>

struct syntax {
    const char *usage;
    int operands;            /* 2, or 3 with a module's name */
    const char *size_option; /* such as "--tracks" */
    int default_size;
    bool has_generic_first;
};

struct arguments {
    const char *archive;
    const char *key_file;
    const char *module;
    int size;
    int repeat;
    bool generic_first;
    bool json;
};

/* Exits after --help, and with status 2 on wrong usage. */
struct arguments arguments_parse(const struct syntax *syntax, int argc, char **argv);

#endif
