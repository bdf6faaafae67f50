/* Counts what timed launches were given, into the file that KBAKE_RECORD names. */
#include "api/api.h"

#include "base/file.h"
#include "base/text.h"
#include "model/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

struct kb_recorder {
    kb_arena arena;
    const char *file;
    kb_recorded recorded;
    kb_held *slots; /* the values of KB_RING launches, and then of the first */
    kb_case first;  /* its time includes loading, so it waits for the second's */
    bool has_first;
};

/* Where the list's last element ends, or 0 if the file does not look like a recording. */
static off_t end_of_list(int fd, off_t size, bool *out_is_empty) {
    char head[128] = "", tail[128];
    size_t length = size < (off_t)sizeof head ? (size_t)size : sizeof head - 1, end = length;
    if (!kb_read_at(fd, head, length, 0) || !strstr(head, "\"kbake_recording\"") ||
        !kb_read_at(fd, tail, length, (uint64_t)size - length))
        return 0;
    for (const char *closing = "}]";; closing++, end--) {
        while (end && strchr(" \t\r\n", tail[end - 1]))
            end--;
        if (!end || (*closing && tail[end - 1] != *closing))
            return 0;
        if (!*closing)
            break;
    }
    *out_is_empty = tail[end - 1] == '[';
    return size - (off_t)(length - end);
}

static bool write_from(int fd, off_t at, kb_bytes bytes) {
    return lseek(fd, at, SEEK_SET) == at && kb_write_all(fd, bytes) &&
           ftruncate(fd, at + (off_t)bytes.size) == 0;
}

/* The file stays one JSON value, whichever processes add to it. With no entry it is only made or checked. */
static kb_status add_to_file(const char *path, const kb_recorded *recorded) {
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return kb_fail_errno("write", path);
    while (flock(fd, LOCK_EX) != 0 && errno == EINTR) {
    }
    bool is_empty = true;
    off_t size = lseek(fd, 0, SEEK_END), end = size > 0 ? end_of_list(fd, size, &is_empty) : 0;
    kb_buf text = {0};
    kb_buf_puts(&text, !size ? KB_RECORDING_HEAD : is_empty ? "" : ",");
    if (recorded)
        kb_print_recorded(&text, recorded);
    kb_buf_puts(&text, KB_RECORDING_TAIL);
    kb_status status = kb_checked(
        size && !end ? kb_fail(KBAKE_ERROR_FORMAT, "%s: it is no recording, and is left as it is", path)
                     : KBAKE_OK);
    if (!status && (recorded || !size) && !write_from(fd, end, kb_buf_bytes(&text))) {
        status = kb_fail_errno("write", path);
        (void)write_from(fd, end, kb_bytes_of(size ? KB_RECORDING_TAIL : ""));
    }
    kb_buf_free(&text);
    flock(fd, LOCK_UN); /* a child may have been forked with it open */
    close(fd);
    return status;
}

/* `kbake specialise` has its candidates compiled in place of the archive's own bodies. A guard keeps any of
 * them right, and their names are only looked up, so this widens no trust. */
static kb_status take_trial(kbake_archive *archive, const char *path) {
    kb_codec codec = kb_reader_of((kb_bytes){0}, &archive->arena);
    kb_recording trial = {0};
    KB_TRY(kb_read_file(path, KB_MAX_TEXT, &archive->arena, &codec.in));
    kb_codec_recording(&codec, &trial);
    KB_TRY(kb_codec_done(&codec, path));
    KB_EACH (member, archive->members)
        KB_EACH (unit, member->reader->catalog.units)
            kb_give_bodies(unit, &trial, &archive->arena);
    return KBAKE_OK;
}

kb_status kb_start_recording(kbake_archive *archive) {
    const char *trial = archive->settled ? NULL : secure_getenv("KBAKE_TRIAL_FILE");
    if (add_to_file(archive->options.record_file, NULL)) {
        kb_log(&archive->logger, KBAKE_LOG_WARNING, "nothing is recorded: %s", kb_error());
        archive->options.record_file = NULL;
    }
    return trial ? take_trial(archive, trial) : KBAKE_OK;
}

kb_recorder *kb_recorder_new(const kb_part *part, size_t index) {
    const kb_kernel_info *info = &part->image.kernels.at[index];
    const char *name = part->kernels[index].name;
    char sources[KB_HEX_SIZE];
    kb_arena own = {0};
    kb_recorder *recorder = kb_alloc(&own, 1, sizeof *recorder);
    if (!recorder)
        return NULL;
    kb_arena *arena = &recorder->arena;
    kb_recorded *r = &recorder->recorded;
    *arena = own;
    *r = (kb_recorded){
        .module = kb_strdup(arena, part->unit->module),
        .kernel = kb_strdup(arena, name),
        .signature = kb_strdup(arena, info->signature),
        .sources = kb_strdup(arena, kb_hex(part->variant.unit->scan.tree.bytes, KB_SHA256_SIZE, sources)),
        .specialised = kb_lines_about(part->image.specialised, name, arena),
        .fields = kb_fields_of(&part->image, index, arena)};
    kb_strings reasons = kb_lines_about(part->image.left_alone, name, arena);
    r->left_alone = reasons.count ? reasons.at[0] : NULL;
    recorder->file = kb_strdup(arena, part->module->archive->options.record_file);
    recorder->slots = kb_alloc(arena, (KB_RING + 1) * r->fields.count, sizeof(kb_held));
    if (!kb_no_memory())
        return recorder;
    kb_recorder_end(recorder, false);
    return NULL;
}

/* A number that could be an address is not kept. */
static kb_held value_of(const kb_field *field, const uint8_t *argument) {
    enum { LOWEST_ADDRESS = 32, ADDRESS_BITS = 57 };
    uint64_t bits = kb_load_le(argument + field->offset, kb_field_size(field));
    bool known = kb_types[field->type].is_real || !(bits >> LOWEST_ADDRESS) || bits >> ADDRESS_BITS;
    if (kb_field_kind_of(field) == KB_ALIGNMENT_FIELD)
        known = bits % KB_ALIGNED == 0, bits = bits ? KB_ALIGNED : 0;
    else if (field->type == KB_BOOL)
        known = bits < 2;
    return known ? (kb_held){bits, true} : (kb_held){0};
}

void kb_recorder_note(kb_recorder *recorder, size_t slot, const kb_launch *launch) {
    const kb_fields *fields = &recorder->recorded.fields;
    kb_held *values = recorder->slots + slot * fields->count;
    for (size_t axis = 0; axis < 3; axis++) {
        values[axis] = (kb_held){launch->block[axis], true};
        values[3 + axis] = (kb_held){launch->grid[axis], true};
    }
    for (size_t i = KB_SHAPE_FIELDS; i < fields->count; i++) {
        const void *argument = launch->arguments ? launch->arguments[fields->at[i].parameter] : NULL;
        values[i] = argument ? value_of(&fields->at[i], argument) : (kb_held){0};
    }
}

static void add_launch(kb_recorder *recorder, const kb_case *launched) {
    recorder->recorded.launches++;
    recorder->recorded.nanoseconds += launched->nanoseconds;
    kb_add_case(&recorder->recorded, launched, &recorder->arena);
}

void kb_recorder_count(kb_recorder *recorder, size_t slot, double nanoseconds) {
    size_t count = recorder->recorded.fields.count;
    kb_case launched = {1, nanoseconds, recorder->slots + slot * count}, *first = &recorder->first;
    if (nanoseconds > 0 && !first->values) {
        *first = launched;
        first->values = memcpy(recorder->slots + KB_RING * count, launched.values, count * sizeof(kb_held));
        recorder->has_first = true;
        return;
    }
    if (nanoseconds > 0 && recorder->has_first) {
        if (nanoseconds < first->nanoseconds &&
            memcmp(first->values, launched.values, KB_SHAPE_FIELDS * sizeof(kb_held)) == 0)
            first->nanoseconds = nanoseconds;
        add_launch(recorder, first);
        recorder->has_first = false;
    }
    add_launch(recorder, &launched);
}

void kb_recorder_end(kb_recorder *recorder, bool write) {
    if (recorder->has_first)
        add_launch(recorder, &recorder->first);
    if (write && recorder->recorded.cases.count)
        (void)add_to_file(recorder->file, &recorder->recorded);
    kb_arena arena = recorder->arena;
    kb_arena_free(&arena);
}
