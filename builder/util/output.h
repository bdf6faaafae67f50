/* How commands speak: results on standard output, everything else on standard error. */
#ifndef KB_OUTPUT_H
#define KB_OUTPUT_H

#include "base/hash.h"
#include "base/log.h"
#include "base/memory.h"

#include <jansson.h>
#include <stdatomic.h>

/* Prints warnings and notes to standard error. */
extern const kb_logger kb_console;

#define kb_warn(...) kb_log(&kb_console, KBAKE_LOG_WARNING, __VA_ARGS__)
#define kb_say(...) kb_log(&kb_console, KBAKE_LOG_INFO, __VA_ARGS__)

/* On a terminal each line of progress replaces the last. */
bool kb_progress_is_live(void);
void kb_progress(const char *format, ...) KB_PRINTF(1, 2);
void kb_progress_end(void);

/* Prints the value and releases it. NULL, which Jansson gives when it fails, is an error. */
kb_status kb_print_json(json_t *value);
/* A JSON string, with '?' for what is not UTF-8: file names and compilers' logs can hold anything. */
json_t *kb_json_text(const char *text);
json_t *kb_json_strings(const kb_strings *list);
json_t *kb_json_parameters(const kbake_parameter *parameters, size_t count);
void kb_json_add_shapes(json_t *kernel, const unsigned block[3], const unsigned cluster[3],
                        bool counts_clusters);
/* From an image's lines. `left_alone` may be NULL, and is then not added. */
void kb_json_add_bodies(json_t *kernel, const char *name, const char *specialised, const char *left_alone,
                        kb_arena *arena);
json_t *kb_json_hex(const uint8_t *data, size_t size);

/* Prints the thread's message. With `json`, also as the command's value, unless it has printed one. */
void kb_report_failure(kb_status status, bool json);

/* Appends a string literal of C, which may go on over lines as a macro does. */
void kb_buf_c_string(kb_buf *text, const char *value);

/* Its first `size` bytes, in hex. */
const char *kb_digest_text(kb_arena *arena, kb_digest digest, size_t size);
/* "1.2 MB" */
const char *kb_size_text(kb_arena *arena, uint64_t bytes);
/* Prints rows of tab-separated cells in columns. */
void kb_print_table(const kb_strings *rows);

/* From this call on, SIGINT, SIGTERM and SIGHUP set the flag, so that the command can clean up. */
const atomic_bool *kb_catch_interrupts(void);
void kb_end_if_interrupted(void);

#endif
