/* One compile command as a unit. */
#include "manifest/commands.h"

#include "base/text.h"

kb_backend_id kb_backend_of_program(const char *program) {
    kb_backend_id id = 0;
    while (id < KB_BACKENDS && !(kb_backends[id].commands &&
                                 kb_contains_any(kb_basename(program), kb_backends[id].commands->compilers)))
        id++;
    return id;
}

kb_backend_id kb_reader_of_program(const char *program) {
    kb_backend_id backend = kb_backend_of_program(program);
    KB_EACH_WITH (id, commands)
        backend = backend == KB_BACKENDS && !kb_backends[id].commands->to_host ? id : backend;
    return backend;
}

size_t kb_find_compiler(const kb_strings *words) {
    for (size_t i = 0; i < words->count && *words->at[i] != '-'; i++)
        if (!strchr(words->at[i], '=') && kb_backend_of_program(words->at[i]) < KB_BACKENDS)
            return i;
    return 0;
}

/* If the command is not for this back end, the others may still object to it. */
static kb_status is_for(kb_backend_id backend, const kb_arguments *arguments, const char *program,
                        const char *source, bool *out_claimed) {
    const char *language = NULL;
    bool makes_code = !kb_same(program, "cc1plus"), ignored;
    KB_EACH (argument, *arguments) {
        makes_code &= argument->role != KB_ARG_NO_CODE;
        if (argument->role == KB_ARG_LANGUAGE && !argument->host && !kb_same(argument->value, "none"))
            language = argument->value;
    }
    *out_claimed = false;
    KB_TRY(makes_code ? kb_backends[backend].commands->claims(program, source, language, out_claimed)
                      : KBAKE_OK);
    KB_EACH_WITH (other, commands)
        if (makes_code && !*out_claimed)
            KB_TRY(kb_backends[other].commands->claims(program, source, language, &ignored));
    return KBAKE_OK;
}

static const char *program_path(const kb_compile_command *command, const char *name, kb_arena *arena) {
    return name && strchr(name, '/') ? kb_path_join(arena, command->dir, name) : name;
}

kb_status kb_read_command(const kb_strings *words, const kb_targets *chosen, kb_layout *layout,
                          kb_response_files *files, kb_compile_command *command) {
    kb_arena *arena = layout->arena;
    size_t at = kb_find_compiler(words);
    command->compiler = program_path(command, words->at[at], arena);
    command->unit.backend = KB_BACKENDS;
    const char *program = kb_basename(command->compiler);
    kb_backend_id backend = kb_reader_of_program(program);
    kb_arguments arguments = kb_read_arguments(&(kb_strings){words->at + at + 1, words->count - at - 1, 0},
                                               backend, command->dir, files, arena, NULL);
    bool claimed;
    KB_TRY(is_for(backend, &arguments, program, command->source, &claimed));
    if (!claimed)
        return KBAKE_OK;
    for (size_t i = 0; i < at; i++)
        if (strstr(words->at[i], "_FLAGS") || kb_same(words->at[i], "cd"))
            return kb_fail(KBAKE_ERROR_FORMAT, "'%s' before the compiler cannot be kept", words->at[i]);
    command->unit.backend = backend;
    command->bare = !kb_contains_any(program, kb_compiling(backend)->tools[KB_ROLE_TOOLCHAIN].file_names);
    KB_TRY(kb_read_recipe(&arguments, layout, command));
    command->host_compiler = program_path(command, command->host_compiler, arena);
    return kb_backends[backend].commands->read_targets(&arguments, chosen, arena, &command->unit,
                                                       &command->targets);
}
