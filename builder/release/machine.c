#include "release/machine.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    char problem[4096];
    size_t count;
    kb_device devices[KB_MOST_DEVICES];
} findings;

/* In a process of its own: a broken driver may crash, and so do two that each bring LLVM. */
static kb_status examine_driver(kb_backend_id backend, kb_arena *arena, kb_driver_facts *machine) {
    findings *found = mmap(NULL, sizeof *found, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (found == MAP_FAILED)
        return kb_fail(KBAKE_ERROR_MEMORY, "out of memory");
    pid_t child = fork();
    if (!child) {
        kb_devices devices = kb_list_devices(backend, arena);
        KB_EACH (device, devices)
            found->devices[found->count++] = *device;
        (void)snprintf(found->problem, sizeof found->problem, "%s", kb_error());
        _exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    for (size_t i = 0; i < found->count; i++)
        KB_ADD(arena, machine->gpus, found->devices[i]);
    machine->release = found->devices[0].release;
    if (!found->count)
        machine->problem =
            *found->problem ? kb_strdup(arena, found->problem) : "its driver crashed at the start";
    munmap(found, sizeof *found);
    return child < 0 ? kb_fail(KBAKE_ERROR_IO, "no process could be started to ask the drivers") : KBAKE_OK;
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
    KB_EACH_BACKEND (backend)
        KB_TRY(examine_driver(backend, arena, &out_machine->drivers[backend]));
    return kb_memory_status();
}
