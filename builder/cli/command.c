#include "cli/command.h"

#include "base/text.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

const kb_option kb_common_options[] = {{"json", 0, NULL, "print one JSON value on standard output", 0},
                                       {"help", 'h', NULL, "show this help", 0},
                                       {0}};

typedef KB_LIST(const kb_option *) option_list;

static option_list options_of(const kb_command *command, kb_arena *arena) {
    option_list all = {0};
    for (size_t i = 0; i <= KB_COUNT(command->options); i++)
        for (const kb_option *option = i < KB_COUNT(command->options) ? command->options[i]
                                                                      : kb_common_options;
             option && option->name; option++)
            KB_ADD(arena, all, option);
    return all;
}

const char *kb_arg(const kb_args *args, const char *name) {
    KB_EACH (given, args->given)
        if (kb_same(given->option->name, name))
            return given->value;
    return NULL;
}

kb_strings kb_arg_list(const kb_args *args, const char *name) {
    kb_strings values = {0};
    KB_EACH (given, args->given)
        if (kb_same(given->option->name, name))
            kb_strings_add(args->arena, &values, given->value);
    return values;
}

kb_status kb_arg_number(kb_args *args, const char *name, uint64_t least, uint64_t most, uint64_t *value) {
    const char *text = kb_arg(args, name);
    if (text && (!kb_parse_number(text, value) || *value < least || *value > most))
        return kb_usage_error(args, "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                              name, least, most, text);
    return KBAKE_OK;
}

kb_status kb_arg_size(kb_args *args, const char *name, uint64_t *value) {
    const char *text = kb_arg(args, name);
    return text && !kb_parse_size(text, value)
               ? kb_usage_error(args, "--%s takes a size such as 500M, not '%s'", name, text)
               : KBAKE_OK;
}

enum { OPERAND = 1, FIRST_LONG = 256 };

/* `word` is where getopt_long() found it. An abbreviation is refused, since a later option could make it
 * ambiguous. */
static kb_status take_option(kb_args *args, const option_list *options, int code, const char *word) {
    bool is_long = word[1] == '-', sound = code != '?' && code != ':';
    int meant = sound ? code : optopt;
    const char *name =
        is_long ? kb_strndup(args->arena, word, strcspn(word, "=")) : kb_format(args->arena, "-%c", meant);
    const kb_option *option = NULL;
    kb_strings known = {0};
    KB_EACH (each, *options) {
        kb_strings_add(args->arena, &known, kb_format(args->arena, "--%s", (*each)->name));
        option = (is_long ? kb_same(name + 2, (*each)->name) : meant == (*each)->letter) ? *each : option;
    }
    if (!option) {
        kb_set_unknown_error("option", name, &known);
        return kb_usage_error(args, "%s", kb_error());
    }
    if (!sound || (option->value && !*optarg))
        return kb_usage_error(args, "%s %s%s", name, option->value ? "needs a value: " : "takes no value",
                              option->value ? option->value : "");
    if (option->value && !(option->flags & KB_REPEATS) && kb_arg(args, option->name))
        return kb_usage_error(args, "%s is given twice", name);
    KB_ADD(args->arena, args->given, (kb_given){option, option->value ? optarg : ""});
    return KBAKE_OK;
}

static kb_status read_words(int count, char **words, const option_list *options, kb_args *args) {
    KB_LIST(struct option) longs = {0};
    const char *letters = args->command->runs_operands ? "+:" : "-:";
    KB_EACH (each, *options) {
        KB_ADD(args->arena, longs,
               (struct option){(*each)->name, (*each)->value ? required_argument : no_argument, NULL,
                               FIRST_LONG + (int)longs.count});
        letters = (*each)->letter
                      ? kb_format(args->arena, "%s%c%s", letters, (*each)->letter, (*each)->value ? ":" : "")
                      : letters;
    }
    KB_ADD(args->arena, longs, (struct option){0});
    KB_CHECK_MEMORY();
    for (int at = optind, code; (code = getopt_long(count, words, letters, longs.at, NULL)) != -1;
         at = optind)
        if (code == OPERAND)
            kb_strings_add(args->arena, &args->operands, optarg);
        else
            KB_TRY(take_option(args, options, code, words[at]));
    for (int i = optind; i < count; i++) /* after "--" */
        kb_strings_add(args->arena, args->command->tail ? &args->tail : &args->operands, words[i]);
    return KBAKE_OK;
}

kb_status kb_parse_args(int count, char **words, kb_args *args) {
    const kb_command *command = args->command;
    option_list options = options_of(command, args->arena);
    for (int i = 1; i < count && !kb_same(words[i], "--"); i++) /* early, for the errors below */
        args->json |= kb_same(words[i], "--json");
    KB_TRY(read_words(count, words, &options, args));
    args->json = kb_arg(args, "json");
    if (kb_arg(args, "help"))
        return KBAKE_OK;
    size_t wanted = command->operands ? kb_split(args->arena, command->operands, " ").count : 0;
    if (args->operands.count < wanted)
        return kb_usage_error(args, "missing %s", command->operands);
    if (args->operands.count > wanted && !(wanted && kb_ends_with(command->operands, "...")))
        return kb_usage_error(args, "unexpected argument '%s'%s", args->operands.at[wanted],
                              command->tail ? "; put -- before the command to run" : "");
    KB_EACH (option, options)
        if ((*option)->flags & KB_REQUIRED && !kb_arg(args, (*option)->name))
            return kb_usage_error(args, "missing --%s %s", (*option)->name, (*option)->value);
    return kb_memory_status();
}

void kb_print_help(const kb_command *command) {
    kb_arena arena = {0};
    option_list options = options_of(command, &arena);
    const char *operands = command->operands ? kb_format(&arena, " %s", command->operands) : "";
    printf("usage: kbake %s%s", command->name, command->runs_operands ? "" : operands);
    KB_EACH (option, options)
        if ((*option)->flags & KB_REQUIRED)
            printf(" %s %s",
                   (*option)->letter ? kb_format(&arena, "-%c", (*option)->letter)
                                     : kb_format(&arena, "--%s", (*option)->name),
                   (*option)->value);
    printf(" [OPTION...]%s%s\n\n%s.\n\n",
           command->tail            ? " -- "
           : command->runs_operands ? operands
                                    : "",
           command->tail ? command->tail : "", command->summary);
    KB_EACH (each, options) {
        const kb_option *option = *each;
        const char *spelling = kb_format(&arena, "%s--%s %s",
                                         option->letter ? kb_format(&arena, "-%c, ", option->letter) : "    ",
                                         option->name, option->value ? option->value : "");
        printf("  %-30s %s%s\n", spelling, option->help,
               option->flags & KB_REPEATS ? " (may be repeated)" : "");
    }
    kb_arena_free(&arena);
}
