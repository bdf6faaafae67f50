/* Times launches and steps with GPU events, into the file that KBAKE_TIMING_FILE names. docs/tuning.md gives
 * its lines. Events are read a ring's length later, so launches stay asynchronous and streams still overlap.
 */
#include "api/api.h"

#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { NEWTON_STEPS = 100 };

/* One kernel's or step's times. It has copies of all that it needs, since it may be written at exit. */
struct kb_series {
    kb_series *next;
    kb_arena arena;
    const kbake_module *module;
    const void *function;           /* NULL for a step */
    const char *name, *file, *head; /* with a recorder, there may be no file */
    kb_recorder *recorder;
    kb_device device;
    pid_t process; /* a forked child must leave its parent's events alone */
    bool open;
    uint64_t recorded, read, count;
    double mean, squares; /* nanoseconds, by Welford's method */
    void *events[KB_RING][2];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static kb_series *all;

static void read_oldest(kb_series *series) {
    size_t slot = series->read++ % KB_RING;
    void **pair = series->events[slot];
    double time = 0;
    if (!series->device.ops->time_between(&series->device, pair[0], pair[1], &time))
        return;
    if (series->recorder)
        kb_recorder_count(series->recorder, slot, time);
    /* The first time includes loading and cold caches, so the second replaces it. */
    double before = series->count < 2 ? time : series->mean;
    series->mean = before + (time - before) / (double)(series->count ? series->count : 1);
    series->squares += (time - before) * (time - series->mean);
    series->count++;
}

/* The library does not link libm. */
static double square_root(double x) {
    double root = x;
    for (int i = 0; root > 0 && i < NEWTON_STEPS; i++)
        root = (root + x / root) / 2;
    return root;
}

static void write_series(kb_series *series) {
    while (series->read < series->recorded)
        read_oldest(series);
    for (size_t i = 0; i < (size_t)2 * KB_RING; i++)
        if (series->events[i / 2][i % 2])
            series->device.ops->free_mark(&series->device, series->events[i / 2][i % 2]);
    /* Whole numbers, since the application's locale decides how a fraction is printed. */
    double variance = series->count > 2 ? series->squares / (double)(series->count - 2) : 0;
    const char *line =
        kb_format(&series->arena, "%s, \"count\": %" PRIu64 ", \"mean_ns\": %.0f, \"deviation_ns\": %.0f}\n",
                  series->head, series->count, series->mean, square_root(variance));
    if (series->count && series->file)
        (void)kb_append_file(series->file, kb_bytes_of(line));
}

void kb_timing_write(const kbake_module *module) {
    if (module && !kb_times_launches(module))
        return;
    pthread_mutex_lock(&lock);
    for (kb_series **link = &all, *series; (series = *link);) {
        if (module && series->module != module) {
            link = &series->next;
            continue;
        }
        *link = series->next;
        if (series->process == getpid())
            write_series(series);
        if (series->recorder)
            kb_recorder_end(series->recorder, series->process == getpid());
        kb_arena arena = series->arena;
        kb_arena_free(&arena);
    }
    pthread_mutex_unlock(&lock);
}

void kbake_write_timings(void) {
    kb_timing_write(NULL);
}

static kb_series *find_series(const kbake_module *module, const void *function, const char *name) {
    kb_series *series = all;
    while (series &&
           (series->module != module || series->function != function || !kb_same(series->name, name)))
        series = series->next;
    return series;
}

static kb_series *add_series(const kbake_module *module, const kbake_kernel *kernel, const char *name) {
    static bool registered;
    const kb_part *part = kernel ? kb_part_of(kernel) : NULL;
    const kbake_options *options = &module->archive->options;
    const char *bound = NULL;
    size_t index = 0;
    for (size_t i = 0; part && !bound && i < part->image.kernels.count; i++)
        if (kb_same(part->kernels[i].name, name))
            index = i, bound = part->bounds[i].row ? part->bounds[i].row : name;
    if (part && !part->unit->kernels.count && bound && !kb_is_identifier(bound)) /* for a bounds file */
        bound = kernel->symbol;
    kb_arena arena = {0};
    kb_buf head = {0};
    kb_series *series = kb_alloc(&arena, 1, sizeof *series);
    if (!series)
        return NULL;
    const char *const fields[][2] = {{"kind", kernel ? "kernel" : "step"}, {"name", name}, {"bound", bound}};
    kb_buf_json_fields(&head, fields, KB_COUNT(fields) - !kernel);
    series->head = kb_buf_take_text(&head, &arena);
    series->name = kb_strdup(&arena, name);
    series->file = options->timing_file ? kb_strdup(&arena, options->timing_file) : NULL;
    series->recorder = bound && options->record_file ? kb_recorder_new(part, index) : NULL;
    if (kb_no_memory()) {
        kb_arena_free(&arena);
        return NULL;
    }
    series->arena = arena;
    series->module = module;
    series->function = kernel ? kernel->function : NULL;
    series->device = module->device;
    series->process = getpid();
    series->next = all;
    /* Only now, after the driver's own, so that it runs while the driver still works. */
    registered = registered || atexit(kbake_write_timings) == 0;
    return all = series;
}

/* Records the start or the end of the series' next time. */
static void mark(kb_series *series, bool end, void *stream) {
    bool done =
        series->open == end &&
        series->device.ops->mark(&series->device, stream, &series->events[series->recorded % KB_RING][end]);
    series->open = done && !end;
    series->recorded += done && end;
    if (series->recorded - series->read == KB_RING)
        read_oldest(series);
}

kb_series *kb_timing_start(const kbake_kernel *kernel, const kb_launch *launch) {
    const kbake_module *module = kb_part_of(kernel)->module;
    pthread_mutex_lock(&lock);
    kb_series *series = find_series(module, kernel->function, kernel->name);
    if (!series)
        series = add_series(module, kernel, kernel->name);
    if (series && series->recorder)
        kb_recorder_note(series->recorder, series->recorded % KB_RING, launch);
    if (series)
        mark(series, false, launch->stream);
    else
        pthread_mutex_unlock(&lock);
    return series;
}

void kb_timing_stop(kb_series *series, bool launched, void *stream) {
    if (launched && !series->open && series->recorder)
        kb_recorder_count(series->recorder, series->recorded % KB_RING, 0);
    series->open = series->open && launched;
    mark(series, true, stream);
    pthread_mutex_unlock(&lock);
}

static kb_status mark_step(const kbake_module *module, const char *name, bool end, void *stream) {
    kb_begin();
    if (!module || !module->device.ops || !name)
        return kb_fail(KBAKE_ERROR_ARGUMENT, "a step needs a name and a module from kbake_load");
    if (!module->archive->options.timing_file)
        return KBAKE_OK;
    pthread_mutex_lock(&lock);
    kb_series *series = find_series(module, NULL, name);
    if (series || (series = add_series(module, NULL, name))) {
        series->open = series->open && end;
        mark(series, end, stream);
    }
    pthread_mutex_unlock(&lock);
    return kb_memory_status();
}

kbake_status kbake_begin_step(const kbake_module *module, const char *name, void *stream) {
    return mark_step(module, name, false, stream);
}

kbake_status kbake_end_step(const kbake_module *module, const char *name, void *stream) {
    return mark_step(module, name, true, stream);
}
