/* libkbake-load-only has this in place of tuning.c and record.c. With no recorder, nothing calls the last
 * three. */
#include "api/api.h"

void kb_timing_note_load(const kb_part *part) {
    (void)part;
}

kb_status kb_start_recording(kbake_archive *archive) {
    kb_log(&archive->logger, KBAKE_LOG_WARNING, "libkbake-load-only does not record");
    archive->options.record_file = NULL;
    return KBAKE_OK;
}

kb_recorder *kb_recorder_new(const kb_part *part, size_t index) {
    (void)part, (void)index;
    return NULL;
}

void kb_recorder_note(kb_recorder *recorder, size_t slot, const kb_launch *launch) {
    (void)recorder, (void)slot, (void)launch;
}

void kb_recorder_count(kb_recorder *recorder, size_t slot, double nanoseconds) {
    (void)recorder, (void)slot, (void)nanoseconds;
}

void kb_recorder_end(kb_recorder *recorder, bool write) {
    (void)recorder, (void)write;
}
