#include "cli/matrix_options.h"
#include "cli/shared_options.h"
#include "cli/tune_options.h"
#include "tune/specialiser.h"
#include "util/output.h"

#include <stdio.h>

enum { DEFAULT_RUNS = 5 };

static kb_status write_kept(const char *path, const kb_contenders *all) {
    kb_buf text = {0};
    const char *comma = "";
    kb_buf_puts(&text, KB_RECORDING_HEAD);
    KB_EACH (each, *all)
        if (each->kept) {
            kb_buf_puts(&text, comma);
            kb_print_recorded(&text, &each->bodies[each->kept]);
            comma = ",";
        }
    kb_buf_puts(&text, KB_RECORDING_TAIL);
    kb_status status = kb_no_memory() ? kb_memory_status() : kb_replace_file(path, kb_buf_bytes(&text), 0666);
    kb_buf_free(&text);
    return status;
}

/* Of what was kept; or else of the best that was tried, or 0. */
static double tried_time(const kb_contender *each) {
    double best = 0;
    for (size_t i = 1; i < KB_CANDIDATES; i++) {
        double its = kb_milliseconds_of(each, i);
        if (each->served[i].count && (best <= 0 || its < best))
            best = its;
    }
    return each->kept ? kb_milliseconds_of(each, each->kept) : best;
}

static kb_status report(const kb_args *args, const kb_contenders *all) {
    kb_arena *arena = args->arena;
    kb_strings rows = {0}, notes = {0};
    bool lost_a_gain = false;
    json_t *kernels = json_array();
    double before = 0, after = 0;
    kb_strings_add(arena, &rows, "module\tkernel\tbefore, ms\tafter, ms\tgain\tkept");
    KB_EACH (each, *all) {
        double plain = kb_milliseconds_of(each, 0), tried = tried_time(each);
        kb_strings bodies = each->served[each->kept];
        lost_a_gain |= !each->kept && tried > 0 && 1.1 * tried < plain;
        before += plain, after += kb_milliseconds_of(each, each->kept);
        json_array_append_new(kernels, json_pack("{s:o, s:o, s:f, s:o?, s:b, s:o, s:o?}", "module",
                                                 kb_json_text(each->recorded->module), "kernel",
                                                 kb_json_text(each->recorded->kernel), "before_ms", plain,
                                                 "after_ms", tried > 0 ? json_real(tried) : NULL, "kept",
                                                 each->kept > 0, "specialised", kb_json_strings(&bodies),
                                                 "reason", each->reason ? kb_json_text(each->reason) : NULL));
        kb_strings_add(arena, &rows,
                       kb_format(arena, "%s\t%s\t%.4g\t%s\t%s", each->recorded->module,
                                 each->recorded->kernel, plain,
                                 tried > 0 ? kb_format(arena, "%.4g\t%.2fx", tried, plain / tried) : "-\t-",
                                 each->kept ? "yes" : kb_format(arena, "no: %s", each->reason)));
        KB_EACH (body, bodies)
            kb_strings_add(arena, &notes,
                           kb_format(arena, "fixed in %s: %s\n", each->recorded->kernel, *body));
    }
    json_t *result = json_pack("{s:f, s:f, s:o}", "before_ms", before, "after_ms", after, "kernels", kernels);
    if (args->json)
        return kb_print_json(result);
    json_decref(result);
    kb_print_table(&rows);
    if (lost_a_gain)
        puts("a gain was lost in the noise: try a higher --repeat");
    printf("%swrote %s: the kernels take %.4g ms in place of %.4g%s\n", kb_join(arena, &notes, ""),
           kb_arg(args, "output"), after, before,
           notes.count ? "; name it in \"recordings\", and build again" : "");
    return KBAKE_OK;
}

static kb_status specialise(kb_args *args, kb_meter *meter) {
    const char *output = kb_arg(args, "output");
    kb_manifest manifest;
    kb_contenders all;
    kb_strings inputs = {0};
    uint64_t runs = DEFAULT_RUNS;
    KB_TRY(args->tail.count ? KBAKE_OK : kb_usage_error(args, "missing -- COMMAND..."));
    KB_TRY(kb_arg_number(args, "repeat", 2, KB_MOST_RUNS, &runs));
    KB_TRY(kb_manifest_load(args->operands.at[0], kb_arg(args, "commands"), args->arena, &manifest));
    KB_EACH (input, manifest.inputs) /* it may replace what it wrote before */
        if (!kb_strings_have(&manifest.recordings, *input))
            kb_strings_add(args->arena, &inputs, *input);
    kb_strings_extend(args->arena, &inputs, &args->tail);
    KB_TRY(kb_probe_output(args, output, &inputs));
    KB_TRY(kb_meter_from_args(args, NULL, runs, meter));
    kb_status status = kb_find_gains(meter, &manifest, kb_arg(args, "quiet"), args->arena, &all);
    kb_progress_end();
    KB_TRY(status);
    KB_TRY(write_kept(output, &all));
    return report(args, &all);
}

static kb_status run(kb_args *args) {
    kb_meter meter = {0};
    kb_status status = specialise(args, &meter);
    kb_meter_close(&meter);
    return status;
}

static const kb_option options[] = {
    {"output", 'o', "KEPT.json", "the recording to write, with only what is faster", KB_REQUIRED},
    {"repeat", 0, "N", "runs of the command for each candidate (default 5)", 0},
    {"timeout", 0, "SECONDS", "the longest that one run may take", 0},
    {"commands", 0, "PATH", "the compile commands or notes, in place of the manifest's", 0},
    {"cache-dir", 0, "DIR", "the disk cache that candidates are compiled into", KB_IS_VARIABLE},
    {"quiet", 'q', NULL, "print no progress", 0},
    {0}};

const kb_command kb_specialise_command = {
    .name = "specialise",
    .operands = "MANIFEST",
    .summary = "Record a command, and keep the values that make its kernels faster",
    .options = {options},
    .tail = "COMMAND...",
    .run = run};
