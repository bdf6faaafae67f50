#include "tune/specialiser.h"

#include "util/output.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    kb_meter *meter;
    bool quiet;
    kb_arena *arena;
    const char *record_file, *trial_file;
    kb_contenders contenders;
} contest;

static const char *const candidate_names[KB_CANDIDATES] = {"as it is", "with values and blocks",
                                                           "with alignments too", "with grids too"};

static kb_status run_command(contest *c, size_t candidate, kb_arena *arena, kb_recordings *out_recordings) {
    kb_recording trial = {0};
    kb_codec codec = {0};
    kb_measurement run;
    KB_EACH (each, c->contenders)
        if (candidate && each->bodies[candidate].cases.count)
            KB_ADD(arena, trial, each->bodies[candidate]);
    kb_codec_recording(&codec, &trial);
    KB_TRY(kb_write_file(c->trial_file, kb_buf_take(&codec.out, arena), 0600));
    unlink(c->record_file);
    KB_TRY(kb_meter_run(c->meter, arena, &run, &(const char *){0}));
    if (run.outcome)
        return kb_fail(KBAKE_ERROR_IO, "the command did not succeed %s: %s", candidate_names[candidate],
                       run.message);
    *out_recordings = (kb_recordings){0};
    KB_TRY(kb_is_file(c->record_file) ? kb_recordings_read(c->record_file, arena, out_recordings) : KBAKE_OK);
    return out_recordings->kernels.count
               ? KBAKE_OK
               : kb_fail(
                     KBAKE_ERROR_IO,
                     "the command recorded no launch %s. It must be wrapped or use kbake_launch, find its "
                     "archive, heed the KBAKE_* variables, and be able to compile from source",
                     candidate_names[candidate]);
}

/* A seed or a process's id holds for a whole run, and for no other. */
static void give_up_what_differs(kb_recorded *first, const kb_recorded *second) {
    for (size_t i = 0; i < first->fields.count; i++) {
        size_t at = kb_find_field(&second->fields, &first->fields.at[i]);
        bool comes_again = false;
        KB_EACH (a, first->cases)
            KB_EACH (b, second->cases)
                comes_again |= at != KB_ABSENT && memcmp(&a->values[i], &b->values[at], sizeof(kb_held)) == 0;
        if (!comes_again)
            kb_give_up_field(first, i);
    }
}

static int slowest_first(const void *a, const void *b) {
    const kb_recorded *x = ((const kb_contender *)a)->recorded, *y = ((const kb_contender *)b)->recorded;
    return x->nanoseconds < y->nanoseconds   ? 1
           : x->nanoseconds > y->nanoseconds ? -1
                                             : strcmp(x->signature, y->signature);
}

static const char *objection(const kb_manifest *manifest, const kb_recorded *recorded, double total) {
    const kb_unit *own = NULL;
    KB_EACH (unit, manifest->catalog.units)
        own = kb_same(unit->module, recorded->module) ? unit : own;
    return !own                                    ? "its module is not in the manifest"
           : recorded->nanoseconds <= 0            ? "it runs only in graphs, where it cannot be timed"
           : !kb_recorded_matters(recorded, total) ? "it takes under 1% of the time"
           : !kb_unit_falls_back(own, KB_STEP_SOURCE)
               ? "its module has no 'source' fallback to compile a trial with"
               : NULL;
}

static kb_status record(contest *c, const kb_manifest *manifest) {
    kb_recordings first, second;
    KB_TRY(run_command(c, 0, c->arena, &first));
    KB_TRY(run_command(c, 0, c->arena, &second));
    double total = kb_recorded_time(&first.kernels);
    KB_EACH (recorded, first.kernels) {
        const kb_recorded *again = kb_recordings_find(&second, recorded, c->arena);
        kb_contender next = {.recorded = recorded, .reason = objection(manifest, recorded, total)};
        if (again)
            give_up_what_differs(recorded, again);
        for (size_t i = 1; !next.reason && i < KB_CANDIDATES; i++)
            next.bodies[i] = kb_choose_bodies(recorded, (kb_field_kind)i, c->arena);
        KB_ADD(c->arena, c->contenders, next);
    }
    KB_CHECK_ALLOCATED(c->contenders.at);
    bool any_is_its = false;
    KB_EACH (recorded, first.kernels)
        any_is_its |= kb_map_has(&manifest->module_index, recorded->module);
    if (!any_is_its)
        return kb_fail(KBAKE_ERROR_NOT_FOUND,
                       "%s: it has none of the modules that the command runs, such as '%s'", manifest->path,
                       c->contenders.at->recorded->module);
    qsort(c->contenders.at, c->contenders.count, sizeof *c->contenders.at, slowest_first);
    return KBAKE_OK;
}

static const char *bodies_text(const kb_recorded *bodies, kb_arena *arena) {
    const char *text = "";
    KB_EACH (each, bodies->cases)
        text = kb_format(arena, "%s%s\n", text, kb_case_text(&bodies->fields, each, arena));
    return text;
}

static bool adds_something(const contest *c, size_t candidate) {
    KB_EACH (each, c->contenders)
        if (!kb_same(bodies_text(&each->bodies[candidate], c->arena),
                     bodies_text(&each->bodies[candidate - 1], c->arena)))
            return true;
    return false;
}

static kb_status measure(contest *c, size_t candidate, uint64_t round) {
    kb_arena scratch = {0};
    kb_recordings seen;
    kb_status status = run_command(c, candidate, &scratch, &seen);
    KB_EACH (each, c->contenders) {
        const kb_recorded *its = status ? NULL : kb_recordings_find(&seen, each->recorded, &scratch);
        if (!its || its->nanoseconds <= 0)
            continue;
        kb_stats_add(&each->log_times[candidate], log(its->nanoseconds / 1e6));
        for (size_t i = each->served[candidate].count; i < its->specialised.count; i++)
            kb_strings_add(c->arena, &each->served[candidate], kb_strdup(c->arena, its->specialised.at[i]));
        if (its->left_alone && !each->left_alone[candidate])
            each->left_alone[candidate] = kb_strdup(c->arena, its->left_alone);
    }
    if (!status && !c->quiet)
        kb_progress("[%d/%d] %s: %.4g ms", (int)round + 1, (int)c->meter->repeat, candidate_names[candidate],
                    kb_recorded_time(&seen.kernels) / 1e6);
    kb_arena_free(&scratch);
    return status;
}

/* Beyond the noise, and by enough to be worth a narrower guard. */
static bool is_faster(kb_stats a, kb_stats b) {
    return a.count > 1 && b.count > 1 && b.mean - a.mean > fmax(kb_stats_margin(a, b), log(1.01));
}

static void judge(kb_contender *each) {
    const kb_stats *times = each->log_times;
    bool tried = false;
    for (size_t i = 1; i < KB_CANDIDATES; i++) {
        if (!each->served[i].count)
            continue;
        tried = true;
        if (is_faster(times[i], times[0]) && is_faster(times[i], times[each->kept]))
            each->kept = i;
    }
    if (!each->kept && !each->reason)
        each->reason = tried                 ? "it is not faster beyond the noise"
                       : each->left_alone[1] ? each->left_alone[1]
                                             : "no value holds for most of its time";
}

double kb_milliseconds_of(const kb_contender *contender, size_t candidate) {
    return contender->log_times[candidate].count > 0 ? exp(contender->log_times[candidate].mean) : 0;
}

kb_status kb_find_gains(kb_meter *meter, const kb_manifest *manifest, bool quiet, kb_arena *arena,
                        kb_contenders *out_contenders) {
    contest c = {meter,
                 quiet,
                 arena,
                 kb_meter_file(meter, "RECORD", "recording.json", arena),
                 kb_meter_file(meter, "TRIAL_FILE", "trial", arena),
                 {0}};
    bool runs[KB_CANDIDATES] = {true};
    KB_TRY(record(&c, manifest));
    for (size_t i = 1; i < KB_CANDIDATES; i++)
        runs[i] = adds_something(&c, i);
    for (uint64_t round = 0; round < meter->repeat; round++) /* in turn, so that drift affects all alike */
        for (size_t i = 0; i < KB_CANDIDATES; i++)
            KB_TRY(runs[i] ? measure(&c, i, round) : KBAKE_OK);
    KB_EACH (each, c.contenders)
        judge(each);
    *out_contenders = c.contenders;
    return kb_memory_status();
}
