#include "release/machine.h"

static const struct {
    kb_tool_kind rtc, toolchain;
} compilers[KB_VENDORS] = {[KB_CUDA] = {KB_NVRTC, KB_NVCC}, [KB_HIP] = {KB_HIPRTC, KB_HIPCC}};

/* CUDA takes the ordinal as long as the thread has no context. HIP tells only of its current device. */
static kb_status find_gpu(kb_vendor vendor, const kb_driver *driver, int ordinal, kb_device *gpu) {
    kb_device wanted = {.driver = driver, .ordinal = ordinal};
    intptr_t before = 0;
    KB_TRY(vendor == KB_HIP && ordinal ? driver->enter(&wanted, &before) : KBAKE_OK);
    return kb_find_device(&vendor, 1, ordinal, false, gpu);
}

static void examine_driver(kb_vendor vendor, kb_arena *arena, kb_driver_facts *machine) {
    enum { MOST_GPUS = 256 };
    kb_device gpu = {0};
    for (int i = 0; i < MOST_GPUS && !find_gpu(vendor, gpu.driver, i, &gpu) && gpu.ordinal == i; i++) {
        machine->release = gpu.driver->release;
        KB_ADD(arena, machine->gpus, gpu);
    }
    if (!machine->gpus.count)
        machine->problem = kb_strdup(arena, kb_error());
}

static kb_status pick(kb_workshop *shop, kb_tool_kind kind, const kb_target *target, const kb_tool **tool) {
    kb_status status = kb_tools_pick(&shop->tools, &shop->workers, kind, target, 0, 0, tool);
    if (status)
        *tool = NULL;
    return status == KBAKE_ERROR_NO_VARIANT || status == KBAKE_ERROR_ARGUMENT ? KBAKE_OK : status;
}

static kb_status add_reach(kb_workshop *shop, const kb_target *target, kb_arena *arena, kb_machine *machine) {
    kb_reach reach = {.target = *target};
    KB_TRY(pick(shop, compilers[target->vendor].toolchain, target, &reach.toolchain));
    KB_TRY(pick(shop, compilers[target->vendor].rtc, target, &reach.rtc));
    if (!reach.rtc && !reach.toolchain) {
        const char *advice = strstr(kb_error(), "; install ");
        reach.advice = kb_strdup(arena, advice ? advice + strlen("; ") : kb_error());
    }
    KB_ADD(arena, machine->reaches, reach);
    return kb_memory_status();
}

kb_status kb_examine_machine(kb_workshop *shop, const kb_targets *targets, kb_arena *arena,
                             kb_machine *out_machine) {
    *out_machine = (kb_machine){0};
    for (kb_tool_kind kind = 0; kind < KB_TOOL_KINDS; kind++) {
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
    for (kb_vendor vendor = 0; vendor < KB_VENDORS; vendor++)
        examine_driver(vendor, arena, &out_machine->drivers[vendor]);
    return kb_memory_status();
}
