/* The folder in which `kbake wrap` leaves a note for each object with GPU code, and for each device link.
 *
 * A note is a JSON object. That of a compile is an entry of a compile_commands.json, and also has `identity`,
 * `name` (the translation's), `registers` (it has kernels or variables), `files` (the project's that any
 * target may include) and `reads`, the SHA-256 of each file that the compiler read. That of a link has
 * `identity`, `output` and `members`, which are identities. */
#ifndef KB_NOTES_H
#define KB_NOTES_H

#include "manifest/commands.h"

#define KB_NOTE_EXTENSION ".note"

/* Their paths; none if it is no such folder. */
kb_strings kb_list_notes(const char *dir, kb_arena *arena);
/* In hex; empty if the file cannot be read. */
const char *kb_content_digest(const char *path, kb_arena *arena);

/* Fills in a command that has its folder and source, with paths from the notes' real folder. */
kb_status kb_read_noted(const kb_strings *words, const char *notes_dir, kb_arena *arena,
                        kb_compile_command *command);

typedef struct {
    kb_json note; /* for its place alone */
    const char *identity, *output;
    kb_strings members;
} kb_link_note;

typedef struct {
    kb_arena *arena;
    const char *dir; /* its real path */
    kb_strings *warnings;
    kb_map files; /* into the digests */
    kb_strings digests;
    KB_LIST(kb_link_note) links;
} kb_notes;

/* Keeps a link's note for later. One of a compile whose files have changed, or are hidden by new ones, is
 * passed over with a warning: the program would refuse its images. */
kb_status kb_check_note(kb_json note, kb_notes *notes, bool *out_is_compile);
/* Adds what a note has beyond the entry that gave the command. */
kb_status kb_complete_note(kb_json note, kb_compile_command *command);
/* Replaces the relocatable commands with one for each link. */
kb_status kb_link_notes(const kb_notes *notes, kb_compile_commands *commands);

#endif
