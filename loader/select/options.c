#include "select/options.h"

#include "base/file.h"
#include "base/text.h"
#include "model/backend.h"

#include <limits.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <unistd.h>

typedef enum { TEXT, PATH, FLAG, COUNT, SIZE } field_kind;

typedef struct {
    const char *variable; /* after KBAKE_; NULL for what only the application sets */
    uint16_t offset;
    field_kind kind;
} field;

#define OPTION(variable, member, kind)                                                                       \
    { variable, offsetof(kbake_options, member), kind }
static const field option_fields[] = {
    OPTION(NULL, name, TEXT),
    OPTION(NULL, source_digest, TEXT),
    OPTION(NULL, source_dir, PATH),
    OPTION(NULL, toolkits, TEXT),
    OPTION("NO_CACHE", no_cache, FLAG),
    OPTION("CACHE_DIR", cache_dir, PATH),
    OPTION("CACHE_MAX_BYTES", cache_max_bytes, SIZE),
    OPTION("NO_CACHE_LOCK", no_cache_lock, FLAG),
    OPTION("NO_COMPILE", no_compile, FLAG),
    OPTION("COMPILE_TIMEOUT", compile_timeout, COUNT),
    OPTION("JOBS", jobs, COUNT),
    OPTION("PREFIX", prefix, TEXT),
    OPTION("KEEP_TEMP", keep_temp, PATH),
    OPTION("MISS_LOG", miss_log, PATH),
    OPTION("HOST_COMPILER", host_compiler, TEXT),
    OPTION("PRINT_BOUNDS", print_bounds, FLAG),
    OPTION("VERBOSE", verbose, FLAG),
    OPTION("LOG_FILE", log_file, PATH),
    OPTION("TIMING_FILE", timing_file, PATH),
    OPTION("RECORD", record_file, PATH),
};

enum { MOST_FIELDS = KB_COUNT(option_fields) + KB_TOOL_KINDS };

/* With those that choose tools, unless this library has none. */
static size_t list_option_fields(field fields[MOST_FIELDS]) {
    size_t count = KB_COUNT(option_fields);
    memcpy(fields, option_fields, sizeof option_fields);
    if (kb_compiling(0))
        KB_EACH_TOOL (kind)
            fields[count++] =
                (field){kb_tool_info_of(kind)->variable, (uint16_t)kb_tool_info_of(kind)->option, TEXT};
    return count;
}

#define LOAD_OPTION(variable, member, kind)                                                                  \
    { variable, offsetof(kbake_load_options, member), kind }
static const field load_fields[] = {
    LOAD_OPTION("MODE", mode, TEXT),
    LOAD_OPTION("BOUNDS", bounds, TEXT),
    LOAD_OPTION("BOUNDS_FILE", bounds_file, TEXT),
    LOAD_OPTION("PROFILE", profile, TEXT),
    LOAD_OPTION("CONSTANTS", constants, TEXT),
    LOAD_OPTION("TARGET", target, TEXT),
    LOAD_OPTION("GENERIC", generic, FLAG),
    LOAD_OPTION("DEVICE", device, COUNT),
};

/* The structs of release 0.1, which a size of 0 stands for. */
#define END_OF(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
enum {
    FIRST_OPTIONS_SIZE = END_OF(kbake_options, timing_file),
    FIRST_LOAD_OPTIONS_SIZE = END_OF(kbake_load_options, device)
};

kb_status kb_copy_sized(void *to, size_t known, size_t first, const void *from) {
    size_t size = 0;
    memset(to, 0, known);
    if (!from)
        return KBAKE_OK;
    memcpy(&size, from, sizeof size);
    if (size && size < first)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "the options' size is %zu: set it to sizeof the struct", size);
    size = size ? size : first;
    for (size_t i = known; i < size; i++)
        if (((const uint8_t *)from)[i])
            return kb_fail(KBAKE_ERROR_VERSION,
                           "an option is set that kbake " KBAKE_VERSION " does not have");
    memcpy(to, from, size < known ? size : known);
    return KBAKE_OK;
}

static kb_status set_field(void *options, const field *f, const char *text, const char *what) {
    static const char *const flag_words[] = {"0", "1", "false", "true", "no", "yes", "off", "on"};
    void *place = (char *)options + f->offset;
    uint64_t number;
    if (f->kind == TEXT || f->kind == PATH) {
        memcpy(place, &text, sizeof text);
        return KBAKE_OK;
    }
    if (f->kind == SIZE && kb_parse_size(text, &number)) {
        memcpy(place, &number, sizeof number);
        return KBAKE_OK;
    }
    int value = f->kind == COUNT && kb_parse_number(text, &number) && number <= INT_MAX ? (int)number : -1;
    for (size_t i = 0; f->kind == FLAG && i < KB_COUNT(flag_words); i++)
        value = kb_same_folded(text, flag_words[i]) ? (int)(i % 2) : value;
    if (value < 0)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "%s%s is '%s', and should be %s", what ? "" : "KBAKE_",
                       what ? what : f->variable, text,
                       f->kind == FLAG   ? "0 or 1"
                       : f->kind == SIZE ? "a size such as 500M"
                                         : "a whole number");
    memcpy(place, &value, sizeof value);
    return KBAKE_OK;
}

/* One pass over the environment, since every load makes it. A set-uid program's is not its own. */
static kb_status read_environment(void *options, const field *fields, size_t count) {
    for (char **entry = getauxval(AT_SECURE) ? NULL : environ; entry && *entry; entry++) {
        if (**entry != 'K' || !kb_starts_with(*entry, "KBAKE_"))
            continue;
        const char *name = *entry + strlen("KBAKE_");
        size_t length = strcspn(name, "=");
        for (const field *f = fields; name[length] && name[length + 1] && f < fields + count; f++)
            if (f->variable && strncmp(f->variable, name, length) == 0 && !f->variable[length])
                KB_TRY(set_field(options, f, name + length + 1, NULL));
    }
    return KBAKE_OK;
}

/* Copies the strings, with NULL for empty ones. Paths become absolute: the working folder may change. */
static void own_strings(void *options, const field *fields, size_t count, kb_arena *arena) {
    for (const field *f = fields; f < fields + count; f++) {
        const char *text;
        if (f->kind != TEXT && f->kind != PATH)
            continue;
        memcpy(&text, (char *)options + f->offset, sizeof text);
        text = !text || !*text   ? NULL
               : f->kind == PATH ? kb_absolute_path(arena, text)
                                 : kb_strdup(arena, text);
        memcpy((char *)options + f->offset, &text, sizeof text);
    }
}

kb_status kb_read_options(bool variables, const kbake_options *given, kb_arena *arena,
                          kbake_options *out_options) {
    field fields[MOST_FIELDS];
    size_t count = list_option_fields(fields);
    KB_TRY(kb_copy_sized(out_options, sizeof *out_options, FIRST_OPTIONS_SIZE, given));
    if (variables && !out_options->ignore_environment)
        KB_TRY(read_environment(out_options, fields, count));
    own_strings(out_options, fields, count, arena);
    return kb_memory_status();
}

kb_status kb_read_load_options(bool variables, const kbake_load_options *given, kb_arena *arena,
                               kbake_load_options *out_options) {
    KB_TRY(kb_copy_sized(out_options, sizeof *out_options, FIRST_LOAD_OPTIONS_SIZE, given));
    if (variables)
        KB_TRY(read_environment(out_options, load_fields, KB_COUNT(load_fields)));
    own_strings(out_options, load_fields, KB_COUNT(load_fields), arena);
    return kb_memory_status();
}

kb_status kb_set_option(kbake_options *options, kbake_load_options *load, const char *variable,
                        const char *text, const char *what, kb_arena *arena) {
    field fields[MOST_FIELDS];
    size_t count = list_option_fields(fields);
    for (size_t i = 0; i < count + KB_COUNT(load_fields); i++) {
        const field *f = i < count ? &fields[i] : &load_fields[i - count];
        if (f->variable && kb_same(f->variable, variable))
            return set_field(i < count ? (void *)options : load, f,
                             f->kind == PATH ? kb_absolute_path(arena, text) : text, what);
    }
    return KBAKE_OK;
}

static const char *or_empty(const char *text) {
    return text ? text : "";
}

kb_status kb_read_request(bool variables, const char *module, const kbake_load_options *given,
                          kb_arena *arena, kb_request *out_request) {
    kbake_load_options options;
    KB_TRY(kb_read_load_options(variables, given, arena, &options));
    *out_request =
        (kb_request){.module = kb_strdup(arena, module),
                     .mode = or_empty(options.mode),
                     .bounds = or_empty(options.bounds),
                     .profile = or_empty(options.profile),
                     .bounds_path = or_empty(options.bounds_file),
                     .constants = or_empty(options.constants),
                     .header = options.runtime_header ? kb_strdup(arena, options.runtime_header) : NULL,
                     .unsized = given && !given->size,
                     .generic = options.generic != 0,
                     .target = or_empty(options.target),
                     .device = options.device};
    for (kb_backend_id id = KB_FIRST_ON_REQUEST; id < KB_BACKENDS; id++) {
        bool named = kb_same_folded(out_request->target, kb_backend_name(id));
        if (kb_backends[id].targets->by_device)
            out_request->context = options.context;
        if (named || (out_request->context && !*out_request->target))
            out_request->asked_for = id, out_request->target = "";
    }
    return kb_checked(options.bounds_file
                          ? kb_read_file(options.bounds_file, KB_MAX_TEXT, arena, &out_request->bounds_file)
                          : KBAKE_OK);
}

bool kb_same_request(const kb_request *a, const kb_request *b) {
    return kb_same(a->module, b->module) && kb_same(a->bounds, b->bounds) && kb_same(a->mode, b->mode) &&
           kb_same(a->profile, b->profile) && kb_same_bytes(a->bounds_file, b->bounds_file) &&
           (a->header && b->header ? kb_same(a->header, b->header) : a->header == b->header) &&
           kb_same(a->constants, b->constants) && a->generic == b->generic && kb_same(a->target, b->target) &&
           a->device == b->device &&
           (!kb_on_request(KB_BACKENDS) || (a->asked_for == b->asked_for && a->context == b->context));
}
