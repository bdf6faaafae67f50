#include "model/bounds.h"

#include "base/text.h"
#include "model/names.h"

#include <inttypes.h>

enum { MOST_BLOCKS = 1024, LONGEST_PARAMETER = 200 };

static void index_row(kb_arena *arena, kb_bounds_set *set, size_t index) {
    kb_multimap_add(arena, &set->by_name, kb_name_plain(arena, set->rows.at[index].name), index);
}

void kb_bounds_add(kb_arena *arena, kb_bounds_set *set, kb_bounds_row row) {
    size_t index = set->rows.count;
    KB_ADD(arena, set->rows, row);
    if (index < set->rows.count)
        index_row(arena, set, index);
}

kb_indexes kb_bounds_named(const kb_bounds_set *set, const char *name, kb_arena *arena) {
    return set ? kb_multimap_get(&set->by_name, kb_name_plain(arena, name)) : (kb_indexes){0};
}

void kb_codec_bounds_set(kb_codec *codec, kb_bounds_set *set) {
    kb_codec_string(codec, &set->name);
    KB_CODEC_COUNT(codec, set->rows);
    KB_EACH (row, set->rows) {
        kb_codec_string(codec, &row->name);
        kb_codec_string(codec, &row->column);
        kb_codec_string(codec, &row->parameter);
        kb_codec_choice(codec, &row->bound.threads, KB_MAX_BLOCK_THREADS + 1);
        kb_codec_choice(codec, &row->bound.blocks, MOST_BLOCKS + 1);
        kb_codec_unsigned(codec, &row->bound.grid);
        if (codec->reading)
            index_row(codec->arena, set, (size_t)(row - set->rows.at));
    }
}

const kb_bounds_row *kb_bounds_find(const kb_bounds_set *set, const char *name, bool parameter,
                                    const kb_target *target) {
    const kb_bounds_row *best = NULL;
    unsigned best_fit = 0;
    kb_arena scratch = {0};
    kb_indexes named = kb_bounds_named(set, name, &scratch);
    kb_arena_free(&scratch);
    KB_EACH (index, named) {
        const kb_bounds_row *row = &set->rows.at[*index];
        if (!kb_same(row->name, name) || (*row->parameter != 0) != parameter)
            continue;
        unsigned fit = kb_column_fit(row->column, target);
        if (fit > best_fit)
            best = row, best_fit = fit;
    }
    return best;
}

kb_status kb_bound_make(const uint64_t *numbers, size_t count, kb_bound *out_bound) {
    if (count < 1 || count > 3)
        return kb_fail(KBAKE_ERROR_FORMAT, "a bound is threads[, blocks[, grid]], not %zu values", count);
    uint64_t blocks = count > 1 ? numbers[1] : 0, grid = count > 2 ? numbers[2] : 0;
    if (numbers[0] < 1 || numbers[0] > KB_MAX_BLOCK_THREADS)
        return kb_fail(KBAKE_ERROR_FORMAT, "%" PRIu64 " threads: a block has from 1 to %d", numbers[0],
                       KB_MAX_BLOCK_THREADS);
    if (blocks > MOST_BLOCKS)
        return kb_fail(KBAKE_ERROR_FORMAT, "%" PRIu64 " blocks per multiprocessor: the limit is %d", blocks,
                       MOST_BLOCKS);
    if (grid > INT32_MAX)
        return kb_fail(KBAKE_ERROR_FORMAT, "a grid of %" PRIu64 " blocks: the limit is %d", grid, INT32_MAX);
    *out_bound = (kb_bound){(unsigned)numbers[0], (unsigned)blocks, (unsigned)grid};
    return KBAKE_OK;
}

kb_status kb_parameter_read(const char **value) {
    /* As spreadsheets write them. To `#if`, any other name than true is false. */
    static const char truths[] =
        "TRUE True WAHR VRAI VERO VERDADERO VERDADEIRO WAAR SANT SAND SANN PRAWDA PRAVDA IGAZ TOSI",
                      lies[] = "FALSE False FALSCH FAUX FALSO ONWAAR FALSKT FALSK USANN NEPRAVDA HAMIS";
    const char *text = *value;
    if (kb_is_identifier(text))
        *value = kb_has_word(truths, text) ? "true" : kb_has_word(lies, text) ? "false" : text;
    const char *end = text;
    while (kb_is_word(*end) || (*end && strchr("+-.: ", *end)))
        end++;
    if (*end || end == text || end - text > LONGEST_PARAMETER)
        return kb_fail(KBAKE_ERROR_FORMAT, "a parameter's value is a number or a name, not '%.80s'", text);
    return KBAKE_OK;
}

/* What could end the text or start a comment is written in octal. */
static void print_quoted(kb_buf *buf, const char *name) {
    kb_buf_puts(buf, "#pragma kbake bound \"");
    for (const uint8_t *c = (const uint8_t *)name; *c; c++)
        kb_buf_printf(buf, *c < ' ' || *c > '~' || strchr("\"\\/?", *c) ? "\\%03o" : "%c", *c);
    kb_buf_puts(buf, "\"");
}

void kb_bounds_print(kb_buf *buf, bool as_o2, const kb_bounds_row *row) {
    const char *prefix = as_o2 ? "GPUCA" : "KBAKE";
    const kb_bound *bound = &row->bound;
    if (*row->parameter)
        kb_buf_printf(buf, "#define %s_%s%s %s", prefix,
                      !as_o2                                              ? "PARAM_"
                      : row->core || kb_same(row->name, KB_WARP_SIZE_ROW) ? ""
                                                                          : "PAR_",
                      row->name, row->parameter);
    else if (kb_is_identifier(row->name))
        kb_buf_printf(buf, "#%s %s_LB_%s", bound->threads ? "define" : "undef", prefix, row->name);
    else
        print_quoted(buf, row->name);
    if (bound->threads)
        kb_buf_printf(buf, " %u", bound->threads);
    if (bound->blocks || bound->grid)
        kb_buf_printf(buf, ", %u", bound->blocks);
    if (bound->grid)
        kb_buf_printf(buf, ", %u", bound->grid);
    kb_buf_puts(buf, "\n");
}
