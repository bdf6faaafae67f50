#include "cli/shared_options.h"
#include "model/backend.h"
#include "release/coverage.h"
#include "util/output.h"

#include <stdio.h>

static kb_status print_json(const kb_coverage *coverage) {
    json_t *missing = json_array(), *drivers = json_object();
    KB_EACH_BACKEND (id)
        if (coverage->least_drivers[id])
            json_object_set_new(
                drivers, kb_backend_name(id),
                json_sprintf("%u.%u", coverage->least_drivers[id] / 100, coverage->least_drivers[id] % 100));
    KB_EACH (gap, coverage->gaps)
        json_array_append_new(missing,
                              json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "module", kb_json_text(gap->module),
                                        "arch", kb_json_text(gap->arch), "mode", kb_json_text(gap->mode),
                                        "bounds", kb_json_text(gap->bounds), "profile",
                                        kb_json_text(gap->profile), "reason", kb_json_text(gap->reason)));
    return kb_print_json(json_pack("{s:b, s:I, s:o, s:o}", "ok", !coverage->gaps.count, "checked",
                                   (json_int_t)coverage->checked, "missing", missing, "least_drivers",
                                   drivers));
}

static void print_text(const kb_coverage *coverage, kb_arena *arena) {
    kb_strings rows = {0};
    kb_strings_add(arena, &rows, "module\tarch\tmode\tbounds\tprofile\twhy it is missing");
    KB_EACH (gap, coverage->gaps)
        kb_strings_add(arena, &rows,
                       kb_format(arena, "%s\t%s\t%s\t%s\t%s\t%s", gap->module, gap->arch, gap->mode,
                                 gap->bounds, gap->profile, gap->reason));
    if (coverage->gaps.count)
        kb_print_table(&rows);
    else
        printf("all %zu variants are served with no compile\n", coverage->checked);
    KB_EACH_BACKEND (id)
        if (coverage->least_drivers[id])
            printf("the %s images need release %u.%u or later\n", kb_backends[id].targets->title,
                   coverage->least_drivers[id] / 100, coverage->least_drivers[id] % 100);
    (void)fflush(stdout);
}

static kb_status run(kb_args *args) {
    kb_axes axes = {kb_arg_list(args, "module"), kb_arg_list(args, "arch"),    kb_arg_list(args, "mode"),
                    kb_arg_list(args, "bounds"), kb_arg_list(args, "profile"), 0};
    const char *path = kb_join(args->arena, &args->operands, ":");
    kb_trust trust;
    kb_coverage coverage;
    KB_TRY(kb_driver_from_args(args, &axes.driver_release));
    KB_TRY(kb_read_trust(args, &trust));
    KB_TRY(kb_check_coverage(path, &trust, &axes, args->arena, &coverage));
    if (!coverage.checked)
        return kb_fail(KBAKE_ERROR_NO_VARIANT, "%s: it has no target for these modules", path);
    if (args->json)
        KB_TRY(print_json(&coverage));
    else
        print_text(&coverage, args->arena);
    return coverage.gaps.count ? kb_fail(KBAKE_ERROR_NO_VARIANT, "%s: %zu of %zu variants are not prebuilt",
                                         path, coverage.gaps.count, coverage.checked)
                               : KBAKE_OK;
}

static const kb_option options[] = {
    KB_TRUST_OPTION(KB_REQUIRED),
    {"arch", 0, "TARGET", "a target, alias, group or vendor; each axis defaults to all the archive's",
     KB_REPEATS},
    {"mode", 0, "MODE", "a floating-point mode", KB_REPEATS},
    {"bounds", 0, "SET", "a launch-bound set", KB_REPEATS},
    {"profile", 0, "NAME", "a profile of constants", KB_REPEATS},
    {"module", 0, "NAME", "a module", KB_REPEATS},
    KB_DRIVER_OPTION,
    {0}};

const kb_command kb_cover_command = {.name = "cover",
                                     .operands = "A.kba...",
                                     .summary = "Fail unless these variants are all served with no compile",
                                     .options = {options},
                                     .run = run};
