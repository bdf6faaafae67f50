#include "cli/tune_options.h"

#include "cli/shared_options.h"

enum { DEFAULT_TIMEOUT = 3600, LONGEST_TIMEOUT = 30 * 24 * 3600 };

const kb_option kb_start_options[] = {
    {"arch", 0, "TARGET", "the device's target, for a command that does not use the loader", 0},
    {"bounds", 0, "SET", "the launch-bound set to start from", KB_IS_VARIABLE},
    {"bounds-file", 0, "FILE", "a bounds file, whose lines replace the set's", KB_IS_VARIABLE},
    {"mode", 0, "MODE", "the floating-point mode", KB_IS_VARIABLE},
    {"profile", 0, "NAME", "the profile of constants", KB_IS_VARIABLE},
    {"cache-dir", 0, "DIR", "the disk cache that trials are compiled into", KB_IS_VARIABLE},
    {0}};

kb_status kb_start_from_args(kb_args *args, kb_start *out_start) {
    *out_start = (kb_start){0};
    KB_TRY(args->tail.count ? KBAKE_OK : kb_usage_error(args, "missing -- COMMAND..."));
    KB_TRY(kb_options_from_args(args, &out_start->options, &out_start->load));
    out_start->load.target = kb_arg(args, "arch") ? kb_arg(args, "arch") : out_start->load.target;
    return kb_start_read(args->operands.at[0], args->arena, out_start);
}

const kb_option kb_meter_options[] = {
    {"cost", 0, "SOURCE", "'loader' for GPU times, 'printed' for the last line of output; default 'auto'", 0},
    {"kernel", 0, "NAME", "time this kernel, and not those whose bounds are given", KB_REPEATS},
    {"step", 0, "NAME", "time this step of the application", KB_REPEATS},
    {"repeat", 0, "N", "runs of the command for one measurement", 0},
    {"timeout", 0, "SECONDS", "the longest that one run may take", 0},
    {0}};

kb_status kb_meter_from_args(kb_args *args, const kb_strings *tuned, uint64_t repeat, kb_meter *meter) {
    const char *source = kb_arg(args, "cost");
    uint64_t timeout = DEFAULT_TIMEOUT;
    *meter = (kb_meter){.command = args->tail, .repeat = repeat};
    while (source && !kb_same(source, kb_cost_source_names[meter->source]))
        if (++meter->source == KB_COST_SOURCES)
            return kb_usage_error(args, "--cost takes auto, loader or printed, not '%s'", source);
    meter->kernels = kb_arg_list(args, "kernel");
    meter->steps = kb_arg_list(args, "step");
    if (!meter->kernels.count && !meter->steps.count)
        meter->kernels = tuned ? *tuned : meter->kernels;
    else if (meter->source == KB_COST_PRINTED)
        return kb_usage_error(args, "--kernel and --step do not go with --cost printed");
    else
        meter->source = KB_COST_LOADER;
    KB_TRY(kb_arg_number(args, "repeat", 1, KB_MOST_RUNS, &meter->repeat));
    KB_TRY(kb_arg_number(args, "timeout", 1, LONGEST_TIMEOUT, &timeout));
    meter->timeout = (double)timeout;
    KB_EACH (given, args->given) /* the meter has its own bounds file, with this one's rows */
        if (given->option->flags & KB_IS_VARIABLE && !kb_same(given->option->name, "bounds-file"))
            kb_strings_add(args->arena, &meter->environment,
                           kb_format(args->arena, "KBAKE_%s=%s", kb_variable_of(given->option, args->arena),
                                     given->value));
    return kb_meter_open(meter, tuned != NULL, args->arena);
}

kb_status kb_probe_output(const kb_args *args, const char *path, const kb_strings *inputs) {
    kb_temp probe = {0};
    if (kb_real_path(args->arena, path) && !kb_is_file(path) && !kb_is_dir(path))
        return KBAKE_OK; /* such as /dev/null */
    KB_TRY(kb_check_output(args, path, inputs));
    kb_status status = kb_temp_file(kb_dirname(args->arena, path), 0600, &probe);
    kb_temp_discard(&probe);
    return status ? kb_fail(status, "%s: %s", path, kb_error()) : KBAKE_OK;
}
