#include "manual.h"

#include "base/file.h"
#include "base/text.h"

#include <stdio.h>

static void add_table(kb_option_list *list, const kb_option *table, kb_arena *arena) {
    for (; table && table->name; table++)
        KB_ADD(arena, *list, *table);
}

kb_option_list kb_manual_options(const kb_command *command, kb_arena *arena) {
    kb_option_list list = {0};
    for (size_t i = 0; i < KB_COUNT(command->options); i++)
        add_table(&list, command->options[i], arena);
    add_table(&list, kb_common_options, arena);
    return list;
}

/* Empties the buffer. */
static kb_status save(kb_buf *text, const char *dir, const char *name, kb_arena *arena) {
    kb_bytes bytes = kb_buf_take(text, arena);
    const char *path = kb_path_join(arena, dir, name);
    KB_TRY(kb_make_dirs(kb_dirname(arena, path), 0777));
    return kb_write_file(path, bytes, 0666);
}

static kb_status write_all(const char *header_path, const char *dir, kb_arena *arena) {
    kb_buf text = {0};
    const char *header;
    KB_TRY(kb_read_text(header_path, arena, &header));
    kb_write_library_page(&text, header, arena);
    KB_TRY(save(&text, dir, "man3/libkbake.3", arena));
    for (const kb_command *const *command = kb_commands; *command; command++) {
        kb_write_command_page(&text, *command, arena);
        KB_TRY(save(&text, dir, kb_format(arena, "man1/kbake-%s.1", (*command)->name), arena));
    }
    kb_write_bash(&text, arena);
    KB_TRY(save(&text, dir, "bash/kbake", arena));
    kb_write_zsh(&text, arena);
    KB_TRY(save(&text, dir, "zsh/_kbake", arena));
    kb_write_fish(&text, arena);
    KB_TRY(save(&text, dir, "fish/kbake.fish", arena));
    /* Last, since the build takes this page to stand for all. */
    kb_write_program_page(&text);
    return save(&text, dir, "man1/kbake.1", arena);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: kbake_manual kbake.h DIR\n", stderr);
        return 2;
    }
    kb_arena arena = {0};
    kb_status status = write_all(argv[1], argv[2], &arena);
    if (status)
        fprintf(stderr, "kbake_manual: %s\n", kb_error());
    kb_arena_free(&arena);
    return status != KBAKE_OK;
}
