#include "cli/command.h"

#define KB_COMMAND(name) extern const kb_command kb_##name##_command;
#include "commands/commands.def"
#undef KB_COMMAND

#define KB_COMMAND(name) &kb_##name##_command,
const kb_command *const kb_commands[] = {
#include "commands/commands.def"
    NULL};
