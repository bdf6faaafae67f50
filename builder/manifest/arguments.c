#include "manifest/arguments.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"

enum { DEEPEST_NESTING = 8 };

static const kb_argument_row gcc_rows[] = {
    {KB_ARG_INCLUDE_DIR, KB_TAKES_VALUE, "-I* --include-directory"},
    {KB_ARG_DEFINE, KB_TAKES_VALUE, "-D* --define-macro"},
    {KB_ARG_UNDEFINE, KB_TAKES_VALUE, "-U* --undefine-macro"},
    {KB_ARG_REFUSED, KB_IS_FLAG,
     "-include-pch -isystem-after -iprefix* -iwithprefix* -ivfsoverlay* -fmodule-file*"},
    {KB_ARG_SYSTEM_DIR, KB_TAKES_VALUE, "-isystem*"},
    {KB_ARG_PRE_INCLUDE, KB_TAKES_VALUE, "-include* --include"},
    {KB_ARG_PATH, KB_TAKES_VALUE, "-iquote* -idirafter* -imacros* -isysroot* --sysroot -B*"},
    {KB_ARG_HANDED_ON, KB_TAKES_VALUE, "-Wp,* -Xpreprocessor"},
    {KB_ARG_STD, KB_TAKES_VALUE, "-std --std"},
    {KB_ARG_LANGUAGE, KB_TAKES_VALUE, "-x*"},
    {KB_ARG_NO_CODE, KB_IS_FLAG, "-E -M -MM -cc1 -fsyntax-only"},
    {KB_ARG_DROPPED, KB_TAKES_VALUE, "-o -MF* -MT* -MQ* -MJ* -L* -l* -Xlinker -Xassembler -Xarch_host"},
    {KB_ARG_KEPT, KB_TAKES_VALUE, "-Xclang -mllvm -Xarch_* -Xoffload-linker --param -target"},
    {KB_ARG_DROPPED, KB_IS_FLAG, "-Wno-#* -Wno-error"},
    {KB_ARG_KEPT, KB_IS_FLAG, "-Wno-*"}, /* some of clang's warnings are errors unless they are turned off */
    {KB_ARG_DROPPED, KB_IS_FLAG,
     "-c -S -v -w -W* -R* -M* -g* -pg -m64 -pipe -pedantic* -shared -rdynamic -fPIC -fpic -fPIE -fpie -flto "
     "-fno-fat-lto-objects -ffat-lto-objects -fdiagnostics-* -fcolor-diagnostics -fmessage-length "
     "-fdebug-prefix-map -ffile-prefix-map -fmacro-prefix-map -ftime-* -save-temps -emit-llvm --driver-mode"},
    {KB_ARG_KEPT, KB_IS_FLAG, "*"},
    {0}};

typedef struct {
    kb_arena *arena;
    const char *dir;
    kb_response_files *files;
    kb_backend_id backend;
    const kb_command_ops *ops;
    bool too_deep;
    kb_arguments arguments;
    kb_word_groups *groups; /* NULL within what is handed on */
} reader;

/* `host` words have been handed on, and are in GCC's language. */
static void read_words(reader *r, const kb_strings *words, bool host, unsigned depth);

static void add_fault(reader *r, const char *cause) {
    KB_ADD(r->arena, r->arguments, (kb_argument){KB_ARG_FAULT, "", cause, false});
}

static const kb_argument_row *find_row(const kb_argument_row *rows, const char *word, size_t *out_length) {
    for (; rows->names; rows++)
        for (const char *name = rows->names; *name; name += strcspn(name, " "), name += *name == ' ') {
            size_t same = 0;
            while (word[same] && word[same] == name[same] && !strchr(" *", name[same]))
                same++;
            *out_length = same;
            if (name[same] == '*' || (strchr(" ", name[same]) && strchr("=", word[same])))
                return rows;
        }
    return NULL;
}

/* In lists and their response files, a backslash takes any character as it is, and only double quotes count.
 */
static kb_strings split_list(kb_arena *arena, const char *text, const char *separators, bool keep_quotes) {
    kb_strings pieces = {0};
    while (*(text += strspn(text, separators))) {
        kb_buf piece = {0};
        for (bool quoted = false; *text && (quoted || !strchr(separators, *text)); text++) {
            quoted ^= *text == '"';
            text += *text == '\\' && text[1];
            if (keep_quotes || *text != '"' || kb_ends_with(kb_buf_text(&piece), "\\"))
                kb_buf_add(&piece, text, 1);
        }
        kb_strings_add(arena, &pieces, kb_buf_take_text(&piece, arena));
    }
    return pieces;
}

static void read_shell_words(reader *r, const char *text, bool host, unsigned depth) {
    kb_strings words;
    if (kb_command_words(text, r->arena, &words))
        add_fault(r, kb_strdup(r->arena, kb_error()));
    else
        read_words(r, &words, host, depth + 1);
}

static void read_response_file(reader *r, const char *name, bool as_list, bool host, unsigned depth) {
    const char *path = kb_path_join(r->arena, r->dir, name), *text = "";
    size_t index = kb_map_get(&r->files->indexes, kb_bytes_of(path));
    if (index < r->files->texts.count) {
        text = r->files->texts.at[index];
    } else if (kb_read_text(path, r->arena, &text)) {
        add_fault(r, kb_format(r->arena, "a response file is needed: %s", kb_error()));
        return;
    } else {
        kb_map_add(r->arena, &r->files->indexes, kb_bytes_of(path), r->files->texts.count);
        kb_strings_add(r->arena, &r->files->paths, path);
        kb_strings_add(r->arena, &r->files->texts, text);
    }
    if (as_list) {
        kb_strings words = split_list(r->arena, text, " \t\n", false);
        read_words(r, &words, host, depth + 1);
    } else {
        read_shell_words(r, text, host, depth);
    }
}

/* The compiler puts the item in double quotes, and has a shell read that. It escapes the quotes in a macro
 * alone. */
static void add_item(reader *r, kb_argument argument) {
    kb_buf value = {0};
    for (const char *c = argument.value; *c; c++) {
        if (*c == '$' || *c == '`' || kb_starts_with(c, "\\\""))
            add_fault(r, kb_format(r->arena, "'%s %s' cannot be kept: %s lets a shell act on its '%c'",
                                   argument.name, argument.value,
                                   kb_compiling(r->backend)->tools[KB_ROLE_TOOLCHAIN].name, *c));
        c += *c == '\\' && c[1] && strchr("$`\\", c[1]);
        if (*c != '"' || argument.role == KB_ARG_DEFINE)
            kb_buf_add(&value, c, 1);
    }
    argument.value = kb_buf_take_text(&value, r->arena);
    KB_ADD(r->arena, r->arguments, argument);
}

static void read_list(reader *r, kb_argument list, unsigned depth) {
    kb_strings items = split_list(r->arena, list.value, ",", list.role != KB_ARG_RESPONSE_FILE);
    if (list.role == KB_ARG_HANDED_ON)
        read_shell_words(r, kb_join(r->arena, &items, " "), true, depth);
    else
        KB_EACH (item, items)
            if (list.role == KB_ARG_RESPONSE_FILE)
                read_response_file(r, *item, true, false, depth);
            else
                add_item(r, (kb_argument){list.role, list.name, *item, false});
}

/* Returns whether it took the next word too. */
static bool read_option(reader *r, const char *word, const char *next, bool host, unsigned depth) {
    size_t length;
    const kb_argument_row *found = host ? NULL : find_row(r->ops->rows, word, &length);
    bool unknown = found && found->role == KB_ARG_UNKNOWN;
    if (!found || unknown)
        found = find_row(gcc_rows, word, &length);
    if (!found)
        return false;
    kb_argument argument = {found->role, word, NULL, host || unknown};
    if (r->ops->to_host && kb_starts_with(word, "-Wno-"))
        return false;
    if (unknown && found->role == KB_ARG_KEPT) {
        KB_ADD(r->arena, r->arguments, (kb_argument){KB_ARG_UNKNOWN, word, NULL, false});
        return false;
    }
    bool apart = found->form != KB_IS_FLAG && (!word[length] || kb_starts_with(word, "-Xarch_"));
    if (apart && !next) {
        add_fault(r, kb_format(r->arena, "'%s' has no value", word));
        return false;
    }
    if (found->form != KB_IS_FLAG) {
        argument.name = apart ? word : kb_strndup(r->arena, word, length);
        argument.value = apart ? next : word + length + (word[length] == '=');
    }
    kb_word_groups *groups = r->groups;
    r->groups = found->role == KB_ARG_HANDED_ON ? NULL : groups;
    if (found->form == KB_TAKES_LIST) {
        read_list(r, argument, depth);
    } else if (found->role == KB_ARG_HANDED_ON && argument.value) {
        kb_strings words = kb_split(r->arena, argument.value, apart ? "" : ",");
        read_words(r, &words, argument.host, depth + 1);
    } else {
        KB_ADD(r->arena, r->arguments, argument);
    }
    r->groups = groups;
    return apart;
}

/* `first` is the first argument that the words gave. */
static void add_group(reader *r, kb_strings words, size_t first) {
    const kb_argument *only = r->arguments.count == first + 1 ? &r->arguments.at[first] : NULL;
    kb_argument meaning = {KB_ARG_KEPT, *words.at, NULL, false};
    if (**words.at != '-')
        meaning = (kb_argument){KB_ARG_INPUT, "", *words.at, false};
    else if (only && only->role != KB_ARG_FAULT && kb_starts_with(*words.at, only->name))
        meaning = *only;
    KB_ADD(r->arena, *r->groups, (kb_word_group){words, meaning});
}

static void read_words(reader *r, const kb_strings *words, bool host, unsigned depth) {
    if (depth > DEEPEST_NESTING) {
        add_fault(r, "its response files are nested too deeply; does one name itself?");
        r->too_deep = true;
    }
    for (size_t i = 0; !r->too_deep && i < words->count; i++) {
        const char *word = words->at[i];
        size_t start = i, arguments = r->arguments.count, groups = r->groups ? r->groups->count : 0;
        if (*word == '@')
            read_response_file(r, word + 1, false, host, depth);
        else if (*word == '-')
            i += read_option(r, word, i + 1 < words->count ? words->at[i + 1] : NULL, host, depth);
        else if (*word && !strpbrk(word, "./"))
            add_fault(
                r, kb_format(r->arena, "'%s' is no file, nor the value of an option that kbake knows", word));
        if (r->groups && r->groups->count == groups)
            add_group(r, (kb_strings){words->at + start, i + 1 - start, 0}, arguments);
    }
}

kb_arguments kb_read_arguments(const kb_strings *words, kb_backend_id backend, const char *dir,
                               kb_response_files *files, kb_arena *arena, kb_word_groups *out_groups) {
    reader r = {.arena = arena,
                .dir = dir,
                .files = files,
                .backend = backend,
                .ops = kb_backends[backend].commands,
                .groups = out_groups};
    read_words(&r, words, false, 0);
    return r.arguments;
}
