#include "tune/journal.h"

#include "util/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define FORMAT "kbake tune log 1"

static unsigned index_of(const char *name, const char *const *names, unsigned count) {
    unsigned index = 0;
    while (index < count && !kb_same(names[index], name))
        index++;
    return index;
}

/* Releases the entry. A hung GPU can take the machine down, so each line goes to the disk at once. */
static kb_status append(kb_journal *journal, json_t *entry) {
    char *text = entry ? json_dumps(entry, 0) : NULL;
    kb_buf line = {0};
    kb_buf_printf(&line, "%s\n", text ? text : "");
    kb_status status = !text || kb_no_memory() ? kb_fail_memory()
                       : kb_write_all(journal->fd, kb_buf_bytes(&line))
                           ? KBAKE_OK
                           : kb_fail_errno("write", journal->path);
    if (json_number_value(json_object_get(entry, "seconds")) > 0.1)
        (void)fdatasync(journal->fd);
    kb_buf_free(&line);
    free(text);
    json_decref(entry);
    return status;
}

static void keep(kb_journal *journal, json_t *entry) {
    const char *bounds = json_string_value(json_object_get(entry, "bounds"));
    if (!bounds || index_of(kb_field_text(entry, "status"), kb_outcome_names, KB_OUTCOMES) == KB_OUTCOMES ||
        index_of(kb_field_text(entry, "source"), kb_cost_source_names, KB_COST_SOURCES) == KB_COST_SOURCES)
        return;
    if (!json_object_get(journal->unused, bounds))
        json_object_set_new(journal->unused, bounds, json_array());
    json_array_append(json_object_get(journal->unused, bounds), entry);
}

/* A line that a crash cut short is passed over. */
static void read_entries(kb_journal *journal, const char *text, const char *identity, kb_arena *arena,
                         bool *out_same, bool *out_finished) {
    kb_strings lines = kb_split(arena, text, "\n");
    KB_EACH (line, lines) {
        json_t *entry = json_loads(*line, 0, NULL);
        if (line == lines.at)
            *out_same = kb_same(kb_field_text(entry, "format"), FORMAT) &&
                        kb_same(kb_field_text(entry, "identity"), identity);
        *out_finished = json_is_true(json_object_get(entry, "finished"));
        keep(journal, entry);
        json_decref(entry);
    }
}

static kb_status lock_file(kb_journal *journal, const char *path) {
    journal->fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    journal->path = journal->fd >= 0 ? path : NULL;
    if (!journal->path)
        return kb_fail_errno("write", path);
    return flock(journal->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK
               ? kb_fail(KBAKE_ERROR_IO, "%s: another kbake tune is writing this log", path)
               : KBAKE_OK;
}

kb_status kb_journal_open(const char *path, const char *identity, bool resume, kb_arena *arena,
                          kb_journal *out_journal) {
    kb_bytes content;
    bool same = false, finished = false;
    *out_journal = (kb_journal){.unused = json_object()};
    KB_TRY(lock_file(out_journal, path));
    KB_TRY(kb_read_file(path, KB_MAX_BLOB, arena, &content));
    read_entries(out_journal, (const char *)content.data, identity, arena, &same, &finished);
    if (same && (resume || !finished))
        return content.data[content.size - 1] == '\n' || kb_write_all(out_journal->fd, kb_bytes_of("\n"))
                   ? KBAKE_OK
                   : kb_fail_errno("write", path);
    json_object_clear(out_journal->unused);
    if (content.size) {
        const char *old = kb_format(arena, "%s.old", path);
        if (resume)
            return kb_fail(KBAKE_ERROR_ARGUMENT,
                           "%s: cannot resume, as it is the log of another command, sources or options",
                           path);
        if (rename(path, old) != 0)
            return kb_fail_errno("write", old);
        if (!finished)
            kb_warn("%s was of another command, sources or options, and is now %s", path, old);
        close(out_journal->fd);
        KB_TRY(lock_file(out_journal, path));
    }
    return append(out_journal, json_pack("{s:s, s:s}", "format", FORMAT, "identity", identity));
}

void kb_journal_close(kb_journal *journal) {
    if (journal->path)
        close(journal->fd);
    json_decref(journal->unused);
    *journal = (kb_journal){0};
}

bool kb_journal_has(const kb_journal *journal, const char *bounds_text) {
    return json_array_size(json_object_get(journal->unused, bounds_text)) > 0;
}

void kb_journal_take(kb_journal *journal, const char *bounds_text, kb_meter *meter, kb_arena *arena,
                     kb_measurement *out_measurement) {
    json_t *entries = json_object_get(journal->unused, bounds_text), *entry = json_array_get(entries, 0);
    *out_measurement =
        (kb_measurement){.outcome = index_of(kb_field_text(entry, "status"), kb_outcome_names, KB_OUTCOMES),
                         .message = kb_strdup(arena, kb_field_text(entry, "message")),
                         .cost = json_number_value(json_object_get(entry, "cost")),
                         .deviation = json_number_value(json_object_get(entry, "deviation")),
                         .seconds = json_number_value(json_object_get(entry, "seconds"))};
    if (!meter->source)
        meter->source = index_of(kb_field_text(entry, "source"), kb_cost_source_names, KB_COST_SOURCES);
    json_array_clear(meter->loads);
    json_array_extend(meter->loads, json_object_get(entry, "loads"));
    json_array_remove(entries, 0);
    journal->resumed++;
}

kb_status kb_journal_add(kb_journal *journal, const char *bounds_text, const kb_meter *meter, bool with_loads,
                         const kb_measurement *measurement) {
    return append(journal,
                  json_pack("{s:s, s:s, s:f, s:f, s:f, s:s, s:o, s:O*}", "bounds", bounds_text, "status",
                            kb_outcome_names[measurement->outcome], "cost",
                            measurement->outcome ? 0 : measurement->cost, "deviation",
                            measurement->outcome ? 0 : measurement->deviation, "seconds",
                            measurement->seconds, "source", kb_cost_source_names[meter->source], "message",
                            kb_json_text(measurement->message), "loads", with_loads ? meter->loads : NULL));
}

kb_status kb_journal_finish(kb_journal *journal) {
    return append(journal, json_pack("{s:b}", "finished", true));
}
