/* A command's options as a unit's fields, with paths that hold in another checkout. */
#include "manifest/commands.h"

#include "base/text.h"
#include "manifest/fields.h"

typedef struct {
    kb_arena *arena;
    kb_layout *layout;
    kb_compile_command *command;
    kb_unit *unit;
    const kb_command_ops *ops;
    const char *root; /* of the project */
    kb_map macros;
    kb_strings dirs, system_dirs, pre_includes;
    bool forwards, has_unknown;
} recipe;

static const char *real_dir(kb_layout *layout, const char *path) {
    size_t index = kb_map_add(layout->arena, &layout->known, kb_bytes_of(path), layout->real_dirs.count);
    if (index == layout->real_dirs.count) {
        const char *real = kb_is_dir(path) ? kb_real_path(layout->arena, path) : NULL;
        kb_strings_add(layout->arena, &layout->real_dirs, real ? real : "");
    }
    return index < layout->real_dirs.count ? layout->real_dirs.at[index] : "";
}

const char *kb_layout_file(kb_layout *layout, const char *dir, const char *path) {
    kb_arena *arena = layout->arena;
    path = kb_path_join(arena, dir, path);
    const char *real = real_dir(layout, kb_dirname(arena, path));
    return kb_path_normal(arena, *real ? kb_path_join(arena, real, kb_basename(path)) : path);
}

/* The length of the folders that two absolute paths share: 0 if that is only the root. */
static size_t shared_length(const char *a, const char *b) {
    size_t shared = 0;
    for (size_t i = 1;; i++) {
        if (strchr("/", a[i]) && strchr("/", b[i]))
            shared = i;
        if (!a[i] || a[i] != b[i])
            return shared;
    }
}

static bool is_below(const char *path, const char *dir) {
    return shared_length(path, dir) == strlen(dir);
}

const char *kb_layout_relative(const kb_layout *layout, const char *path) {
    size_t shared = shared_length(layout->base, path);
    kb_buf relative = {0};
    kb_buf_puts(&relative, ".");
    for (const char *c = layout->base + shared; *c; c++)
        kb_buf_puts(&relative, *c == '/' && c[1] ? "/.." : "");
    kb_buf_puts(&relative, path + shared);
    return kb_path_normal(layout->arena, kb_buf_take_text(&relative, layout->arena));
}

/* The folder that holds the manifest, the source and the build, as far as they lie together. */
static const char *find_root(const kb_layout *layout, const kb_compile_command *command) {
    const char *others[] = {command->source, command->dir};
    size_t length = strlen(layout->base);
    for (size_t i = 0; i < KB_COUNT(others); i++) {
        size_t shared = shared_length(layout->base, others[i]);
        length = shared && shared < length ? shared : length;
    }
    return kb_strndup(layout->arena, layout->base, length);
}

static kb_status add_path(recipe *r, const char *path, kb_strings *list) {
    path = is_below(path, r->root) ? kb_layout_relative(r->layout, path) : path;
    kb_strings_add(r->arena, list, path);
    if (!kb_check_path(r->arena, path))
        return KBAKE_OK;
    return kb_fail(KBAKE_ERROR_FORMAT, "%s: %s", path, kb_error());
}

static bool is_toolkit_dir(recipe *r, const char *dir) {
    const char *name = kb_basename(dir);
    if (r->ops->toolkit_subfolder && kb_same(name, r->ops->toolkit_subfolder))
        dir = kb_dirname(r->arena, dir);
    else if (!kb_same(name, "include"))
        return false;
    if (!*real_dir(r->layout, kb_path_join(r->arena, dir, r->ops->toolkit_mark)))
        return false;
    /* The headers of another installation than the compiler's are a choice. */
    const char *compiler = kb_find_program(r->arena, r->command->compiler);
    const char *real = compiler && !r->command->bare ? kb_real_path(r->arena, compiler) : NULL;
    return !real || is_below(dir, kb_dirname(r->arena, kb_dirname(r->arena, real)));
}

/* Compilers pass over a folder that is absent, one of their own, and the -I of a system folder. */
static kb_strings searched(recipe *r, const kb_strings *dirs, kb_map *seen) {
    kb_strings kept = {0};
    KB_EACH (dir, *dirs) {
        const char *real = real_dir(r->layout, kb_path_join(r->arena, r->command->dir, *dir));
        if (*real && !kb_same(real, "/usr/include") && !kb_same(real, "/usr/local/include") &&
            kb_map_mark(r->arena, seen, real) && !is_toolkit_dir(r, real))
            kb_strings_add(r->arena, &kept, real);
    }
    return kept;
}

/* Where the compiler would find it; by its name alone if that is among the compiler's own headers. */
static kb_status add_pre_include(recipe *r, const char *name, const kb_strings *dirs) {
    for (size_t i = 0; i <= dirs->count; i++) {
        const char *path = kb_layout_file(r->layout, i ? dirs->at[i - 1] : r->command->dir, name);
        if (*name == '/' || kb_is_file(path))
            return add_path(r, path, &r->unit->pre_includes);
    }
    kb_strings_add(r->arena, &r->unit->pre_includes, name);
    return kb_check_path(r->arena, name);
}

static kb_status add_includes(recipe *r) {
    kb_map seen = {0};
    kb_strings system = searched(r, &r->system_dirs, &seen), stored = searched(r, &r->dirs, &seen);
    /* The project's own system folders are stored too, and so are those before them, to keep the order. */
    size_t own = system.count;
    while (own && !is_below(system.at[own - 1], r->root))
        own--;
    for (size_t i = 0; i < system.count; i++)
        kb_strings_add(r->arena, i < own ? &stored : &r->unit->system_include_dirs, system.at[i]);
    KB_EACH (dir, stored)
        KB_TRY(add_path(r, *dir, &r->unit->include_dirs));
    KB_EACH (name, r->pre_includes)
        KB_TRY(add_pre_include(r, *name, &stored));
    return KBAKE_OK;
}

static void add_option(recipe *r, const char *word, bool host) {
    kb_strings_add(r->arena, &r->unit->options,
                   host ? kb_format(r->arena, "%s%s", r->ops->to_host, word) : word);
}

/* A comma would end an option that is handed on. */
static kb_status check_word(const char *word, bool host) {
    return kb_check_option_text(word) || strchr(word, ' ') || (host && strchr(word, ','))
               ? kb_fail(KBAKE_ERROR_FORMAT,
                         "it has a character that a shell or the compiler would take apart")
               : KBAKE_OK;
}

static kb_status keep_word(recipe *r, const char *word, bool host) {
    const char *value = strrchr(word, '='), *field = kb_option_field(r->arena, word);
    KB_TRY(check_word(word, host));
    if (field)
        return kb_fail(KBAKE_ERROR_FORMAT, "it hides what kbake must know for the field '%s'", field);
    if (value && value[1] != '/' && strchr(value, '/'))
        return kb_fail(KBAKE_ERROR_FORMAT, "it has a relative path, and kbake compiles in another folder");
    add_option(r, word, host);
    return KBAKE_OK;
}

/* Of the options of a compiler's stages. */
static bool only_reports(const char *option) {
    const char *name = option + strspn(option, "-");
    return name > option &&
           (kb_has_word("v verbose Werror display_error_number", name) || kb_starts_with(name, "warn"));
}

static kb_status keep(recipe *r, const kb_argument *argument) {
    const char *name = argument->name;
    if (argument->value && r->ops->to_host && !argument->host) {
        kb_strings values = kb_split(r->arena, argument->value, " ");
        KB_EACH (value, values)
            if (!only_reports(*value))
                KB_TRY(keep_word(
                    r, kb_format(r->arena, "%s%s%s", name, kb_same(name, "-O") ? "" : "=", *value), false));
        return KBAKE_OK;
    }
    KB_TRY(keep_word(r, name, argument->host));
    return argument->value ? keep_word(r, argument->value, argument->host) : KBAKE_OK;
}

static kb_status keep_path(recipe *r, const kb_argument *argument) {
    kb_strings words = {0};
    kb_strings_add(r->arena, &words, argument->name);
    KB_TRY(add_path(r, kb_layout_file(r->layout, r->command->dir, argument->value), &words));
    KB_EACH (word, words) {
        KB_TRY(check_word(*word, argument->host));
        add_option(r, *word, argument->host);
    }
    return KBAKE_OK;
}

static kb_status define(recipe *r, const char *text) {
    size_t length = strcspn(text, "=");
    kb_define macro = {kb_strndup(r->arena, text, length), KB_DEFINE_TEXT,
                       text[length] ? text + length + 1 : "1"};
    KB_TRY(kb_check_define(r->arena, &macro));
    kb_put_define(r->arena, &r->macros, &r->unit->defines, macro);
    return KBAKE_OK;
}

/* The option stays, for a macro that the compiler defines. */
static kb_status undefine(recipe *r, const char *name) {
    if (!kb_is_identifier(name))
        return kb_fail(KBAKE_ERROR_FORMAT, "'%s' is not a macro's name", name);
    kb_put_define(r->arena, &r->macros, &r->unit->defines, (kb_define){name, KB_DEFINE_TEXT, NULL});
    add_option(r, kb_format(r->arena, "-U%s", name), false);
    return KBAKE_OK;
}

static kb_status set_std(recipe *r, const char *std, bool host) {
    const char *option = kb_format(r->arena, "-std=%s", std);
    bool gnu = r->ops->to_host && kb_starts_with(std, "gnu++"); /* only the host compiler knows these */
    KB_TRY(check_word(option, true));
    if (!strstr(std, "++"))
        return kb_fail(KBAKE_ERROR_FORMAT, "it is no standard of C++");
    if (gnu || host)
        add_option(r, option, true);
    if (!host)
        r->unit->std = gnu ? kb_format(r->arena, "c%s", std + strlen("gnu")) : std;
    return KBAKE_OK;
}

static kb_status apply(recipe *r, const kb_argument *argument) {
    const char *value = argument->value ? argument->value : "";
    switch (argument->role) {
    case KB_ARG_UNKNOWN:
        r->has_unknown = true;
        return keep(r, argument);
    case KB_ARG_KEPT:
        return keep(r, argument);
    case KB_ARG_PATH:
        return keep_path(r, argument);
    case KB_ARG_DEFINE:
        return define(r, value);
    case KB_ARG_UNDEFINE:
        return undefine(r, value);
    case KB_ARG_STD:
        return set_std(r, value, argument->host);
    case KB_ARG_INCLUDE_DIR:
        kb_strings_add(r->arena, &r->dirs, value);
        break;
    case KB_ARG_SYSTEM_DIR:
        kb_strings_add(r->arena, &r->system_dirs, value);
        break;
    case KB_ARG_PRE_INCLUDE:
        kb_strings_add(r->arena, &r->pre_includes, value);
        break;
    case KB_ARG_RDC:
        if (r->unit->link != KB_LTO)
            r->unit->link =
                kb_same(value, "false") || kb_starts_with(argument->name, "-fno-") ? KB_WHOLE : KB_RDC;
        break;
    case KB_ARG_LTO:
        r->unit->link = KB_LTO;
        break;
    case KB_ARG_HOST_COMPILER:
        r->command->host_compiler = value;
        break;
    case KB_ARG_FORWARD_UNKNOWN:
        r->forwards = true;
        break;
    case KB_ARG_REFUSED:
        return kb_fail(KBAKE_ERROR_FORMAT, "kbake cannot compile in that way");
    default:
        break;
    }
    return KBAKE_OK;
}

kb_status kb_read_recipe(const kb_arguments *arguments, kb_layout *layout, kb_compile_command *command) {
    kb_unit *unit = &command->unit;
    recipe r = {layout->arena,
                layout,
                command,
                unit,
                kb_backends[unit->backend].commands,
                .root = find_root(layout, command)};
    if (command->bare && r.ops->bare_options)
        unit->options = kb_split(r.arena, r.ops->bare_options, " ");
    for (int host = 1; host >= 0; host--) /* the host compiler's come first */
        KB_EACH (argument, *arguments) {
            if (argument->role == KB_ARG_FAULT)
                return kb_fail(KBAKE_ERROR_FORMAT, "%s", argument->value);
            if (argument->host == host && apply(&r, argument))
                return kb_fail(KBAKE_ERROR_FORMAT, "'%s%s%s' cannot be kept: %s", argument->name,
                               argument->value ? " " : "", argument->value ? argument->value : "",
                               kb_error());
        }
    if (r.forwards && r.has_unknown)
        add_option(&r, r.ops->unknown_to_host, false);
    size_t defined = 0;
    KB_EACH (macro, unit->defines)
        if (macro->value)
            unit->defines.at[defined++] = *macro;
    unit->defines.count = defined;
    KB_TRY(add_path(&r, command->source, &unit->sources));
    return add_includes(&r);
}
