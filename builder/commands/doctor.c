#include "cli/matrix_options.h"
#include "cli/shared_options.h"
#include "manifest/target_list.h"
#include "release/machine.h"
#include "util/output.h"

#include <stdio.h>

static json_t *text_or_null(const char *text) {
    return text ? kb_json_text(text) : json_null();
}

static const char *release_text(const kb_driver_facts *driver, kb_arena *arena) {
    return !driver->release ? NULL : kb_format(arena, "%u.%u", driver->release / 100, driver->release % 100);
}

static kb_status print_json(const kb_machine *machine, kb_arena *arena) {
    json_t *compilers = json_array(), *drivers = json_array(), *others = json_array(),
           *targets = json_array();
    KB_EACH (each, machine->tools) {
        const kb_tool *tool = *each;
        json_array_append_new(compilers,
                              json_pack("{s:s, s:o, s:o, s:o}", "name", kb_tool_info_of(tool->kind)->name,
                                        "path", kb_json_text(tool->path), "version",
                                        text_or_null(tool->problem ? NULL : tool->version), "problem",
                                        text_or_null(tool->problem)));
    }
    KB_EACH_BACKEND (backend) {
        const kb_driver_facts *driver = &machine->drivers[backend];
        json_t *gpus = json_array();
        KB_EACH (gpu, driver->gpus)
            json_array_append_new(gpus, json_pack("{s:i, s:s, s:i}", "device", gpu->ordinal, "arch",
                                                  gpu->target.name, "multiprocessors", gpu->multiprocessors));
        bool other = kb_on_request(backend);
        json_array_append_new(other ? others : drivers,
                              json_pack("{s:s, s:o, s:o, s:o}", "vendor", kb_backend_name(backend), "release",
                                        text_or_null(release_text(driver, arena)), "problem",
                                        text_or_null(driver->problem), other ? "devices" : "gpus", gpus));
    }
    KB_EACH (reach, machine->reaches)
        json_array_append_new(targets,
                              json_pack("{s:s, s:o, s:o, s:o}", "arch", reach->target.name, "rtc",
                                        text_or_null(reach->rtc ? reach->rtc->version : NULL), "toolchain",
                                        text_or_null(reach->toolchain ? reach->toolchain->version : NULL),
                                        "advice", text_or_null(reach->advice)));
    return kb_print_json(json_pack("{s:s, s:o, s:o, s:o, s:o}", "version", KBAKE_VERSION, "compilers",
                                   compilers, "drivers", drivers, "other_drivers", others, "targets",
                                   targets));
}

static void print_tools(const kb_machine *machine, kb_arena *arena) {
    kb_strings rows = {0};
    KB_EACH_TOOL (kind) {
        const kb_tool_info *info = kb_tool_info_of(kind);
        size_t before = rows.count;
        KB_EACH (each, machine->tools) {
            const kb_tool *tool = *each;
            if (tool->kind == kind)
                kb_strings_add(arena, &rows,
                               tool->problem ? kb_format(arena, "  %s\t%s cannot be used: %s", info->name,
                                                         tool->path, tool->problem)
                                             : kb_format(arena, "  %s\t%s", tool->version, tool->path));
        }
        if (rows.count == before)
            kb_strings_add(arena, &rows,
                           kb_format(arena, "  %s\tnot found; it comes with %s", info->name, info->install));
    }
    puts("Compilers");
    kb_print_table(&rows);
}

static void print_drivers(const kb_machine *machine, kb_arena *arena) {
    puts("\nDrivers");
    KB_EACH_BACKEND (backend) {
        const kb_driver_facts *driver = &machine->drivers[backend];
        printf("  %s: %s\n", kb_backend_name(backend),
               driver->problem   ? driver->problem
               : driver->release ? release_text(driver, arena)
                                 : "present");
        KB_EACH (gpu, driver->gpus)
            printf("    %s %d: %s, %u multiprocessors\n", kb_on_request(backend) ? "device" : "GPU",
                   gpu->ordinal, gpu->target.name, gpu->multiprocessors);
    }
}

static const char *verdict(const kb_reach *reach, kb_arena *arena) {
    if (reach->rtc && reach->toolchain)
        return kb_format(arena, "by %s and %s", reach->rtc->version, reach->toolchain->version);
    const kb_tool *only = reach->rtc ? reach->rtc : reach->toolchain;
    return only ? kb_format(arena, "by %s alone", only->version) : reach->advice;
}

/* Targets with the same verdict share its lines. */
static void print_targets(const kb_machine *machine, bool reached, kb_arena *arena) {
    kb_strings verdicts = {0};
    KB_EACH (reach, machine->reaches)
        if (!reach->advice == reached)
            kb_strings_add_new(arena, &verdicts, verdict(reach, arena));
    if (verdicts.count)
        puts(reached ? "\nTargets reached" : "\nTargets not reached");
    KB_EACH (text, verdicts) {
        kb_strings names = {0};
        KB_EACH (reach, machine->reaches)
            if (kb_same(verdict(reach, arena), *text))
                kb_strings_add(arena, &names, reach->target.name);
        printf("  %s\n    %s\n", kb_join(arena, &names, " "), *text);
    }
}

static kb_status examine(kb_args *args, kb_workshop *shop) {
    kb_strings archs = kb_arg_list(args, "arch"), unreached = {0};
    kb_targets targets = {0};
    kb_machine machine;
    KB_EACH (arch, archs)
        KB_TRY(kb_read_target_list(*arch, args->arena, &targets, &targets));
    KB_TRY(kb_workshop_from_args(args, NULL, shop));
    KB_TRY(kb_examine_machine(shop, &targets, args->arena, &machine));
    if (args->json) {
        KB_TRY(print_json(&machine, args->arena));
    } else {
        print_tools(&machine, args->arena);
        print_drivers(&machine, args->arena);
        print_targets(&machine, true, args->arena);
        print_targets(&machine, false, args->arena);
        (void)fflush(stdout);
    }
    KB_EACH (reach, machine.reaches)
        if (archs.count && reach->advice)
            kb_strings_add(args->arena, &unreached, reach->target.name);
    return unreached.count ? kb_fail(KBAKE_ERROR_NO_VARIANT, "no compiler reaches %s",
                                     kb_join(args->arena, &unreached, ", "))
                           : kb_memory_status();
}

static kb_status run(kb_args *args) {
    kb_workshop *shop = kb_alloc(args->arena, 1, sizeof *shop);
    if (!shop)
        return KBAKE_ERROR_MEMORY;
    kb_status status = examine(args, shop);
    kb_workshop_close(shop);
    return status;
}

static const kb_option options[] = {
    {"arch", 0, "TARGET", "only this target, alias or group; fail unless a compiler reaches it", KB_REPEATS},
    {0}};

const kb_command kb_doctor_command = {
    .name = "doctor",
    .summary = "Show the compilers, drivers and GPUs here, and the targets they reach",
    .options = {options, kb_compiler_options},
    .run = run};
