#include "manual.h"

#include "base/text.h"

/* Text that troff shows as it is, and that can be copied into a shell. */
static void add_text(kb_buf *out, const char *text) {
    for (const char *c = text; *c; c++) {
        if (*c == '.' && (!out->size || out->data[out->size - 1] == '\n'))
            kb_buf_puts(out, "\\&");
        const char *escape = *c == '-' ? "\\-" : *c == '\\' ? "\\e" : *c == '\'' ? "\\(aq" : NULL;
        kb_buf_add(out, escape ? escape : c, escape ? strlen(escape) : 1);
    }
}

static void add_between(kb_buf *out, const char *before, const char *text, const char *after) {
    kb_buf_puts(out, before);
    add_text(out, text);
    kb_buf_puts(out, after);
}

/* There is no date, so that a build is reproducible. */
static void add_title(kb_buf *out, const char *name, int section, const char *summary) {
    kb_buf_printf(out, ".TH %s %d \"\" \"kbake " KBAKE_VERSION "\" \"kbake manual\"\n.nr HY 0\n.nh\n.ad l\n",
                  name, section);
    add_between(out, ".SH NAME\n", name, " \\- ");
    add_between(out, "", summary, "\n");
}

void kb_write_program_page(kb_buf *out) {
    add_title(out, "kbake", 1, "compile GPU kernel variants ahead of time into a signed archive");
    kb_buf_puts(
        out,
        ".SH SYNOPSIS\n\\fBkbake\\fR \\fICOMMAND\\fR [\\fIARGUMENT\\fR...]\n.br\n"
        "\\fBkbake \\-\\-help\\fR | \\fB\\-\\-version\\fR\n"
        ".SH DESCRIPTION\n"
        "A JSON manifest describes a matrix of CUDA or HIP modules, architectures, floating-point modes,\n"
        "launch bounds and constants. \\fBkbake\\fR compiles it into an archive, with no GPU, and signs it.\n"
        "An application loads the variant that fits its device with \\fBlibkbake\\fR(3).\n"
        ".SH COMMANDS\n");
    for (const kb_command *const *command = kb_commands; *command; command++) {
        add_between(out, ".TP\n\\fBkbake\\-", (*command)->name, "\\fR(1)\n");
        add_between(out, "", (*command)->summary, ".\n");
    }
    add_between(out, ".SH EXAMPLES\n.EX\n",
                "kbake init kernels/*.cu\n"
                "kbake keygen -o release\n"
                "kbake build kbake.json -o app.kba --key release.key\n"
                "kbake verify app.kba --trust release.pub\n",
                ".EE\n");
    kb_buf_puts(out,
                ".SH EXIT STATUS\n0 when done, 1 on failure, 2 on wrong usage.\n"
                ".SH ENVIRONMENT\n\\fBlibkbake\\fR(3) names each \\fBKBAKE_\\fR variable beside its option.\n"
                ".SH FILES\nUnder the installation's prefix:\n"
                ".TP\n\\fIshare/doc/kbake/\\fR\nThe manual.\n"
                ".TP\n\\fIshare/kbake/\\fR\n"
                "Applications' archives, the manifest's schema, target tables, examples and CI templates.\n"
                ".SH SEE ALSO\n\\fBlibkbake\\fR(3)\n");
}

static void add_option(kb_buf *out, const kb_option *option) {
    add_between(out, "\\fB\\-\\-", option->name, "\\fR");
    if (option->value)
        add_between(out, " \\fI", option->value, "\\fR");
}

void kb_write_command_page(kb_buf *out, const kb_command *command, kb_arena *arena) {
    kb_option_list options = kb_manual_options(command, arena);
    add_title(out, kb_format(arena, "kbake-%s", command->name), 1, command->summary);
    add_between(out, ".SH SYNOPSIS\n\\fBkbake ", command->name, "\\fR\n");
    if (command->operands && !command->runs_operands)
        add_between(out, "\\fI", command->operands, "\\fR\n");
    KB_EACH (option, options)
        if (option->flags & KB_REQUIRED) {
            add_option(out, option);
            kb_buf_puts(out, "\n");
        }
    kb_buf_puts(out, "[\\fIOPTION\\fR...]\n");
    if (command->runs_operands)
        add_between(out, "\\fI", command->operands, "\\fR\n");
    if (command->tail)
        add_between(out, "\\fB\\-\\-\\fR \\fI", command->tail, "\\fR\n");
    kb_buf_puts(out, ".SH OPTIONS\n");
    KB_EACH (option, options) {
        kb_buf_puts(out, ".TP\n");
        if (option->letter)
            kb_buf_printf(out, "\\fB\\-%c\\fR, ", option->letter);
        add_option(out, option);
        add_between(out, "\n", option->help, option->flags & KB_REPEATS ? " (may be repeated)\n" : "\n");
    }
    kb_buf_puts(out, ".SH SEE ALSO\n\\fBkbake\\fR(1)\n");
}

/* A comment's lines without their frame. */
static void add_prose(kb_buf *out, const char *comment, kb_arena *arena) {
    kb_strings lines = kb_split(arena, comment, "\n");
    KB_EACH (line, lines) {
        const char *text = *line + strspn(*line, " /*");
        add_between(out, "", kb_trim(arena, text, strlen(text)), *text ? "\n" : ".sp\n");
    }
}

/* One paragraph of the header: a comment, declarations, or a comment and then declarations. */
static void add_paragraph(kb_buf *out, const char *text, kb_arena *arena) {
    static const char marker[] = "KBAKE_API ";
    const char *end = kb_starts_with(text, "/*") ? strstr(text, "*/") : NULL;
    const char *comment = kb_trim(arena, text, end ? (size_t)(end - text) : 0);
    const char *code = end ? end + 2 + strspn(end + 2, "\n") : text;
    if (kb_starts_with(code, marker)) {
        kb_strings words = kb_split(arena, code + strlen(marker), " \n");
        add_between(out, ".PP\n\\fB", kb_join(arena, &words, " "), "\\fR\n.RS 4\n");
        add_prose(out, comment, arena);
        kb_buf_puts(out, ".RE\n");
        return;
    }
    if (*comment) {
        kb_buf_puts(out, ".PP\n");
        add_prose(out, comment, arena);
    }
    if (*code && *code != '#')
        add_between(out, ".PP\n.EX\n", code, "\n.EE\n");
}

void kb_write_library_page(kb_buf *out, const char *header, kb_arena *arena) {
    add_title(out, "libkbake", 3, "load GPU kernel variants from a signed archive");
    add_between(out, ".SH SYNOPSIS\n.EX\n",
                "#include <kbake/kbake.h>\ncc app.c $(pkg-config --cflags --libs kbake)\n",
                ".EE\n.SH DESCRIPTION\n");
    for (const char *end; (end = strstr(header, "\n\n")); header = end + 2)
        add_paragraph(out, kb_strndup(arena, header, (size_t)(end - header)), arena);
    kb_buf_puts(out, ".SH SEE ALSO\n\\fBkbake\\fR(1)\n");
}
