/* A link: it joins relocatable objects into one unit, and puts hooks before host code that has no stub. */
#include "wrap/wrap.h"

#include "base/text.h"
#include "util/output.h"

#include <ar.h>
#include <elf.h>
#include <fcntl.h>

typedef struct {
    kb_wrap *w;
    const char *output;
    kb_strings files; /* its objects and static libraries */
    bool has_sources;
    kb_symbols symbols;
    kb_strings members; /* the identities of the relocatable objects that no device link has taken yet */
    bool has_relocatable;
    kb_stub stub;
} linking;

/* Linker scripts and shared libraries have no code to hook. */
static void add_file(linking *l, const char *path) {
    Elf64_Ehdr start;
    int fd = kb_is_file(path) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0 && kb_read_at(fd, &start, sizeof start, 0) &&
        (memcmp(&start, ARMAG, SARMAG) == 0 || memcmp(&start, "!<thin>\n", SARMAG) == 0 ||
         (memcmp(start.e_ident, ELFMAG, SELFMAG) == 0 && start.e_type == ET_REL)))
        kb_strings_add(l->w->arena, &l->files, path);
    kb_close_all(&fd, 1);
}

static void add_library(linking *l, const char *name, const kb_strings *dirs) {
    kb_arena *arena = l->w->arena;
    KB_EACH (dir, *dirs) {
        const char *path =
            *name == ':' ? kb_path_join(arena, *dir, name + 1) : kb_format(arena, "%s/lib%s.a", *dir, name);
        bool shared = *name != ':' && kb_is_file(kb_format(arena, "%s/lib%s.so", *dir, name)) &&
                      !kb_wrap_has(l->w, "-static -Wl,-Bstatic");
        if (!shared)
            add_file(l, path);
        if (shared || kb_is_file(path))
            return;
    }
}

static void find_files(linking *l) {
    kb_arena *arena = l->w->arena;
    kb_strings dirs = {0}, libraries = {0};
    KB_EACH (group, l->w->groups) {
        const kb_argument *meaning = &group->meaning;
        kb_strings pieces = kb_split(arena, meaning->value ? meaning->value : meaning->name, ",");
        size_t before = l->files.count;
        if (kb_is_option(group, "-L --library-path"))
            kb_strings_extend(arena, &dirs, &pieces);
        else if (kb_is_option(group, "-l --library"))
            kb_strings_extend(arena, &libraries, &pieces);
        else if (kb_starts_with_any(meaning->name, "-Wl, -Xlinker --linker-options"))
            KB_EACH (piece, pieces)
                add_file(l, *piece);
        if (meaning->role != KB_ARG_INPUT || !meaning->value)
            continue;
        add_file(l, meaning->value);
        l->has_sources |= l->files.count == before && !strstr(kb_basename(meaning->value), ".so");
    }
    KB_EACH (name, libraries)
        add_library(l, *name, &dirs);
}

/* Another linker than the objects' compiler leaves them be, and so says that their device link is missing. */
static void find_members(linking *l) {
    kb_backend_id backend = kb_backend_of_program(l->w->compiler);
    kb_map linked = {0};
    KB_EACH (symbol, l->symbols.defined)
        if (kb_starts_with(*symbol, KB_LINK_PREFIX))
            kb_map_mark(l->w->arena, &linked, *symbol + strlen(KB_LINK_PREFIX));
    KB_EACH (symbol, l->symbols.defined) {
        if (!kb_starts_with(*symbol, KB_MEMBER_PREFIX))
            continue;
        const char *identity = *symbol + strlen(KB_MEMBER_PREFIX);
        l->has_relocatable = true;
        if (backend < KB_BACKENDS && kb_starts_with(identity, kb_backend_name(backend)) &&
            !kb_map_has(&linked, identity))
            kb_strings_add(l->w->arena, &l->members, identity);
    }
}

static kb_status add_device_link(linking *l) {
    kb_wrap *w = l->w;
    kb_digest digest = kb_sha256(kb_bytes_of(kb_join(w->arena, &l->members, " ")));
    const char *identity = kb_digest_text(w->arena, digest, sizeof digest);
    if (w->keeps_code)
        kb_warn("%s: --keep-code does not keep relocatable code", l->output);
    kb_stub_add_unit(&l->stub, w->backend, "linked_unit", identity, kb_basename(l->output), false);
    KB_EACH (member, l->members) {
        kb_buf_printf(&l->stub.text,
                      "extern kb_stub_unit " KB_LINK_PREFIX "%s __attribute__((alias(\"linked_unit\")));\n",
                      *member);
        if (w->ops->links_all_members)
            kb_buf_printf(&l->stub.text,
                          "extern HIDDEN char " KB_MEMBER_PREFIX
                          "%s;\n"
                          "__attribute__((used)) static char *wanted_%s = &" KB_MEMBER_PREFIX "%s;\n",
                          *member, *member, *member);
    }
    return kb_wrap_note(w, l->output,
                        json_pack("{s:s, s:o, s:o}", "identity", identity, "output", kb_json_text(l->output),
                                  "members", kb_json_strings(&l->members)));
}

/* What sources in the command call is not known, so beside wrapped code they get every hook. */
static kb_strings names_to_hook(const linking *l, const kb_wrap_ops *ops) {
    kb_arena *arena = l->w->arena;
    kb_strings names = {0}, suffixes = kb_split(arena, ops->stream_suffixes, " ");
    bool is_used = false;
    KB_EACH (symbol, l->symbols.undefined) {
        const kb_hook *hook = kb_find_hook(ops, *symbol, arena);
        is_used |= hook != NULL;
        if (hook && hook->kind >= KB_HOOK_USE)
            kb_strings_add(arena, &names, *symbol);
    }
    kb_strings_add(arena, &suffixes, "");
    for (const kb_hook *hook = ops->hooks; l->has_sources && is_used && hook->names; hook++) {
        kb_strings all = kb_split(arena, hook->kind >= KB_HOOK_USE ? hook->names : "", " ");
        KB_EACH (name, all)
            KB_EACH (suffix, suffixes)
                kb_strings_add(arena, &names, kb_format(arena, "%s%s", *name, *suffix));
    }
    kb_strings_sort(&names);
    return names;
}

static kb_strings add_hooks(linking *l) {
    kb_strings options = {0};
    KB_EACH_WITH (backend, wrap) {
        kb_strings names = names_to_hook(l, kb_backends[backend].wrap);
        KB_EACH (name, names) {
            if (!kb_strings_have(&l->symbols.undefined, *name)) /* this runtime may lack it */
                kb_buf_printf(&l->stub.text, "#pragma weak __real_%s\n", *name);
            kb_stub_add_hook(&l->stub, kb_backends[backend].wrap, *name, true);
            kb_wrap_add(l->w, &options, "-Xlinker", kb_format(l->w->arena, "--wrap=%s", *name), NULL);
        }
    }
    return options;
}

static bool links_device_code(const kb_wrap *w, const kb_word_group *group) {
    (void)w;
    return group->meaning.role == KB_ARG_RDC || group->meaning.role == KB_ARG_LTO;
}

/* The compiler still links what was not wrapped. */
static kb_status link_device_code(linking *l, const kb_strings *words) {
    kb_wrap *w = l->w;
    const char *stub = NULL, *joined = kb_wrap_temp(w, ".o");
    kb_strings joining = {0};
    kb_bytes object;
    KB_TRY(l->members.count ? kb_stub_compile(&l->stub, &stub) : KBAKE_OK);
    KB_TRY(kb_wrap_run(w, words));
    if (!stub)
        return KBAKE_OK;
    kb_wrap_add(w, &joining, "ld", "-r", "-o", joined, stub, kb_path_join(w->arena, w->dir, l->output), NULL);
    KB_TRY(kb_wrap_run(w, &joining));
    KB_TRY(kb_read_file(joined, KB_MAX_BLOB, w->arena, &object));
    return kb_write_file(l->output, object, 0666);
}

static kb_status run(linking *l, bool device_only) {
    kb_wrap *w = l->w;
    find_files(l);
    KB_TRY(kb_wrap_symbols(w, &l->files, &l->symbols));
    find_members(l);
    KB_TRY(l->members.count ? add_device_link(l) : kb_wrap_note(w, l->output, NULL));
    kb_group_test left_out = l->has_relocatable ? links_device_code : NULL;
    kb_strings given = kb_wrap_words(w, left_out), words = {0};
    if (device_only)
        return link_device_code(l, &given);
    kb_strings options = add_hooks(l);
    const char *stub = NULL;
    if (!options.count && !l->members.count)
        return kb_wrap_run(w, &given);
    KB_TRY(kb_stub_compile(&l->stub, &stub));
    kb_strings_extend(w->arena, &words, &w->program);
    kb_strings_add(w->arena, &words, stub);
    kb_strings_extend(w->arena, &words, &options);
    kb_wrap_add_groups(w, &words, left_out);
    return kb_wrap_run(w, &words);
}

kb_status kb_wrap_link(kb_wrap *w, bool device_only) {
    linking l = {.w = w,
                 .output = w->output     ? w->output
                           : device_only ? "a_dlink.o"
                                         : "a.out",
                 .stub = kb_stub_start(w)};
    kb_status status = run(&l, device_only);
    kb_buf_free(&l.stub.text);
    return status ? status : kb_wrap_mend_link_dependencies(w);
}
