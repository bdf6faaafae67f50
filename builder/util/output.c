#include "util/output.h"

#include "base/text.h"
#include "model/image.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static bool printed_json;
static atomic_bool interrupted;
static volatile sig_atomic_t interrupted_by;

bool kb_progress_is_live(void) {
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && terminal && !kb_same(terminal, "dumb") && !getenv("CI");
}

static void print_message(void *user, kbake_log_level level, const char *message) {
    (void)user;
    fprintf(stderr, "%s%s%s\n", kb_progress_is_live() ? ERASE_LINE : "",
            level == KBAKE_LOG_WARNING ? "kbake: warning: " : "", message);
}

const kb_logger kb_console = {.callback = print_message};

void kb_progress(const char *format, ...) {
    char line[512];
    struct winsize window = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (kb_progress_is_live())
        fprintf(stderr, ERASE_LINE "%.*s",
                ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col - 1 : 79,
                line);
    else
        fprintf(stderr, "%s\n", line);
}

void kb_progress_end(void) {
    if (kb_progress_is_live())
        fputs(ERASE_LINE, stderr);
}

kb_status kb_print_json(json_t *value) {
    if (!value)
        return kb_fail_memory();
    int result = json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    json_decref(value);
    printed_json = true;
    return result == 0 && putchar('\n') != EOF ? KBAKE_OK : kb_fail_errno("write", "standard output");
}

json_t *kb_json_text(const char *text) {
    json_t *value = json_string(text);
    kb_buf plain = {0};
    for (; !value && *text; text++)
        kb_buf_add(&plain, (uint8_t)*text < 128 ? text : "?", 1);
    value = value ? value : json_string(kb_buf_text(&plain));
    kb_buf_free(&plain);
    return value;
}

json_t *kb_json_strings(const kb_strings *list) {
    json_t *array = json_array();
    KB_EACH (text, *list)
        json_array_append_new(array, kb_json_text(*text));
    return array;
}

json_t *kb_json_parameters(const kbake_parameter *parameters, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(
            list, json_pack("{s:i, s:i}", "offset", parameters[i].offset, "size", parameters[i].size));
    return list;
}

void kb_json_add_bodies(json_t *kernel, const char *name, const char *specialised, const char *left_alone,
                        kb_arena *arena) {
    kb_strings bodies = kb_lines_about(specialised, name, arena),
               reasons = kb_lines_about(left_alone ? left_alone : "", name, arena);
    json_object_set_new(kernel, "specialised", kb_json_strings(&bodies));
    if (left_alone)
        json_object_set_new(kernel, "left_alone", reasons.count ? kb_json_text(reasons.at[0]) : json_null());
}

json_t *kb_json_hex(const uint8_t *data, size_t size) {
    char hex[KB_HEX_SIZE];
    return json_string(kb_hex(data, size < KB_SHA256_SIZE ? size : KB_SHA256_SIZE, hex));
}

const char *kb_digest_text(kb_arena *arena, kb_digest digest, size_t size) {
    char hex[KB_HEX_SIZE];
    return kb_strdup(arena, kb_hex(digest.bytes, size, hex));
}

void kb_report_failure(kb_status status, bool json) {
    kb_progress_end();
    fprintf(stderr, "kbake: error: %s\n", kb_error());
    if (json && !printed_json)
        (void)kb_print_json(
            json_pack("{s:o, s:s}", "error", kb_json_text(kb_error()), "status", kbake_status_name(status)));
}

const char *kb_size_text(kb_arena *arena, uint64_t bytes) {
    static const char units[] = "kMGT";
    double size = (double)bytes / 1000;
    size_t unit = 0;
    for (; size >= 1000 && units[unit + 1]; unit++)
        size /= 1000;
    return bytes < 1000 ? kb_format(arena, "%" PRIu64 " B", bytes)
                        : kb_format(arena, "%.1f %cB", size, units[unit]);
}

void kb_print_table(const kb_strings *rows) {
    size_t widths[32] = {0};
    for (int printing = 0; printing < 2; printing++)
        KB_EACH (row, *rows) {
            const char *cell = *row;
            for (size_t column = 0; column < KB_COUNT(widths); column++) {
                size_t length = strcspn(cell, "\t");
                widths[column] = length > widths[column] ? length : widths[column];
                if (printing)
                    printf("%-*.*s%s", cell[length] ? (int)widths[column] : 0, (int)length, cell,
                           cell[length] ? "  " : "\n");
                if (!cell[length])
                    break;
                cell += length + 1;
            }
        }
}

static void note_interrupt(int number) {
    interrupted_by = number;
    interrupted = true;
}

const atomic_bool *kb_catch_interrupts(void) {
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < KB_COUNT(signals); i++) {
        struct sigaction before,
            once = {.sa_handler = note_interrupt, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL) /* not under nohup */
            sigaction(signals[i], &once, NULL);
    }
    return &interrupted;
}

void kb_end_if_interrupted(void) {
    if (interrupted && fflush(stdout) <= 0)
        raise(interrupted_by);
}

void kb_json_add_shapes(json_t *kernel, const unsigned block[3], const unsigned cluster[3],
                        bool counts_clusters) {
    json_object_set_new(kernel, "block_shape",
                        block[0] ? json_pack("[i, i, i]", block[0], block[1], block[2]) : json_null());
    json_object_set_new(kernel, "cluster_shape",
                        cluster[0] ? json_pack("[i, i, i]", cluster[0], cluster[1], cluster[2])
                                   : json_null());
    json_object_set_new(kernel, "grid_counts_clusters", json_boolean(counts_clusters));
}

/* Octal escapes for all that is not plain, '?' included, which could start a trigraph. */
void kb_buf_c_string(kb_buf *text, const char *value) {
    kb_buf_puts(text, "\"");
    for (const char *c = value; *c; c++) {
        if (*c == '\n')
            kb_buf_puts(text, c[1] ? "\\n\" \\\n    \"" : "\\n");
        else if (kb_is_word(*c) || strchr(" +-./:=", *c))
            kb_buf_add(text, c, 1);
        else
            kb_buf_printf(text, "\\%03o", (uint8_t)*c);
    }
    kb_buf_puts(text, "\"");
}
