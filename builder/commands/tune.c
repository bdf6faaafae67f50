#include "base/system.h"
#include "base/text.h"
#include "cli/shared_options.h"
#include "cli/tune_options.h"
#include "tune/report.h"
#include "util/output.h"

#include <stdio.h>

enum { MOST_TRIALS = 1000000, MOST_JOBS = 1024, MOST_CONFIRMATIONS = 1000 };
enum { DEFAULT_AHEAD = 2, DEFAULT_CONFIRMATIONS = 5 };

static kb_status read_options(kb_args *args, kb_tuner *tuner) {
    const char *strategy = kb_arg(args, "strategy");
    kb_search *search = &tuner->search;
    unsigned cores = kb_core_count();
    uint64_t budget = 0, ahead = DEFAULT_AHEAD, jobs = cores > 1 ? cores - 1 : 1;
    tuner->confirmations = DEFAULT_CONFIRMATIONS;
    KB_TRY(kb_arg_number(args, "budget", 1, MOST_TRIALS, &budget));
    KB_TRY(kb_arg_number(args, "seed", 0, UINT64_MAX, &search->random));
    KB_TRY(kb_arg_number(args, "ahead", 0, KB_MOST_AHEAD, &ahead));
    KB_TRY(kb_arg_number(args, "jobs", 0, MOST_JOBS, &jobs));
    KB_TRY(kb_arg_number(args, "confirm", 2, MOST_CONFIRMATIONS, &tuner->confirmations));
    while (strategy && !kb_same(strategy, kb_strategy_names[search->strategy]))
        if (++search->strategy == KB_STRATEGIES)
            return kb_usage_error(args, "--strategy takes lhs, grid or random, not '%s'", strategy);
    search->budget = budget;
    search->ahead = ahead;
    tuner->jobs = (unsigned)jobs;
    tuner->resume = kb_arg(args, "resume");
    tuner->timeout_given = kb_arg(args, "timeout");
    return KBAKE_OK;
}

/* BEST.trials.csv, and not BEST.csv, which may well be a bounds table. */
static const char *beside_output(const kb_args *args, const char *option, const char *extension) {
    const char *output = kb_arg(args, "output");
    int stem = (int)strlen(output) - (kb_ends_with(output, ".h") ? 2 : 0);
    return kb_arg(args, option) ? kb_arg(args, option)
                                : kb_format(args->arena, "%.*s.trials.%s", stem, output, extension);
}

static bool is_bounds_file(const char *path, kb_arena *arena) {
    const char *text;
    kb_bounds_set set;
    if (!kb_is_file(path) || kb_read_text(path, arena, &text) || kb_bounds_parse(text, path, arena, &set))
        return false;
    return set.rows.count &&
           (strstr(text, "_LB_") || strstr(text, "KBAKE_PARAM_") || strstr(text, "kbake bound"));
}

/* The first is the result, which may replace a bounds file that the run starts from. */
static kb_status check_outputs(kb_args *args, const kb_start *start, const char *const *paths, size_t count) {
    kb_strings inputs = {0}, taken = {0};
    kb_strings_extend(args->arena, &inputs, &start->manifest.inputs);
    kb_strings_extend(args->arena, &inputs, &args->tail);
    kb_strings_add(args->arena, &inputs, start->manifest.path);
    kb_strings_add(args->arena, &inputs, kb_arg(args, "space"));
    if (start->file.name)
        kb_strings_add(args->arena, &inputs, start->file.name);
    for (size_t i = 0; i < count; i++) {
        const char *path = kb_path_normal(args->arena, kb_absolute_path(args->arena, paths[i]));
        if (kb_strings_have(&taken, path) && !kb_same(path, "/dev/null"))
            return kb_usage_error(args, "%s is named for two outputs", paths[i]);
        kb_strings_add(args->arena, &taken, path);
        KB_TRY(kb_probe_output(args, paths[i], !i && is_bounds_file(paths[i], args->arena) ? NULL : &inputs));
    }
    return KBAKE_OK;
}

static kb_status tune(kb_args *args, kb_tuner *tuner) {
    const char *output = kb_arg(args, "output"), *csv = beside_output(args, "csv", "csv"),
               *plot = beside_output(args, "plot", "svg");
    tuner->log_path = beside_output(args, "log", "jsonl");
    KB_TRY(read_options(args, tuner));
    KB_TRY(kb_start_from_args(args, &tuner->start));
    KB_TRY(kb_space_read(kb_arg(args, "space"), &tuner->start.manifest.catalog, args->arena, &tuner->space));
    /* A parameter may change any kernel. */
    KB_TRY(kb_meter_from_args(args, tuner->space.parameters.count ? &(kb_strings){0} : &tuner->space.kernels,
                              1, &tuner->meter));
    const char *const outputs[] = {output, csv, plot, tuner->log_path};
    KB_TRY(check_outputs(args, &tuner->start, outputs, KB_COUNT(outputs)));
    kb_status status = kb_tuner_run(tuner);
    if (status && *tuner->meter.interrupted)
        return kb_fail(status, "interrupted; the same command resumes from %s", tuner->log_path);
    KB_TRY(status);
    kb_progress_end();
    KB_TRY(kb_replace_file(output, kb_bytes_of(kb_report_bounds(tuner)), 0666));
    KB_TRY(kb_replace_file(csv, kb_bytes_of(kb_report_csv(tuner)), 0666));
    KB_TRY(kb_replace_file(plot, kb_bytes_of(kb_report_plot(tuner)), 0666));
    KB_TRY(kb_journal_finish(&tuner->journal));
    if (args->json)
        return kb_print_json(kb_report_json(tuner));
    printf("%s%zu configurations tried; %s\nwrote %s, %s and %s\n",
           kb_configuration_text(&tuner->trials.at[tuner->winner].configuration, &(kb_rows){0}, args->arena),
           tuner->tried, kb_report_verdict(tuner), output, csv, plot);
    return KBAKE_OK;
}

static kb_status run(kb_args *args) {
    kb_tuner *tuner = kb_alloc(args->arena, 1, sizeof *tuner);
    if (!tuner)
        return KBAKE_ERROR_MEMORY;
    tuner->arena = args->arena;
    kb_status status = tune(args, tuner);
    kb_tuner_close(tuner);
    return status;
}

static const kb_option options[] = {
    {"space", 0, "SPACE.json", "the bounds and parameters to try", KB_REQUIRED},
    {"budget", 0, "N", "the most configurations to try, the starting one included", KB_REQUIRED},
    {"output", 'o', "BEST.h", "the bounds file to write", KB_REQUIRED},
    {"seed", 0, "S", "the seed of the search (default 0)", 0},
    {"strategy", 0, "NAME", "'lhs' (Latin hypercube with refinement; the default), 'grid' or 'random'", 0},
    {"confirm", 0, "N", "measurements each of the winner and the start, at the end (default 5)", 0},
    {"ahead", 0, "N", "refined trials to choose and compile while one is measured (default 2)", 0},
    {"jobs", 'j', "N", "compiles at once (default: cores less one); 0 leaves them to the command", 0},
    {"csv", 0, "FILE", "the table of trials (default BEST.trials.csv)", 0},
    {"plot", 0, "FILE", "the plot of the search (default BEST.trials.svg)", 0},
    {"log", 0, "FILE", "the log that a run resumes from (default BEST.trials.jsonl)", 0},
    {"resume", 0, NULL, "reuse the log's measurements even if its run finished", 0},
    {0}};

const kb_command kb_tune_command = {.name = "tune",
                                    .operands = "MANIFEST",
                                    .summary =
                                        "Search for the bounds and parameters with which a command runs best",
                                    .options = {options, kb_meter_options, kb_start_options},
                                    .tail = "COMMAND...",
                                    .run = run};
