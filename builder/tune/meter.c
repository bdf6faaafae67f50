#include "tune/meter.h"

#include "base/process.h"
#include "base/text.h"
#include "util/output.h"

#include <math.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { KEPT_OUTPUT = 16384 };

const char *const kb_outcome_names[KB_OUTCOMES] = {"ok",      "failed",        "crashed",   "timeout",
                                                   "no-cost", "compile-error", "unrunnable"};
const char *const kb_cost_source_names[KB_COST_SOURCES] = {"auto", "loader", "printed"};

const char *kb_meter_file(kb_meter *meter, const char *variable, const char *name, kb_arena *arena) {
    const char *path = kb_absolute_path(arena, kb_path_join(arena, meter->dir.path, name));
    kb_strings_add(arena, &meter->environment, kb_format(arena, "KBAKE_%s=%s", variable, path));
    return path;
}

/* No handler runs when this process is killed. So another one, in a group of its own, then ends the command.
 */
static kb_status start_guard(kb_meter *meter, kb_arena *arena) {
    const char *words[] = {"/bin/sh", "-c",
                           "while read -r line <&1; do group=$line; done; "
                           "[ -z \"$group\" ] || kill -s KILL -- \"-$group\""};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return kb_fail_errno("be started", words[0]);
    kb_status status = kb_process_start(&(kb_process){.words = {words, KB_COUNT(words), 0}},
                                        (int[]){ends[0], ends[0]}, 2, arena, &meter->guard);
    close(ends[0]);
    meter->to_guard = ends[1];
    return status;
}

kb_status kb_meter_open(kb_meter *meter, bool tunes, kb_arena *arena) {
    meter->loads = json_array();
    meter->interrupted = kb_catch_interrupts();
    KB_TRY(kb_temp_dir(&meter->dir));
    KB_TRY(start_guard(meter, arena));
    /* Trials are no misses that a later build should cover. */
    kb_strings_add(arena, &meter->environment, "KBAKE_MISS_LOG");
    if (tunes) {
        meter->bounds_file = kb_meter_file(meter, "BOUNDS_FILE", "bounds.h", arena);
        meter->timing_file = kb_meter_file(meter, "TIMING_FILE", "timings.jsonl", arena);
    }
    return kb_memory_status();
}

void kb_meter_close(kb_meter *meter) {
    if (meter->guard)
        kb_process_stop(meter->guard, 0);
    if (meter->to_guard)
        close(meter->to_guard);
    json_decref(meter->loads);
    kb_temp_discard(&meter->dir);
}

static const char *last_line(const char *text, kb_arena *arena) {
    size_t end = strlen(text), start;
    while (end && strchr(" \t\r\n", text[end - 1]))
        end--;
    for (start = end; start && !strchr("\r\n", text[start - 1]);)
        start--;
    return kb_trim(arena, text + start, end - start);
}

/* The line's only number, so that "total: 1.5 ms" will do and "3 errors in 2 s" will not. */
static bool printed_cost(const char *line, kb_arena *arena, double *out_cost) {
    kb_strings words = kb_split(arena, line, " \t:=,;(){}[]");
    size_t found = 0;
    KB_EACH (word, words) {
        char *end;
        double value = strtod(*word, &end);
        if (end != *word && (isfinite(value) || !*end))
            *out_cost = value, found++;
    }
    return found == 1 && isfinite(*out_cost);
}

static bool is_timed(const kb_meter *meter, const kb_timing *timing) {
    if (timing->step)
        return kb_strings_have(&meter->steps, timing->name);
    return (!meter->kernels.count && !meter->steps.count) || kb_strings_have(&meter->kernels, timing->name) ||
           kb_strings_have(&meter->kernels, timing->bound);
}

static bool has_time(const kb_timings *timings, const char *name, bool step) {
    KB_EACH (timing, *timings)
        if (timing->step == step && (kb_same(timing->name, name) || kb_same(timing->bound, name)))
            return true;
    return false;
}

/* What was asked for and has no time, or "". */
static const char *untimed(const kb_meter *meter, const kb_timings *timings) {
    KB_EACH (name, meter->kernels)
        if (!has_time(timings, *name, false))
            return *name;
    KB_EACH (name, meter->steps)
        if (!has_time(timings, *name, true))
            return *name;
    KB_EACH (timing, *timings)
        if (is_timed(meter, timing))
            return "";
    return "any kernel";
}

/* The time for one launch of the most frequent kernel, with the others in proportion to their launches. */
static void add_times(const kb_meter *meter, const kb_timings *timings, kb_measurement *run) {
    double most = 1, variance = 0;
    KB_EACH (timing, *timings)
        most = is_timed(meter, timing) ? fmax(most, timing->launches) : most;
    KB_EACH (timing, *timings) {
        double weight = is_timed(meter, timing) ? timing->launches / most : 0;
        run->cost += weight * timing->milliseconds.mean;
        variance += pow(weight * kb_stats_deviation(timing->milliseconds), 2);
    }
    run->deviation = sqrt(variance);
}

static void find_cost(kb_meter *meter, const char *output, kb_arena *arena, kb_measurement *run) {
    const char *missing = untimed(meter, &run->timings), *line = last_line(output, arena);
    kb_strings causes = {0};
    if (meter->source != KB_COST_PRINTED && !*missing) {
        meter->source = KB_COST_LOADER;
        add_times(meter, &run->timings, run);
        return;
    }
    if (meter->source != KB_COST_LOADER && printed_cost(line, arena, &run->cost)) {
        meter->source = KB_COST_PRINTED;
        return;
    }
    if (meter->source != KB_COST_PRINTED)
        kb_strings_add(arena, &causes, kb_format(arena, "the loader recorded no time for %s", missing));
    if (meter->source != KB_COST_LOADER)
        kb_strings_add(arena, &causes,
                       kb_format(arena, "the last line of output, '%.100s', has no one finite number", line));
    run->outcome = KB_TRIAL_NO_COST;
    run->message = kb_join(arena, &causes, ", and ");
}

kb_status kb_meter_run(const kb_meter *meter, kb_arena *arena, kb_measurement *out_run,
                       const char **out_output) {
    kb_measurement *run = out_run;
    kb_process_result result;
    kb_process process = {meter->command,
                          meter->environment,
                          .kept_bytes = KEPT_OUTPUT,
                          .timeout = meter->timeout,
                          .cancelled = meter->interrupted,
                          .witness = meter->to_guard};
    KB_TRY(kb_process_run(&process, arena, &result));
    *run = (kb_measurement){.message = "", .seconds = result.seconds};
    *out_output = result.output;
    if (result.timed_out) {
        run->outcome = KB_TRIAL_TIMEOUT;
        run->message = kb_format(arena, "killed after %.0f s", meter->timeout);
    } else if (result.signal || result.exit_status) {
        const char *said = last_line(*result.errors ? result.errors : result.output, arena);
        run->outcome = result.signal ? KB_TRIAL_CRASHED : KB_TRIAL_FAILED;
        run->message = kb_format(arena, "%s %d%s%.300s", result.signal ? "signal" : "exit status",
                                 result.signal + result.exit_status, *said ? ": " : "", said);
    }
    return kb_memory_status();
}

static kb_status run_once(kb_meter *meter, const char *bounds_text, kb_arena *arena, kb_measurement *run) {
    const char *output;
    unlink(meter->timing_file);
    KB_TRY(kb_write_file(meter->bounds_file, kb_bytes_of(bounds_text), 0600));
    KB_TRY(kb_meter_run(meter, arena, run, &output));
    KB_TRY(kb_timings_read(meter->timing_file, arena, &run->timings, meter->loads));
    if (!run->outcome)
        find_cost(meter, output, arena, run);
    return kb_memory_status();
}

kb_status kb_meter_measure(kb_meter *meter, const char *bounds_text, uint64_t runs, kb_arena *arena,
                           kb_measurement *out_measurement) {
    kb_measurement total = {.message = ""}, run;
    kb_stats costs = {0};
    json_array_clear(meter->loads);
    for (uint64_t i = 0; i < runs && !total.outcome; i++) {
        KB_TRY(run_once(meter, bounds_text, arena, &run));
        kb_stats_add(&costs, run.cost);
        KB_EACH (timing, run.timings)
            kb_timings_add(&total.timings, timing, arena);
        total.outcome = run.outcome;
        total.message = run.message;
        total.cost = costs.mean;
        total.deviation = i ? kb_stats_deviation(costs) : run.deviation;
        total.seconds = fmax(total.seconds, run.seconds);
    }
    *out_measurement = total;
    return kb_memory_status();
}
