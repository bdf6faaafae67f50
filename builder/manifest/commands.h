/* The GPU translation units of a compile_commands.json, or of the notes of `kbake wrap`. */
#ifndef KB_COMMANDS_H
#define KB_COMMANDS_H

#include "manifest/arguments.h"
#include "manifest/manifest.h"

typedef struct {
    kb_json entry;             /* for kb_json_blame() alone */
    const char *dir, *source;  /* where it ran and what it compiled, as absolute paths */
    const char *compiler;      /* as the command has it */
    const char *host_compiler; /* NULL for the default */
    bool bare;                 /* its compiler is not the back end's toolchain */
    kb_unit unit;              /* the module's name, the back end and the recipe; `std` may be NULL */
    const char *named_after;   /* one of its sources */
    kb_command_targets targets;
    const char *doubt; /* a warning, unless the manifest has a module of this name */
} kb_compile_command;

typedef KB_LIST(kb_compile_command) kb_compile_commands;

/* commands.c. Reads what the field `commands` names, in the order of the sources' paths. Adds to the
 * manifest's inputs and tool rules, and gives it targets if it has none; only then do the commands keep their
 * `archs`. */
kb_status kb_read_commands(kb_json field, kb_manifest *manifest, kb_compile_commands *out_commands);

/* Where the project lies, and what has been learnt of its folders. */
typedef struct {
    kb_arena *arena;
    const char *base; /* the real path of the manifest's folder */
    kb_map known;
    kb_strings real_dirs; /* empty for a folder that is not there */
} kb_layout;

/* command.c. KB_BACKENDS if the program is no compiler that a back end knows. */
kb_backend_id kb_backend_of_program(const char *program);
/* The back end whose options the program's are read as. */
kb_backend_id kb_reader_of_program(const char *program);
/* Its place among a command's words, after any launchers. */
size_t kb_find_compiler(const kb_strings *words);
/* Fills in a command that has its folder and source. The back end becomes KB_BACKENDS if it makes no GPU
 * code. `chosen` are the manifest's own targets. */
kb_status kb_read_command(const kb_strings *words, const kb_targets *chosen, kb_layout *layout,
                          kb_response_files *files, kb_compile_command *command);

/* recipe.c. An absolute path with no link among its folders. */
const char *kb_layout_file(kb_layout *layout, const char *dir, const char *path);
/* A path from the manifest's folder. */
const char *kb_layout_relative(const kb_layout *layout, const char *path);
/* Fills in the command's recipe, but for its targets. */
kb_status kb_read_recipe(const kb_arguments *arguments, kb_layout *layout, kb_compile_command *command);

/* grouping.c. Drops duplicates, joins relocatable units that have the same flags, and names the modules. */
kb_status kb_group_commands(const kb_compile_commands *commands, kb_arena *arena,
                            kb_compile_commands *out_groups);

#endif
