/* `kbake wrap`: one command of an application's build, as the files of this folder share it.
 *
 * Each object gets a stub between its code and the vendor's runtime, and so any linker can link it. Only a
 * device link must come through here too. */
#ifndef KB_WRAP_H
#define KB_WRAP_H

#include "manifest/notes.h"

typedef struct {
    kb_arena *arena;
    const char *notes_dir, *archive, *keys;
    bool keeps_code;
    kb_strings words; /* the command as it came */

    kb_strings program; /* the compiler, after any launchers */
    const char *compiler, *dir, *temp_dir;
    kb_backend_id backend;
    const kb_wrap_ops *ops;
    kb_word_groups groups;
    const char *output; /* NULL if it names none */
    size_t temp_files;
    int exit_status; /* of a tool that failed, and has said why itself */
} kb_wrap;

/* line.c. Does not return if the command passes through. */
kb_status kb_wrap_line(kb_wrap *w);

/* compile.c. `input` is one of the groups, and `language` its -x or NULL. The object is known by `label`. */
kb_status kb_wrap_compile(kb_wrap *w, const kb_word_group *input, const char *language, const char *object,
                          const char *label);

/* object.c */

/* The anchor refers to it, so that an object whose stub never came cannot be linked. */
#define KB_UNFINISHED "kbake_wrap_did_not_finish_this_object"

typedef struct {
    kb_wrap *w;
    const char *path, *label, *source;
    const char *name, *identity; /* of the translation, and of the unit */
    bool linked, keeps_code;
} kb_object;

/* Sets *out_registers if the object has kernels or variables. */
kb_status kb_wrap_add_stub(const kb_object *o, bool *out_registers);

/* link.c. The groups have objects in place of GPU sources. */
kb_status kb_wrap_link(kb_wrap *w, bool device_only);

/* link_dependencies.c. After a link, drops the temporary files from its --dependency-file. */
kb_status kb_wrap_mend_link_dependencies(const kb_wrap *w);

/* tools.c */
/* Whether the group is an option of the list, which may be NULL. */
bool kb_is_option(const kb_word_group *group, const char *list);
bool kb_wrap_has(const kb_wrap *w, const char *list);
typedef bool (*kb_group_test)(const kb_wrap *w, const kb_word_group *group);
/* Adds the words of the groups that are not left out; with NULL, of all. */
void kb_wrap_add_groups(const kb_wrap *w, kb_strings *words, kb_group_test left_out);
/* The program, and then those. */
kb_strings kb_wrap_words(const kb_wrap *w, kb_group_test left_out);
/* Adds each word up to a NULL. */
void kb_wrap_add(const kb_wrap *w, kb_strings *words, ...) __attribute__((sentinel));
/* With the command's own output and errors. */
kb_status kb_wrap_run(kb_wrap *w, const kb_strings *words);
const char *kb_wrap_temp(kb_wrap *w, const char *extension);
/* The same for one label wherever the checkout lies. It can be part of a symbol. */
const char *kb_wrap_name(const kb_wrap *w, const char *label);
/* Writes and releases the note; NULL removes it. */
kb_status kb_wrap_note(kb_wrap *w, const char *label, json_t *note);

typedef struct {
    kb_strings defined, undefined; /* sorted */
} kb_symbols;

/* The global ones of objects and static libraries. */
kb_status kb_wrap_symbols(kb_wrap *w, const kb_strings *files, kb_symbols *out_symbols);

/* stub.c */

/* A relocatable object defines the first, and needs the second from its device link. An identity follows. */
#define KB_MEMBER_PREFIX "kbake_wrap_member_"
#define KB_LINK_PREFIX "kbake_wrap_device_link_of_"
/* How the symbols start that an object does not share, and those that all objects of a binary do. */
#define KB_OWN_PREFIX "kbake_own_"
#define KB_HOOK_PREFIX "kbake_hook_"
/* For a symbol that must be there, and is never read. */
#define KB_NOTHING KB_OWN_PREFIX "nothing"

typedef struct {
    kb_wrap *w;
    kb_buf text;
} kb_stub;

/* The row that stands before a function of the runtime, or NULL. */
const kb_hook *kb_find_hook(const kb_wrap_ops *ops, const char *symbol, kb_arena *arena);
const char *kb_hook_name(const kb_hook *hook, const char *symbol, kb_arena *arena);
kb_stub kb_stub_start(kb_wrap *w);
/* Defines a kb_stub_unit of that name. */
void kb_stub_add_unit(kb_stub *stub, kb_backend_id backend, const char *name, const char *identity,
                      const char *source, bool keeps_code);
/* `in_link`: for a linker's --wrap, in place of a renamed symbol. */
void kb_stub_add_hook(kb_stub *stub, const kb_wrap_ops *ops, const char *symbol, bool in_link);
/* Frees the text. */
kb_status kb_stub_compile(kb_stub *stub, const char **out_object);

#endif
