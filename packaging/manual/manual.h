/* Writes man pages and shell completions at build time, so that they cannot fall behind the program. */
#ifndef KB_MANUAL_H
#define KB_MANUAL_H

#include "cli/command.h"

typedef KB_LIST(kb_option) kb_option_list;

/* In the order of --help. */
kb_option_list kb_manual_options(const kb_command *command, kb_arena *arena);

void kb_write_program_page(kb_buf *out);
void kb_write_command_page(kb_buf *out, const kb_command *command, kb_arena *arena);
/* `header` is the text of kbake.h. */
void kb_write_library_page(kb_buf *out, const char *header, kb_arena *arena);

void kb_write_bash(kb_buf *out, kb_arena *arena);
void kb_write_zsh(kb_buf *out, kb_arena *arena);
void kb_write_fish(kb_buf *out, kb_arena *arena);

#endif
