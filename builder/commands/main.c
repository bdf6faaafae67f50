#include "base/text.h"
#include "cli/command.h"
#include "util/output.h"

#include <signal.h>
#include <stdio.h>

enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };

static void print_overview(FILE *to) {
    fputs(
        "usage: kbake COMMAND [ARGUMENT...]\n\n"
        "Compiles GPU kernel variants ahead of time into a signed archive.\n\n",
        to);
    for (const kb_command *const *command = kb_commands; *command; command++)
        fprintf(to, "  %-10s %s\n", (*command)->name, (*command)->summary);
    fputs("\n'kbake COMMAND --help' describes a command, and 'kbake --version' tells the release.\n", to);
}

static kb_status run(int count, char **words, kb_args *args) {
    kb_strings known = {0};
    for (const kb_command *const *command = kb_commands; *command; command++) {
        kb_strings_add(args->arena, &known, (*command)->name);
        args->command = kb_same(*words, (*command)->name) ? *command : args->command;
    }
    if (!args->command) {
        args->wrong_usage = true;
        return kb_fail_unknown("command", *words, &known);
    }
    KB_TRY(kb_parse_args(count, words, args));
    if (kb_arg(args, "help"))
        kb_print_help(args->command);
    else
        KB_TRY(args->command->run(args));
    return fflush(stdout) == 0 && !ferror(stdout) ? KBAKE_OK : kb_fail_errno("write", "standard output");
}

int main(int argc, char **argv) {
    static char help_flag[] = "--help";
    bool help =
        argc > 1 && (kb_same(argv[1], "help") || kb_same(argv[1], "--help") || kb_same(argv[1], "-h"));
    if (argc < 2 || (help && argc == 2)) {
        print_overview(help ? stdout : stderr);
        return help ? EXIT_DONE : EXIT_USAGE;
    }
    if (kb_same(argv[1], "--version")) {
        puts("kbake " KBAKE_VERSION);
        return EXIT_DONE;
    }
    (void)signal(SIGXFSZ, SIG_IGN); /* a failed write is reported, and cleaned up after */
    (void)signal(SIGCHLD, SIG_DFL); /* were it inherited as ignored, children would leave no exit status */
    kb_arena arena = {0};
    kb_args args = {.arena = &arena};
    kb_status status =
        help ? run(2, (char *[]){argv[2], help_flag, NULL}, &args) : run(argc - 1, argv + 1, &args);
    if (status)
        kb_report_failure(status, args.json);
    if (status && args.wrong_usage)
        fprintf(stderr, "Try 'kbake %s%s--help'.\n", args.command ? args.command->name : "",
                args.command ? " " : "");
    kb_arena_free(&arena);
    kb_end_if_interrupted();
    return !status ? EXIT_DONE : args.wrong_usage ? EXIT_USAGE : EXIT_FAILED;
}
