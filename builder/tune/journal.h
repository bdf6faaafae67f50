/* The log of a run, as JSON lines: a first that says what was measured, one for each measurement, and a last
 * that marks the run as finished. A run resumes by repeating its choices and taking their results from here.
 */
#ifndef KB_JOURNAL_H
#define KB_JOURNAL_H

#include "tune/meter.h"

/* Zero-filled, it may be closed. */
typedef struct {
    const char *path; /* NULL unless open */
    int fd;
    json_t *unused; /* from a bounds file's text to its earlier measurements, oldest first */
    size_t resumed;
} kb_journal;

/* Keeps an earlier run's measurements if it has this `identity` and is unfinished, or with `resume` even if
 * it is finished. Any other file is moved to PATH.old. */
kb_status kb_journal_open(const char *path, const char *identity, bool resume, kb_arena *arena,
                          kb_journal *out_journal);
void kb_journal_close(kb_journal *journal);

bool kb_journal_has(const kb_journal *journal, const char *bounds_text);
/* Uses up the oldest measurement of these bounds, and leaves the meter as that one did. */
void kb_journal_take(kb_journal *journal, const char *bounds_text, kb_meter *meter, kb_arena *arena,
                     kb_measurement *out_measurement);
kb_status kb_journal_add(kb_journal *journal, const char *bounds_text, const kb_meter *meter, bool with_loads,
                         const kb_measurement *measurement);
kb_status kb_journal_finish(kb_journal *journal);

#endif
