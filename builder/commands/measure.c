#include "base/text.h"
#include "cli/tune_options.h"
#include "tune/space.h"
#include "util/output.h"

enum { DEFAULT_RUNS = 3 };

typedef struct {
    kb_strings kernels;
    KB_LIST(kb_bound) bounds;
} configuration;

static kb_status add_bound(kb_args *args, const char *text, const kb_catalog *catalog, configuration *given) {
    size_t length = strrchr(text, '=') ? (size_t)(strrchr(text, '=') - text) : strlen(text);
    const char *name = kb_strndup(args->arena, text, length), *at = text + length;
    uint64_t numbers[KB_AXES] = {0};
    for (size_t i = 0; *at; i++) {
        length = strcspn(++at, ",");
        if (i == KB_AXES || !kb_parse_number(kb_trim(args->arena, at, length), &numbers[i]) ||
            numbers[i] > INT32_MAX) {
            numbers[0] = 0;
            break;
        }
        at += length;
    }
    if (!numbers[0])
        return kb_usage_error(args, "--bound takes KERNEL=THREADS[,BLOCKS[,GRID]], not '%s'", text);
    if (kb_strings_have(&given->kernels, name))
        return kb_usage_error(args, "--bound is given twice for '%s'", name);
    KB_TRY(kb_check_bound_name(catalog, name, args->arena));
    kb_strings_add(args->arena, &given->kernels, name);
    KB_ADD(args->arena, given->bounds,
           (kb_bound){(unsigned)numbers[0], (unsigned)numbers[1], (unsigned)numbers[2]});
    return kb_memory_status();
}

static bool is_runnable(const kb_start *start, const configuration *given, kb_arena *arena,
                        kb_measurement *out_refusal) {
    for (size_t i = 0; i < given->bounds.count; i++) {
        kb_bound bound = given->bounds.at[i];
        if (kb_bound_runs(bound, &start->targets))
            continue;
        *out_refusal = (kb_measurement){
            .outcome = KB_TRIAL_UNRUNNABLE,
            .message =
                kb_format(arena, "kernel '%s': %u blocks of %u threads do not fit a multiprocessor of %s",
                          given->kernels.at[i], bound.blocks ? bound.blocks : 1, bound.threads,
                          start->targets.count == 1 ? start->targets.at[0].name : "any target")};
        return false;
    }
    return true;
}

static json_t *timings_json(const kb_timings *timings, bool steps) {
    json_t *object = json_object();
    KB_EACH (timing, *timings)
        if (timing->step == steps)
            json_object_set_new(object, timing->name,
                                json_pack("{s:I, s:f, s:f}", "count", (json_int_t)timing->launches, "mean",
                                          timing->milliseconds.mean, "deviation",
                                          kb_stats_deviation(timing->milliseconds)));
    return object;
}

static kb_status report(const kb_meter *meter, const configuration *given, const kb_measurement *result) {
    bool good = result->outcome == KB_TRIAL_OK;
    KB_TRY(kb_print_json(
        json_pack("{s:s, s:o, s:o?, s:o?, s:s?, s:o, s:o, s:o}", "status", kb_outcome_names[result->outcome],
                  "message", kb_json_text(result->message), "mean", good ? json_real(result->cost) : NULL,
                  "deviation", good ? json_real(result->deviation) : NULL, "source",
                  good ? kb_cost_source_names[meter->source] : NULL, "bounds",
                  kb_bounds_json(&given->kernels, given->bounds.at), "kernels",
                  timings_json(&result->timings, false), "steps", timings_json(&result->timings, true))));
    return good ? KBAKE_OK
                : kb_fail(KBAKE_ERROR_IO, "%s: %s", kb_outcome_names[result->outcome], result->message);
}

static kb_status measure(kb_args *args, kb_meter *meter) {
    kb_strings texts = kb_arg_list(args, "bound");
    configuration given = {0};
    kb_measurement result;
    kb_start start;
    args->json = true; /* its errors are for programs too */
    KB_TRY(kb_start_from_args(args, &start));
    KB_EACH (text, texts)
        KB_TRY(add_bound(args, *text, &start.manifest.catalog, &given));
    KB_TRY(kb_meter_from_args(args, &given.kernels, DEFAULT_RUNS, meter));
    if (!is_runnable(&start, &given, args->arena, &result))
        return report(meter, &given, &result);
    const kb_rows rows = {start.file.rows.at, start.file.rows.count, 0};
    KB_TRY(kb_meter_measure(meter, kb_rows_text(&rows, &given.kernels, given.bounds.at, args->arena),
                            meter->repeat, args->arena, &result));
    /* The device is known only now, and may have ignored a bound that another target can meet. */
    KB_TRY(kb_start_follow(&start, meter->loads, args->arena));
    (void)is_runnable(&start, &given, args->arena, &result);
    return report(meter, &given, &result);
}

static kb_status run(kb_args *args) {
    kb_meter meter = {0};
    kb_status status = measure(args, &meter);
    kb_meter_close(&meter);
    return status;
}

static const kb_option options[] = {
    {"bound", 0, "KERNEL=T[,B[,G]]", "a kernel's threads, blocks per multiprocessor and grid", KB_REPEATS},
    {0}};

const kb_command kb_measure_command = {.name = "measure",
                                       .operands = "MANIFEST",
                                       .summary =
                                           "Measure a command with one choice of bounds, and print JSON",
                                       .options = {options, kb_meter_options, kb_start_options},
                                       .tail = "COMMAND...",
                                       .run = run};
