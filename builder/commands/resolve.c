/* Uses the library as an application does, so that what it explains is what an application gets. */
#include "api/api.h"
#include "base/temp.h"
#include "base/text.h"
#include "cli/shared_options.h"
#include "util/output.h"

#include <stdio.h>

typedef KB_LIST(const kbake_kernel *) kernel_list;

static const kb_option variable_options[] = {
    {"mode", 0, "MODE", "the floating-point mode", KB_IS_VARIABLE},
    {"bounds", 0, "SET", "the launch-bound set", KB_IS_VARIABLE},
    {"bounds-file", 0, "FILE", "a bounds file, whose lines replace the set's", KB_IS_VARIABLE},
    {"profile", 0, "NAME", "the profile of constants", KB_IS_VARIABLE},
    {"generic", 0, NULL, "the variant that reads its constants from memory", KB_IS_VARIABLE},
    {"no-compile", 0, NULL, "serve from the archive and the cache alone", KB_IS_VARIABLE},
    {"cache-dir", 0, "DIR", "the disk cache", KB_IS_VARIABLE},
    {"cache-max-bytes", 0, "SIZE", "its size limit (default 1G)", KB_IS_VARIABLE},
    {"no-cache", 0, NULL, "neither read nor write it", KB_IS_VARIABLE},
    {"no-cache-lock", 0, NULL, "do not wait for another process's compile", KB_IS_VARIABLE},
    {"miss-log", 0, "FILE", "append a line to this file if the variant is not prebuilt", KB_IS_VARIABLE},
    {"print-bounds", 0, NULL, "print the bounds in force on standard error", KB_IS_VARIABLE},
    {0}};

static json_t *report_json(const kbake_report *report, kb_arena *arena) {
    kb_strings steps = kb_split(arena, report->steps, "\n");
    return json_pack("{s:s, s:s, s:s, s:s, s:f, s:I, s:o, s:o?}", "origin", kbake_origin_name(report->origin),
                     "arch", report->target, "key", report->key, "compiler", report->compiler, "seconds",
                     report->seconds, "bytes", (json_int_t)report->image_size, "steps",
                     kb_json_strings(&steps), "code_object_version",
                     report->code_object_version ? json_integer(report->code_object_version) : NULL);
}

static kb_status print_json(const kernel_list *kernels, kb_arena *arena) {
    const kbake_report *least_ready = kernels->at[0]->report;
    json_t *list = json_array();
    KB_EACH (each, *kernels) {
        const kbake_kernel *k = *each;
        least_ready = k->report->origin > least_ready->origin ? k->report : least_ready;
        json_array_append_new(
            list,
            json_pack("{s:s, s:s, s:i, s:i, s:i, s:i, s:i, s:i, s:i, s:s, s:s, s:o}", "name", k->name,
                      "symbol", k->symbol, "max_threads", k->max_threads, "min_blocks", k->min_blocks, "grid",
                      k->forced_grid, "block", k->block, "registers", k->registers, "shared_bytes",
                      k->shared_bytes, "local_bytes", k->local_bytes, "origin",
                      kbake_origin_name(k->report->origin), "key", k->report->key, "parameters",
                      k->parameters ? kb_json_parameters(k->parameters, k->parameter_count) : json_null()));
        kb_json_add_shapes(json_array_get(list, json_array_size(list) - 1), k->block_shape, k->cluster_shape,
                           k->grid_counts_clusters);
        kb_json_add_bodies(json_array_get(list, json_array_size(list) - 1), k->name, k->report->specialised,
                           NULL, arena);
    }
    json_t *result = report_json(least_ready, arena);
    json_object_set_new(result, "kernels", list);
    return kb_print_json(result);
}

static const char *shape_text(const char *what, const unsigned shape[3], kb_arena *arena) {
    return shape[0] ? kb_format(arena, ", %s %u x %u x %u", what, shape[0], shape[1], shape[2]) : "";
}

static const char *launch_text(const kbake_kernel *k, kb_arena *arena) {
    return kb_format(arena, ": %s, grid %s, %u registers%s%s",
                     k->max_threads ? kb_format(arena, "%u threads", k->max_threads) : "no bound",
                     k->forced_grid ? kb_format(arena, "%u", k->forced_grid)
                                    : kb_format(arena, "%u x multiprocessors", k->min_blocks),
                     k->registers, shape_text("block", k->block_shape, arena),
                     shape_text("cluster", k->cluster_shape, arena));
}

static void print_text(const char *module, const kernel_list *kernels, kb_arena *arena) {
    KB_EACH (each, *kernels) {
        const kbake_kernel *k = *each;
        const kbake_report *report = k->report;
        if (each == kernels->at || report != each[-1]->report) {
            kb_strings steps = kb_split(arena, report->steps, "\n");
            printf("%s: served from %s in %.2f ms: %s, %s by %s, key %s\n", module,
                   kbake_origin_name(report->origin), 1e3 * report->seconds, report->target,
                   kb_size_text(arena, report->image_size), report->compiler, report->key);
            KB_EACH (step, steps)
                printf("  passed over %s\n", *step);
        }
        printf("  kernel %s (%s)%s\n", k->name, k->symbol,
               k->registers || k->max_threads ? launch_text(k, arena) : "");
        kb_strings bodies = kb_lines_about(report->specialised, k->name, arena);
        KB_EACH (body, bodies)
            printf("    specialised for %s\n", *body);
    }
}

static kb_status write_image(const char *path, const kernel_list *kernels) {
    const kbake_report *report = kernels->at[0]->report;
    KB_EACH (kernel, *kernels)
        if ((*kernel)->report != report)
            return kb_fail(KBAKE_ERROR_ARGUMENT,
                           "%s: the module has an image for each part; choose one with --kernel", path);
    return kb_replace_file(path,
                           (kb_bytes){report->image, report->origin == KBAKE_ORIGIN_PTX
                                                         ? strlen(report->image)
                                                         : report->image_size},
                           0666);
}

static kb_status explain(kb_args *args, kbake_archive *archive, const kbake_load_options *load,
                         kbake_module **module) {
    const char *name = kb_arg(args, "module"), *only = kb_arg(args, "kernel");
    kernel_list kernels = {0};
    KB_TRY(only ? KBAKE_OK : kbake_prefetch(archive, name, load));
    KB_TRY(kbake_resolve(archive, name, load, module));
    for (size_t i = 0; only ? !i : kbake_kernel_name(*module, i) != NULL; i++) {
        const kbake_kernel *kernel;
        KB_TRY(kbake_get_kernel(*module, only ? only : kbake_kernel_name(*module, i), &kernel));
        KB_ADD(args->arena, kernels, kernel);
    }
    KB_TRY(kernels.count ? KBAKE_OK : kb_fail(KBAKE_ERROR_NOT_FOUND, "module '%s' has no kernel", name));
    KB_TRY(kb_arg(args, "output") ? write_image(kb_arg(args, "output"), &kernels) : KBAKE_OK);
    if (args->json)
        return print_json(&kernels, args->arena);
    print_text(name, &kernels, args->arena);
    return KBAKE_OK;
}

static kb_status run(kb_args *args) {
    kb_strings constants = kb_arg_list(args, "set");
    kbake_options options = {.size = sizeof options,
                             .name = kb_arg(args, "name"),
                             .source_digest = kb_arg(args, "source-digest"),
                             .source_dir = kb_arg(args, "sources"),
                             .accept_outdated = kb_arg(args, "accept-outdated") != NULL,
                             .shared_cache = kb_arg(args, "shared-cache") != NULL,
                             .log = kb_console.callback};
    KB_TRY(kb_arg_number(args, "min-generation", 0, INT64_MAX, &options.min_generation));
    KB_TRY(kb_arg(args, "output") ? kb_check_output(args, kb_arg(args, "output"), &args->operands)
                                  : KBAKE_OK);
    kb_trust trust;
    kbake_load_options load;
    KB_TRY(kb_read_trust(args, &trust));
    KB_TRY(kb_options_from_args(args, &options, &load));
    unsigned driver;
    KB_TRY(kb_arch_from_args(args, &load.target));
    KB_TRY(kb_driver_from_args(args, &driver));
    load.constants = constants.count ? kb_join(args->arena, &constants, "; ") : load.constants;
    load.size = sizeof load;
    if (kb_arg(args, "runtime-header"))
        KB_TRY(kb_read_text(kb_arg(args, "runtime-header"), args->arena, &load.runtime_header));
    kbake_archive *archive;
    kbake_module *module = NULL;
    KB_TRY(kb_open_settled(kb_join(args->arena, &args->operands, ":"), &options, &trust, &archive));
    archive->driver_release = driver;
    kb_status status = explain(args, archive, &load, &module);
    kbake_unload(module);
    kbake_close(archive);
    return status;
}

static const kb_option options[] = {
    KB_TRUST_OPTION(KB_REQUIRED),
    {"module", 0, "NAME", "the module", KB_REQUIRED},
    {"arch", 0, "TARGET", "the device's target", KB_REQUIRED},
    KB_DRIVER_OPTION,
    {"kernel", 0, "NAME", "only this kernel, and so only its part of a split module", 0},
    {"set", 0, "NAME=VALUE", "a constant, over the profile's", KB_REPEATS},
    {"runtime-header", 0, "FILE", "the text that the application gives for the manifest's runtime_header", 0},
    {"output", 'o', "IMAGE", "write the image to this file", 0},
    {"sources", 0, "DIR", "the manifest's folder: sources there that differ are compiled", 0},
    {"source-digest", 0, "HEX", "an archive with another source digest is outdated", 0},
    {"accept-outdated", 0, NULL, "serve an archive built from other sources, with a warning", 0},
    {"shared-cache", 0, NULL, "use a cache folder that others can write to", 0},
    {"name", 0, "NAME", "refuse an archive of another name", 0},
    {"min-generation", 0, "N", "refuse an archive of an older generation", 0},
    {0}};

const kb_command kb_resolve_command = {.name = "resolve",
                                       .operands = "A.kba...",
                                       .summary = "Run the loader's selection with no GPU, and explain it",
                                       .options = {options, variable_options, kb_compiler_options},
                                       .run = run};
