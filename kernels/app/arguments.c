#include "arguments.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Keeps every index that the kernels compute within an int. */
#define MAX_COUNT 50000000

#define DEFAULT_REPEAT 11

static _Noreturn void refuse(const struct syntax *syntax) {
    fprintf(stderr, "usage: %s\n", syntax->usage);
    exit(2);
}

/* `text` is NULL when the option ends the command line. */
static int parse_count(const struct syntax *syntax, const char *option, const char *text) {
    char *end = NULL;
    long count = text ? strtol(text, &end, 10) : 0;
    if (count < 1 || count > MAX_COUNT || *end) {
        fprintf(stderr, "error: %s takes a number from 1 to %d\n", option, MAX_COUNT);
        refuse(syntax);
    }
    return (int)count;
}

struct arguments arguments_parse(const struct syntax *syntax, int argc, char **argv) {
    struct arguments arguments = {.size = syntax->default_size, .repeat = DEFAULT_REPEAT};
    const char *operands[3] = {NULL};
    int given = 0;
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i];
        if (strcmp(word, "--help") == 0) {
            printf("usage: %s\n", syntax->usage);
            exit(EXIT_SUCCESS);
        } else if (strcmp(word, syntax->size_option) == 0) {
            arguments.size = parse_count(syntax, word, argv[++i]);
        } else if (strcmp(word, "--repeat") == 0) {
            arguments.repeat = parse_count(syntax, word, argv[++i]);
        } else if (strcmp(word, "--generic-first") == 0 && syntax->has_generic_first) {
            arguments.generic_first = true;
        } else if (strcmp(word, "--json") == 0) {
            arguments.json = true;
        } else if (word[0] != '-' && given < syntax->operands) {
            operands[given++] = word;
        } else {
            fprintf(stderr, "error: unexpected argument '%s'\n", word);
            refuse(syntax);
        }
    }
    if (given < syntax->operands)
        refuse(syntax);
    arguments.archive = operands[0];
    arguments.key_file = operands[1];
    arguments.module = operands[2];
    return arguments;
}
