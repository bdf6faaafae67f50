#include "base/text.h"
#include "cli/tune_options.h"
#include "tune/space.h"
#include "util/output.h"

enum { DEFAULT_RUNS = 3 };

static kb_status add_row(kb_args *args, const kb_catalog *catalog, kb_rows *rows, kb_bounds_row row) {
    KB_EACH (other, *rows)
        if (kb_same(other->name, row.name))
            return kb_usage_error(args, "--%s is given twice for '%s'",
                                  *row.parameter ? "parameter" : "bound", row.name);
    KB_TRY(kb_check_tuned_name(catalog, *row.parameter ? KB_USE_PARAMETER : KB_USE_BOUND, row.name,
                               args->arena));
    KB_ADD(args->arena, *rows, row);
    return kb_memory_status();
}

static kb_status add_parameter(kb_args *args, const char *text, const kb_catalog *catalog,
                               kb_configuration *given) {
    size_t length = strcspn(text, "=");
    kb_bounds_row row = {.name = kb_strndup(args->arena, text, length),
                         .parameter = text + length + (text[length] != 0)};
    if (kb_parameter_read(&row.parameter))
        return kb_usage_error(args, "--parameter takes NAME=VALUE, with a number or a name, not '%s'", text);
    return add_row(args, catalog, &given->parameters, row);
}

static kb_status add_bound(kb_args *args, const char *text, const kb_catalog *catalog,
                           kb_configuration *given) {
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
    return add_row(
        args, catalog, &given->bounds,
        (kb_bounds_row){.name = name,
                        .parameter = "",
                        .bound = {(unsigned)numbers[0], (unsigned)numbers[1], (unsigned)numbers[2]}});
}

static bool is_runnable(const kb_start *start, const kb_configuration *given, kb_arena *arena,
                        kb_measurement *out_refusal) {
    for (size_t i = 0; i < given->bounds.count; i++) {
        kb_bound bound = given->bounds.at[i].bound;
        if (kb_bound_runs(bound, &start->targets))
            continue;
        *out_refusal = (kb_measurement){
            .outcome = KB_TRIAL_UNRUNNABLE,
            .message =
                kb_format(arena, "kernel '%s': %u blocks of %u threads do not fit a multiprocessor of %s",
                          given->bounds.at[i].name, bound.blocks ? bound.blocks : 1, bound.threads,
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

static kb_status report(const kb_meter *meter, const kb_configuration *given, const kb_measurement *result) {
    bool good = result->outcome == KB_TRIAL_OK;
    KB_TRY(kb_print_json(kb_add_configuration(
        json_pack("{s:s, s:o, s:o?, s:o?, s:s?, s:o, s:o}", "status", kb_outcome_names[result->outcome],
                  "message", kb_json_text(result->message), "mean", good ? json_real(result->cost) : NULL,
                  "deviation", good ? json_real(result->deviation) : NULL, "source",
                  good ? kb_cost_source_names[meter->source] : NULL, "kernels",
                  timings_json(&result->timings, false), "steps", timings_json(&result->timings, true)),
        given)));
    return good ? KBAKE_OK
                : kb_fail(KBAKE_ERROR_IO, "%s: %s", kb_outcome_names[result->outcome], result->message);
}

static kb_status measure(kb_args *args, kb_meter *meter) {
    kb_strings texts = kb_arg_list(args, "bound"), settings = kb_arg_list(args, "parameter"), timed = {0};
    kb_configuration given = {0};
    kb_measurement result;
    kb_start start;
    args->json = true; /* its errors are for programs too */
    KB_TRY(kb_start_from_args(args, &start));
    KB_EACH (text, texts)
        KB_TRY(add_bound(args, *text, &start.manifest.catalog, &given));
    KB_EACH (text, settings)
        KB_TRY(add_parameter(args, *text, &start.manifest.catalog, &given));
    for (size_t i = 0; !settings.count && i < given.bounds.count; i++)
        kb_strings_add(args->arena, &timed, given.bounds.at[i].name);
    KB_TRY(kb_meter_from_args(args, &timed, DEFAULT_RUNS, meter));
    if (!is_runnable(&start, &given, args->arena, &result))
        return report(meter, &given, &result);
    const kb_rows rows = {start.file.rows.at, start.file.rows.count, 0};
    KB_TRY(kb_meter_measure(meter, kb_configuration_text(&given, &rows, args->arena), meter->repeat,
                            args->arena, &result));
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
    {"parameter", 0, "NAME=VALUE", "a parameter's value", KB_REPEATS},
    {0}};

const kb_command kb_measure_command = {.name = "measure",
                                       .operands = "MANIFEST",
                                       .summary =
                                           "Measure a command with one choice of bounds, and print JSON",
                                       .options = {options, kb_meter_options, kb_start_options},
                                       .tail = "COMMAND...",
                                       .run = run};
