#include "tune/tuner.h"

#include "util/output.h"

#include <math.h>
#include <stdlib.h>

enum { HOPELESS_TRIALS = 20, FINALISTS = 3, TIMEOUT_FACTOR = 10, TIMEOUT_SLACK = 20 };

/* Of all that a cost depends on and that can be seen from here, but for the bounds. */
static const char *identity_of(const kb_tuner *tuner) {
    const kbake_load_options *load = &tuner->start.load;
    const char *const chosen[] = {load->mode,   load->profile, load->constants,
                                  load->bounds, load->target,  load->generic ? "1" : ""};
    const kb_meter *meter = &tuner->meter;
    const kb_strings *lists[] = {&meter->command, &meter->kernels, &meter->steps};
    kb_codec codec = {0};
    kb_digest digest = kb_catalog_source_digest(&tuner->start.manifest.catalog);
    kb_put_digest(&codec, &digest);
    for (size_t i = 0; i < KB_COUNT(lists); i++) {
        kb_put_number(&codec, lists[i]->count);
        KB_EACH (word, *lists[i])
            kb_put_string(&codec, *word);
    }
    for (size_t i = 0; i < KB_COUNT(chosen); i++)
        kb_put_string(&codec, chosen[i]);
    kb_put_number(&codec, meter->source);
    kb_put_number(&codec, meter->repeat);
    return kb_digest_text(tuner->arena, kb_digest_of(&codec), KB_SHA256_SIZE);
}

static kb_trial trial_of(const kb_tuner *tuner, const char *phase, kb_configuration configuration) {
    return (kb_trial){.phase = phase,
                      .configuration = configuration,
                      .text = kb_configuration_text(&configuration, &tuner->rows, tuner->arena)};
}

/* From the log if it is there. `refusal` is the compiler's, and saves running the command. */
static kb_status measure(kb_tuner *tuner, kb_trial *trial, const char *refusal, bool with_loads) {
    kb_measurement *result = &trial->result;
    if (kb_journal_has(&tuner->journal, trial->text)) {
        kb_journal_take(&tuner->journal, trial->text, &tuner->meter, tuner->arena, result);
        return kb_memory_status();
    }
    kb_arena scratch = {0};
    *result = (kb_measurement){.outcome = KB_TRIAL_COMPILE_ERROR, .message = refusal ? refusal : ""};
    kb_status status =
        refusal ? KBAKE_OK
                : kb_meter_measure(&tuner->meter, trial->text, tuner->meter.repeat, &scratch, result);
    result->message = kb_strdup(tuner->arena, result->message);
    result->timings = (kb_timings){0};
    kb_arena_free(&scratch);
    KB_TRY(status);
    return kb_journal_add(&tuner->journal, trial->text, &tuner->meter, with_loads, result);
}

static kb_rows starting_rows(const kb_tuner *tuner, const kb_strings *names, bool parameters) {
    kb_rows rows = {0};
    KB_EACH (name, *names) {
        kb_bounds_row found = {.name = *name, .parameter = ""};
        KB_EACH (row, tuner->rows)
            if ((*row->parameter != 0) == parameters && kb_same(row->name, *name))
                found = *row;
        KB_ADD(tuner->arena, rows, found);
    }
    return rows;
}

static kb_status make_start(kb_tuner *tuner, kb_trial *trial) {
    KB_TRY(kb_start_rows(&tuner->start, tuner->arena, &tuner->rows));
    *trial = trial_of(tuner, "start",
                      (kb_configuration){starting_rows(tuner, &tuner->space.kernels, false),
                                         starting_rows(tuner, &tuner->space.parameters, true)});
    return kb_memory_status();
}

/* Only the first run shows the application's target and set. If these have other bounds than were guessed, it
 * is run again. */
static kb_status measure_start(kb_tuner *tuner) {
    kb_trial guess, start;
    KB_TRY(make_start(tuner, &guess));
    kb_progress("measuring the starting bounds");
    KB_TRY(measure(tuner, &guess, NULL, true));
    KB_TRY(kb_start_follow(&tuner->start, tuner->meter.loads, tuner->arena));
    KB_TRY(make_start(tuner, &start));
    start.result = guess.result;
    if (!kb_same(start.text, guess.text))
        KB_TRY(measure(tuner, &start, NULL, true));
    if (start.result.outcome)
        kb_warn("the starting bounds give no cost: %s", start.result.message);
    KB_ADD(tuner->arena, tuner->trials, start);
    return kb_memory_status();
}

static double cost_of(const kb_trial *trial) {
    return trial->result.outcome ? INFINITY : trial->result.cost;
}

/* A trial that takes many times as long as the start is no winner. The command may have to compile, though,
 * and how long that takes is known only if it is done here too. */
static void set_timeout(kb_tuner *tuner, bool uses_loader) {
    const kb_measurement *start = &tuner->trials.at[0].result;
    if (!tuner->timeout_given && !start->outcome && (!uses_loader || tuner->ahead.compiled))
        tuner->meter.timeout =
            ceil(TIMEOUT_SLACK + TIMEOUT_FACTOR * (start->seconds + tuner->ahead.longest_seconds));
}

static kb_status queue_choice(kb_tuner *tuner) {
    const kb_search *search = &tuner->search;
    bool refined = search->strategy == KB_LHS && search->points.count > search->sampled;
    kb_trial trial = trial_of(
        tuner, refined ? "refine" : "sample",
        kb_point_configuration(&tuner->space, &search->points.at[search->points.count - 1], tuner->arena));
    if (!kb_journal_has(&tuner->journal, trial.text))
        KB_TRY(kb_ahead_start(&tuner->ahead, tuner->trials.count, trial.text));
    KB_ADD(tuner->arena, tuner->trials, trial);
    return kb_memory_status();
}

static void show_progress(const kb_tuner *tuner, const kb_trial *trial, size_t planned, double best) {
    kb_buf line = {0};
    KB_EACH (row, trial->configuration.bounds)
        kb_buf_printf(&line, row->bound.grid ? " %s=%u,%u,%u" : " %s=%u,%u", row->name, row->bound.threads,
                      row->bound.blocks, row->bound.grid);
    KB_EACH (row, trial->configuration.parameters)
        kb_buf_printf(&line, " %s=%s", row->name, row->parameter);
    if (trial->result.outcome)
        kb_say("[%zu/%zu] skipped%s: %s: %s", tuner->tried, planned, kb_buf_text(&line),
               kb_outcome_names[trial->result.outcome], trial->result.message);
    else
        kb_progress("[%zu/%zu] %.6g (best %.6g)%s", tuner->tried, planned, trial->result.cost, best,
                    kb_buf_text(&line));
    kb_buf_free(&line);
}

/* The start is one configuration of the budget, whether or not the space has it. Returns how many will be
 * tried. */
static size_t begin_search(kb_tuner *tuner) {
    kb_search *search = &tuner->search;
    kb_point point;
    size_t budget = search->budget;
    double size = kb_space_size(&tuner->space);
    search->space = &tuner->space;
    search->arena = tuner->arena;
    if (kb_point_find(&tuner->space, &tuner->trials.at[0].configuration, &point)) {
        kb_search_add(search, &point);
        kb_search_tell(search, cost_of(&tuner->trials.at[0]));
    } else {
        search->budget--, size++;
    }
    if (search->strategy == KB_GRID && size > (double)budget)
        kb_warn("the grid and the start are %.0f configurations, and the budget ends after %zu", size,
                budget);
    return size < (double)budget ? (size_t)size : budget;
}

static kb_status run_search(kb_tuner *tuner) {
    bool uses_loader = json_array_size(tuner->meter.loads) > 0;
    size_t planned = begin_search(tuner), window = KB_MOST_AHEAD + 1 + tuner->jobs;
    double best = cost_of(&tuner->trials.at[0]);
    if (tuner->jobs)
        KB_TRY(kb_ahead_open(&tuner->meter, tuner->start.options, tuner->jobs, tuner->arena, &tuner->ahead));
    for (tuner->tried = 1;;) {
        while (tuner->trials.count < tuner->tried + window && kb_search_choose(&tuner->search))
            KB_TRY(queue_choice(tuner));
        if (tuner->tried == tuner->trials.count || (tuner->tried > HOPELESS_TRIALS && !isfinite(best)))
            break;
        kb_trial *trial = &tuner->trials.at[tuner->tried];
        const char *refusal = NULL;
        if (!kb_journal_has(&tuner->journal, trial->text))
            KB_TRY(kb_ahead_finish(&tuner->ahead, tuner->tried, &refusal));
        set_timeout(tuner, uses_loader);
        KB_TRY(measure(tuner, trial, refusal, false));
        kb_search_tell(&tuner->search, cost_of(trial));
        best = fmin(best, cost_of(trial));
        tuner->tried++;
        show_progress(tuner, trial, planned, best);
    }
    tuner->trials.count = tuner->tried;
    kb_ahead_close(&tuner->ahead);
    return kb_memory_status();
}

static kb_status measure_again(kb_tuner *tuner, size_t index, kb_stats *costs, bool *out_failed) {
    kb_trial trial = tuner->trials.at[index];
    trial.phase = index ? "confirm-best" : "confirm-start";
    KB_TRY(measure(tuner, &trial, NULL, false));
    KB_ADD(tuner->arena, tuner->trials, trial);
    *out_failed = trial.result.outcome != KB_TRIAL_OK;
    if (*out_failed)
        kb_warn("trial %zu failed when it was run again: %s", index, trial.result.message);
    else
        kb_stats_add(costs, trial.result.cost);
    return kb_memory_status();
}

/* The best of many noisy costs is partly luck, so only fresh ones count. They go in the order ABBA, which
 * cancels a steady drift. A candidate that fails even once is out. */
static kb_status confirm(kb_tuner *tuner, size_t index, bool *out_failed) {
    tuner->start_costs = tuner->best_costs = (kb_stats){0};
    *out_failed = false;
    for (uint64_t i = 0; i < 2 * tuner->confirmations && !*out_failed; i++) {
        bool start_failed;
        kb_progress("measuring the winner against the start, %d of %d", (int)i + 1,
                    2 * (int)tuner->confirmations);
        if ((i + 1) & 2)
            KB_TRY(measure_again(tuner, index, &tuner->best_costs, out_failed));
        else if (!tuner->trials.at[0].result.outcome)
            KB_TRY(measure_again(tuner, 0, &tuner->start_costs, &start_failed));
    }
    return KBAKE_OK;
}

/* The cheapest trial that comes after `last` in order of cost, or with KB_ABSENT the cheapest of all. */
static size_t runner_up(const kb_tuner *tuner, size_t last) {
    size_t best = KB_ABSENT;
    for (size_t i = 0; i < tuner->tried; i++) {
        double cost = cost_of(&tuner->trials.at[i]);
        bool later = last == KB_ABSENT || cost > cost_of(&tuner->trials.at[last]) ||
                     (cost == cost_of(&tuner->trials.at[last]) && i > last);
        if (later && isfinite(cost) && (best == KB_ABSENT || cost < cost_of(&tuner->trials.at[best])))
            best = i;
    }
    return best;
}

static kb_status judge(kb_tuner *tuner) {
    const kb_measurement start = tuner->trials.at[0].result;
    size_t index = runner_up(tuner, KB_ABSENT);
    if (tuner->tried == 1 && tuner->search.exhausted && tuner->space.constraints.count)
        kb_warn("no other configuration was found that keeps the constraints");
    bool only_start = !index && tuner->tried > 1 && runner_up(tuner, 0) == KB_ABSENT;
    if (index == KB_ABSENT || only_start) {
        KB_TRY(kb_journal_finish(&tuner->journal)); /* so that a mended command starts afresh */
        return kb_fail(KBAKE_ERROR_IO, "none of %zu configurations%s gave a cost; the last: %s",
                       tuner->tried - only_start, only_start ? " besides the start" : "",
                       tuner->trials.at[tuner->tried - 1].result.message);
    }
    for (int i = 0; i < FINALISTS && index && index != KB_ABSENT; i++, index = runner_up(tuner, index)) {
        bool failed;
        KB_TRY(confirm(tuner, index, &failed));
        if (failed)
            continue;
        bool comparable = tuner->start_costs.count > 1;
        tuner->margin = comparable ? kb_stats_margin(tuner->start_costs, tuner->best_costs) : 0;
        if (!comparable || tuner->start_costs.mean - tuner->best_costs.mean > tuner->margin)
            tuner->winner = index;
        return KBAKE_OK;
    }
    if (start.outcome) {
        KB_TRY(kb_journal_finish(&tuner->journal));
        return kb_fail(KBAKE_ERROR_IO, "the start failed, and so did the best trials when run again");
    }
    tuner->start_costs = tuner->best_costs = kb_stats_of(1, start.cost, 0);
    return KBAKE_OK;
}

kb_status kb_tuner_run(kb_tuner *tuner) {
    KB_TRY(
        kb_journal_open(tuner->log_path, identity_of(tuner), tuner->resume, tuner->arena, &tuner->journal));
    if (json_object_size(tuner->journal.unused))
        kb_say("resuming from %s", tuner->log_path);
    KB_TRY(measure_start(tuner));
    KB_TRY(kb_space_settle(&tuner->space, &tuner->trials.at[0].configuration, &tuner->start.targets,
                           tuner->arena));
    KB_TRY(run_search(tuner));
    return judge(tuner);
}

void kb_tuner_close(kb_tuner *tuner) {
    kb_progress_end();
    kb_ahead_close(&tuner->ahead);
    kb_journal_close(&tuner->journal);
    kb_meter_close(&tuner->meter);
}
