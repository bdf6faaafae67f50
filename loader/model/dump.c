#include "model/dump.h"

#include "base/codec.h"
#include "base/text.h"
#include "model/bounds.h"

static int number_at(kb_bytes dump, size_t index) {
    return (int)kb_load_le(dump.data + index * KB_DUMP_NUMBER_SIZE, KB_DUMP_NUMBER_SIZE);
}

/* As in O2, a kernel with no threads and an empty text set nothing. */
static kb_status print_dump(kb_bytes dump, const kb_dump_names *names, kb_arena *arena, kb_buf *text) {
    size_t count = names->kernels.count, index = 0;
    KB_EACH (name, names->kernels) {
        uint64_t numbers[3];
        kb_bounds_row row = {.name = *name, .parameter = ""};
        for (size_t i = 0; i < KB_COUNT(numbers); i++)
            numbers[i] = (unsigned)number_at(dump, i * count + index);
        index++;
        if (!numbers[0])
            continue;
        if (kb_bound_make(numbers, KB_COUNT(numbers), &row.bound))
            return kb_fail(KBAKE_ERROR_FORMAT, "%s: %s", *name, kb_error());
        kb_bounds_print(text, false, &row);
    }
    index *= 3;
    KB_EACH (name, names->numbers)
        kb_bounds_print(
            text, false,
            &(kb_bounds_row){.name = *name, .parameter = kb_format(arena, "%d", number_at(dump, index++))});
    const char *next = (const char *)dump.data + index * KB_DUMP_NUMBER_SIZE;
    KB_EACH (name, names->texts) {
        kb_bounds_row row = {.name = *name, .parameter = kb_strndup(arena, next, KB_DUMP_TEXT_SIZE)};
        next += KB_DUMP_TEXT_SIZE;
        if (!*row.parameter)
            continue;
        if (kb_parameter_read(&row.parameter))
            return kb_fail(KBAKE_ERROR_FORMAT, "%s: %s", *name, kb_error());
        kb_bounds_print(text, false, &row);
    }
    return KBAKE_OK;
}

/* A dump starts with a number of threads, whose upper half is zero. No text does. */
kb_status kb_bounds_text(kb_bytes file, const char *path, const kb_dump_names *names, kb_arena *arena,
                         const char **out_text) {
    kb_buf text = {0};
    if (file.size < KB_DUMP_NUMBER_SIZE || file.data[2] || file.data[3])
        return kb_decode_text(file, path, arena, out_text);
    kb_status status =
        !names->kernels.count ? kb_fail(KBAKE_ERROR_FORMAT, "O2's dump needs its names")
        : file.size != kb_dump_size(names)
            ? kb_fail(KBAKE_ERROR_FORMAT, "it has %zu bytes, but a dump with these names has %zu", file.size,
                      kb_dump_size(names))
            : print_dump(file, names, arena, &text);
    *out_text = kb_buf_take_text(&text, arena);
    return status ? kb_fail(status, "%s: %s", path, kb_error()) : kb_memory_status();
}
