#include "tune/report.h"

#include "util/output.h"

#include <math.h>
#include <stdlib.h>

static bool has_start(const kb_tuner *tuner) {
    return tuner->start_costs.count > (tuner->winner ? 1 : 0);
}

static double share_of_start(const kb_tuner *tuner, double difference) {
    return tuner->start_costs.mean != 0 ? difference / fabs(tuner->start_costs.mean) : 0;
}

static double gain_of(const kb_tuner *tuner) {
    return tuner->winner ? share_of_start(tuner, tuner->start_costs.mean - tuner->best_costs.mean) : 0;
}

const char *kb_report_verdict(const kb_tuner *tuner) {
    const char *unit = tuner->meter.source == KB_COST_LOADER ? " ms" : "";
    double start = tuner->start_costs.mean, best = tuner->best_costs.mean;
    if (!has_start(tuner))
        return kb_format(tuner->arena, "cost %.6g%s; the starting bounds give none to compare with", best,
                         unit);
    if (tuner->winner)
        return kb_format(tuner->arena, "cost %.6g%s against %.6g%s at the start: a gain of %.1f%% +- %.1f%%",
                         best, unit, start, unit, 100 * gain_of(tuner),
                         100 * share_of_start(tuner, tuner->margin));
    if (tuner->start_costs.count > 1)
        return kb_format(tuner->arena,
                         "no gain beyond the noise of %.1f%%: the starting bounds stay, at cost %.6g%s",
                         100 * share_of_start(tuner, tuner->margin), start, unit);
    return kb_format(tuner->arena, "no gain: the starting bounds stay, at cost %.6g%s", start, unit);
}

const char *kb_report_bounds(const kb_tuner *tuner) {
    const kb_targets *targets = &tuner->start.targets;
    return kb_format(tuner->arena, "/* From kbake tune%s%s: %s. */\n%s", targets->count == 1 ? " on " : "",
                     targets->count == 1 ? targets->at[0].name : "", kb_report_verdict(tuner),
                     tuner->trials.at[tuner->winner].text);
}

/* A spreadsheet would take a text with a sign in front for a formula. */
static void put_cell(kb_buf *buf, const char *text) {
    bool formula = *text && strchr("=+-@", *text), quoted = formula || strpbrk(text, ",;\" \t\r\n");
    kb_buf_printf(buf, ",%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (; *text; text++)
        kb_buf_printf(buf, "%s%c", *text == '"' ? "\"" : "", (uint8_t)*text < ' ' ? '?' : *text);
    kb_buf_puts(buf, quoted ? "\"" : "");
}

const char *kb_report_csv(const kb_tuner *tuner) {
    kb_buf csv = {0};
    kb_buf_puts(&csv, "trial,phase,status,cost,deviation,seconds");
    KB_EACH (kernel, tuner->space.kernels)
        for (size_t axis = 0; axis < KB_AXES; axis++)
            put_cell(&csv, kb_format(tuner->arena, "%s.%s", *kernel, kb_axis_names[axis]));
    KB_EACH (parameter, tuner->space.parameters)
        put_cell(&csv, *parameter);
    kb_buf_puts(&csv, ",message\n");
    KB_EACH (trial, tuner->trials) {
        const kb_measurement *result = &trial->result;
        kb_buf_printf(&csv, "%td,%s,%s,", trial - tuner->trials.at, trial->phase,
                      kb_outcome_names[result->outcome]);
        if (result->outcome)
            kb_buf_printf(&csv, ",,%.3f", result->seconds);
        else
            kb_buf_printf(&csv, "%.9g,%.4g,%.3f", result->cost, result->deviation, result->seconds);
        KB_EACH (row, trial->configuration.bounds)
            kb_buf_printf(&csv, ",%u,%u,%u", row->bound.threads, row->bound.blocks, row->bound.grid);
        KB_EACH (row, trial->configuration.parameters) {
            char *end;
            (void)strtod(row->parameter, &end);
            if (*end)
                put_cell(&csv, row->parameter);
            else
                kb_buf_printf(&csv, ",%s", row->parameter);
        }
        json_t *message = kb_json_text(result->outcome ? result->message : ""); /* which is UTF-8 */
        put_cell(&csv, message ? json_string_value(message) : "");
        json_decref(message);
        kb_buf_puts(&csv, "\n");
    }
    return kb_buf_take_text(&csv, tuner->arena);
}

static json_t *side_json(const kb_tuner *tuner, size_t index, const kb_stats *costs) {
    return kb_add_configuration(json_pack("{s:o?, s:o?}", "mean", costs ? json_real(costs->mean) : NULL,
                                          "deviation", costs ? json_real(kb_stats_deviation(*costs)) : NULL),
                                &tuner->trials.at[index].configuration);
}

json_t *kb_report_json(const kb_tuner *tuner) {
    const kb_targets *targets = &tuner->start.targets;
    bool compared = has_start(tuner);
    json_int_t failed = 0;
    for (size_t i = 0; i < tuner->tried; i++)
        failed += tuner->trials.at[i].result.outcome != KB_TRIAL_OK;
    return json_pack(
        "{s:b, s:o?, s:o?, s:o, s:o, s:s, s:s?, s:f, s:I, s:I, s:I, s:I}", "improved", tuner->winner != 0,
        "gain", compared ? json_real(gain_of(tuner)) : NULL, "margin",
        compared ? json_real(share_of_start(tuner, tuner->margin)) : NULL, "best",
        side_json(tuner, tuner->winner, tuner->winner ? &tuner->best_costs : &tuner->start_costs), "start",
        side_json(tuner, 0, compared ? &tuner->start_costs : NULL), "source",
        kb_cost_source_names[tuner->meter.source], "arch", targets->count == 1 ? targets->at[0].name : NULL,
        "configurations", kb_space_size(&tuner->space), "trials", (json_int_t)tuner->tried, "failed", failed,
        "resumed", (json_int_t)tuner->journal.resumed, "compiled", (json_int_t)tuner->ahead.compiled);
}
