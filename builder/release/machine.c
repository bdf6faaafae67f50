#include "release/machine.h"

static void examine_driver(kb_backend_id backend, kb_arena *arena, kb_driver_facts *machine) {
    machine->gpus = kb_list_devices(backend, arena);
    if (machine->gpus.count)
        machine->release = machine->gpus.at[0].release;
    else
        machine->problem = kb_strdup(arena, kb_error());
}

static kb_status pick(kb_workshop *shop, kb_tool_kind kind, const kb_target *target, const kb_tool **tool) {
    kb_status status = !kb_tool_info_of(kind)->name ? KBAKE_ERROR_NO_VARIANT
                                                    : kb_tools_pick(&shop->tools, &shop->workers, kind,
                                                                    target, (kb_releases){0}, tool);
    if (status)
        *tool = NULL;
    return status == KBAKE_ERROR_NO_VARIANT || status == KBAKE_ERROR_ARGUMENT ? KBAKE_OK : status;
}

static kb_status add_reach(kb_workshop *shop, const kb_target *target, kb_arena *arena, kb_machine *machine) {
    kb_reach reach = {.target = *target};
    kb_tool_kind rtc = kb_tool_kind_of(target->backend, KB_ROLE_RTC),
                 toolchain = kb_tool_kind_of(target->backend, KB_ROLE_TOOLCHAIN);
    if (!target->arch) {
        reach.advice = "kbake's tables lack it; if the name is right, a build will try the first compiler";
        KB_ADD(arena, machine->reaches, reach);
        return kb_memory_status();
    }
    KB_TRY(pick(shop, toolchain, target, &reach.toolchain));
    KB_TRY(pick(shop, rtc, target, &reach.rtc));
    reach.advice = reach.rtc || reach.toolchain ? NULL
                                                : kb_tool_advice(kb_tool_info_of(rtc)->name ? rtc : toolchain,
                                                                 target, (kb_releases){0}, arena);
    KB_ADD(arena, machine->reaches, reach);
    return kb_memory_status();
}

kb_status kb_examine_machine(kb_workshop *shop, const kb_targets *targets, kb_arena *arena,
                             kb_machine *out_machine) {
    *out_machine = (kb_machine){0};
    KB_EACH_TOOL (kind) {
        kb_tool_list tools = kb_tools_list(&shop->tools, kind, NULL);
        KB_EACH (tool, tools) {
            KB_TRY(kb_tools_probe(&shop->tools, &shop->workers, *tool));
            KB_ADD(arena, out_machine->tools, *tool);
        }
    }
    KB_EACH (target, *targets)
        KB_TRY(add_reach(shop, target, arena, out_machine));
    for (size_t i = 0; !targets->count && kb_arch_at(i); i++) {
        kb_target target;
        KB_TRY(kb_target_parse(kb_arch_at(i)->name, &target));
        KB_TRY(add_reach(shop, &target, arena, out_machine));
    }
    /* Last, since the search for compilers prefers those beside a runtime that is loaded. */
    KB_EACH_BACKEND (backend)
        examine_driver(backend, arena, &out_machine->drivers[backend]);
    return kb_memory_status();
}
