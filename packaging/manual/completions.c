#include "manual.h"

typedef enum { NOTHING, FILES, FOLDERS, CHOICES } value_kind;

/* What to offer for an option's value, judged by how --help spells it. */
static value_kind kind_of(const kb_option *option) {
    static const char *const file_words[] = {".", "FILE", "PATH", "LOG", "IMAGE", "KEY", "COMMAND"};
    if (strchr(option->value, '|'))
        return CHOICES;
    if (strstr(option->value, "DIR"))
        return FOLDERS;
    for (size_t i = 0; i < KB_COUNT(file_words); i++)
        if (strstr(option->value, file_words[i]))
            return FILES;
    return option->letter == 'o' ? FILES : NOTHING;
}

static const char *choices_of(const kb_option *option, kb_arena *arena) {
    kb_strings words = kb_split(arena, option->value, "|");
    return kb_join(arena, &words, " ");
}

/* For the inside of single quotes, in all three shells. The characters of `special` get a backslash. */
static const char *quoted(const char *text, const char *special, kb_arena *arena) {
    kb_buf out = {0};
    for (const char *c = text; *c; c++)
        kb_buf_printf(&out, "%s%c", *c == '\'' ? "'\\'" : strchr(special, *c) ? "\\" : "", *c);
    return kb_buf_take_text(&out, arena);
}

static void add_bash_command(kb_buf *out, const kb_command *command, kb_arena *arena) {
    static const char *const offers[] = {
        [NOTHING] = "", [FILES] = "compopt -o default; ", [FOLDERS] = "compopt -o dirnames; "};
    kb_option_list options = kb_manual_options(command, arena);
    kb_buf_printf(out, "    %s)\n        case $previous in\n", command->name);
    KB_EACH (option, options) {
        if (!option->value)
            continue;
        value_kind kind = kind_of(option);
        kb_buf_printf(out, "        --%s%s) %sreturn ;;\n", option->name,
                      option->letter ? kb_format(arena, " | -%c", option->letter) : "",
                      kind == CHOICES ? kb_format(arena, "_kbake_offer '%s'; ", choices_of(option, arena))
                                      : offers[kind]);
    }
    kb_buf_puts(out, "        esac\n        options='");
    KB_EACH (option, options)
        kb_buf_printf(out, " --%s", option->name);
    kb_buf_puts(out, "'\n        ;;\n");
}

void kb_write_bash(kb_buf *out, kb_arena *arena) {
    kb_buf_puts(
        out,
        "# shellcheck shell=bash\n"
        "_kbake_offer() {\n"
        "    mapfile -t COMPREPLY < <(compgen -W \"$1\" -- \"$current\")\n"
        "}\n\n"
        "_kbake() {\n"
        "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} options=\n"
        "    COMPREPLY=()\n"
        "    # Bash makes three words of --name=value.\n"
        "    if [[ $current == = ]]; then\n"
        "        current=\n"
        "    elif [[ $previous == = ]]; then\n"
        "        previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
        "    fi\n"
        "    if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then\n"
        "        _kbake_offer '--help --version help");
    for (const kb_command *const *command = kb_commands; *command; command++)
        kb_buf_printf(out, " %s", (*command)->name);
    kb_buf_puts(out, "'\n        return\n    fi\n    case ${COMP_WORDS[1]} in\n");
    for (const kb_command *const *command = kb_commands; *command; command++)
        add_bash_command(out, *command, arena);
    kb_buf_puts(out,
                "    esac\n"
                "    if [[ $current == -* ]]; then\n"
                "        _kbake_offer \"$options\"\n"
                "    else\n"
                "        compopt -o default\n"
                "    fi\n"
                "}\n\n"
                "complete -F _kbake kbake\n");
}

static void add_zsh_option(kb_buf *out, const kb_option *option, const char *spelling, kb_arena *arena) {
    static const char *const offers[] = {[NOTHING] = " ", [FILES] = "_files", [FOLDERS] = "_files -/"};
    kb_buf_printf(out, "        '%s%s[%s]", option->flags & KB_REPEATS ? "*" : "", spelling,
                  quoted(option->help, "[]\\", arena));
    if (option->value) {
        value_kind kind = kind_of(option);
        kb_buf_printf(out, ":%s:%s", quoted(option->value, ":", arena),
                      kind == CHOICES ? kb_format(arena, "(%s)", choices_of(option, arena)) : offers[kind]);
    }
    kb_buf_puts(out, "' \\\n");
}

void kb_write_zsh(kb_buf *out, kb_arena *arena) {
    kb_buf_puts(
        out,
        "#compdef kbake\n\nif ((CURRENT == 2)) || [[ $words[2] == help ]]; then\n    local -a names=(\n");
    for (const kb_command *const *command = kb_commands; *command; command++)
        kb_buf_printf(out, "        '%s:%s'\n", (*command)->name, quoted((*command)->summary, "", arena));
    kb_buf_puts(out,
                "    )\n    _describe command names\n    return\nfi\n\nshift words\n((CURRENT--))\ncase "
                "$words[1] in\n");
    for (const kb_command *const *command = kb_commands; *command; command++) {
        kb_option_list options = kb_manual_options(*command, arena);
        kb_buf_printf(out, "%s)\n    _arguments -S \\\n", (*command)->name);
        KB_EACH (option, options) {
            add_zsh_option(out, option, kb_format(arena, "--%s%s", option->name, option->value ? "=" : ""),
                           arena);
            if (option->letter)
                add_zsh_option(out, option,
                               kb_format(arena, "-%c%s", option->letter, option->value ? "+" : ""), arena);
        }
        kb_buf_puts(out, "        '*:file:_files'\n    ;;\n");
    }
    kb_buf_puts(out, "esac\n");
}

static const char *fish_offer(const kb_option *option, kb_arena *arena) {
    static const char *const offers[] = {
        [NOTHING] = " -x", [FILES] = " -r -F", [FOLDERS] = " -x -a '(__fish_complete_directories)'"};
    if (!option->value)
        return "";
    value_kind kind = kind_of(option);
    return kind == CHOICES ? kb_format(arena, " -x -a '%s'", choices_of(option, arena)) : offers[kind];
}

void kb_write_fish(kb_buf *out, kb_arena *arena) {
    kb_buf_puts(out,
                "function __kbake_command_is\n"
                "    set -l words (commandline -opc)\n"
                "    contains -- \"$words[2]\" $argv\n"
                "end\n\n");
    for (const kb_command *const *command = kb_commands; *command; command++) {
        kb_option_list options = kb_manual_options(*command, arena);
        kb_buf_printf(out, "complete -c kbake -n '__kbake_command_is \"\" help' -f -a %s -d '%s'\n",
                      (*command)->name, quoted((*command)->summary, "\\", arena));
        KB_EACH (option, options)
            kb_buf_printf(out, "complete -c kbake -n '__kbake_command_is %s' -l %s%s%s -d '%s'\n",
                          (*command)->name, option->name,
                          option->letter ? kb_format(arena, " -s %c", option->letter) : "",
                          fish_offer(option, arena), quoted(option->help, "\\", arena));
    }
}
