/* Recordings, from the file to the bodies that a unit keeps, and back to a file. */
#include "fuzz.h"

#include "base/file.h"
#include "manifest/recordings.h"

static kb_status fuzz(kb_bytes input, kb_arena *arena) {
    kb_recordings all = {0};
    REQUIRE(!kb_write_file("fuzzed.json", input, 0600));
    KB_TRY(kb_recordings_read("fuzzed.json", arena, &all));
    KB_EACH (each, all.kernels) {
        kb_recorded bodies = kb_choose_bodies(each, KB_GRID_FIELD, arena);
        kb_buf text = {0};
        REQUIRE(bodies.cases.count <= KB_MOST_BODIES);
        kb_buf_puts(&text, KB_RECORDING_HEAD);
        kb_print_recorded(&text, &bodies);
        kb_buf_puts(&text, KB_RECORDING_TAIL);
        REQUIRE(!kb_write_file("fuzzed.json", kb_buf_take(&text, arena), 0600));
        KB_TRY(kb_recordings_read("fuzzed.json", arena, &(kb_recordings){0}));
    }
    return KBAKE_OK;
}
