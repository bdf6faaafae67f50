/* The targets that a command compiles for. */
#include "manifest/commands.h"

#include "base/text.h"

typedef struct {
    kb_target real, virtual;
    bool implied; /* the command keeps only PTX for it */
} instance;

typedef KB_LIST(instance) instances;

static bool is_open(const char *name) {
    return kb_same(name, "native") || kb_same(name, "all") || kb_same(name, "all-major");
}

/* sm_90a, compute_90a and lto_90a are one target. */
static kb_status parse(const char *name, kb_vendor vendor, kb_arena *arena, kb_target *out_target) {
    bool virtual = kb_starts_with(name, "compute_") || kb_starts_with(name, "lto_");
    KB_TRY(kb_target_parse(virtual ? kb_format(arena, "sm%s", strchr(name, '_')) : name, out_target));
    return out_target->vendor == vendor
               ? KBAKE_OK
               : kb_fail(KBAKE_ERROR_FORMAT, "%s is not a target of %s", name, kb_vendor_names[vendor]);
}

static kb_status add_codes(const char *arch, const kb_strings *codes, kb_arena *arena, kb_unit *unit,
                           instances *all) {
    KB_EACH (code, *codes) {
        instance new = {.implied = kb_starts_with(*code, "compute_")}, *old = NULL;
        KB_TRY(parse(arch, unit->vendor, arena, &new.virtual));
        KB_TRY(parse(*code, unit->vendor, arena, &new.real));
        if (kb_starts_with(*code, "lto_") && unit->link == KB_RDC)
            unit->link = KB_LTO;
        KB_EACH (each, *all)
            old = kb_same(each->real.name, new.real.name) ? each : old;
        if (!old)
            KB_ADD(arena, *all, new);
        else if (old->implied)
            *old = new;
        else if (!new.implied && !kb_same(old->virtual.name, new.virtual.name))
            return kb_fail(KBAKE_ERROR_FORMAT, "-gencode makes %s twice, from compute%s and from %s", *code,
                           strchr(old->virtual.name, '_'), arch);
    }
    return KBAKE_OK;
}

#define SEPARATORS ",=[]\"\\ "

static kb_status add_gencode(const char *text, kb_arena *arena, kb_unit *unit, instances *all) {
    kb_strings pieces = kb_split(arena, text, SEPARATORS), archs = {0}, codes = {0}, *list = &archs;
    KB_EACH (piece, pieces)
        if (kb_same(*piece, "arch") || kb_same(*piece, "code"))
            list = **piece == 'a' ? &archs : &codes;
        else
            kb_strings_add(arena, list, *piece);
    return archs.count == 1 && codes.count
               ? add_codes(archs.at[0], &codes, arena, unit, all)
               : kb_fail(KBAKE_ERROR_FORMAT, "-gencode %s: expected arch=compute_N,code=sm_N", text);
}

static kb_status add_arch(const char *arch, kb_strings codes, kb_arena *arena, kb_compile_command *command,
                          instances *all) {
    if (is_open(arch)) {
        command->open_arch = arch;
        return KBAKE_OK;
    }
    if (!codes.count)
        kb_strings_add(arena, &codes, arch);
    return add_codes(arch, &codes, arena, &command->unit, all);
}

static kb_status read_instances(const kb_arguments *arguments, kb_arena *arena, kb_compile_command *command,
                                instances *all) {
    kb_strings archs = {0}, codes = {0};
    bool cuda = command->unit.vendor == KB_CUDA;
    KB_EACH (argument, *arguments) {
        if (argument->role == KB_ARG_GENCODE)
            KB_TRY(add_gencode(argument->value, arena, &command->unit, all));
        if (argument->role != KB_ARG_ARCH && argument->role != KB_ARG_CODE)
            continue;
        kb_strings names = kb_split(arena, argument->value, SEPARATORS);
        if (cuda && argument->role == KB_ARG_ARCH) /* the last one counts */
            archs.count = 0;
        kb_strings_extend(arena, argument->role == KB_ARG_ARCH ? &archs : &codes, &names);
    }
    if (codes.count && !archs.count)
        return kb_fail(KBAKE_ERROR_FORMAT, "-code needs -arch");
    KB_EACH (arch, archs)
        KB_TRY(add_arch(*arch, codes, arena, command, all));
    return KBAKE_OK;
}

/* CUB and Thrust put this list in their kernels' names, and any source may read it. */
static void add_arch_list(const instances *all, kb_arena *arena, kb_unit *unit) {
    kb_strings numbers = {0};
    KB_EACH (each, *all)
        kb_strings_add(arena, &numbers, kb_format(arena, "%05u", each->virtual.capability * 10));
    kb_strings_sort(&numbers);
    KB_EACH (number, numbers)
        *number += strspn(*number, "0");
    if (numbers.count < 2)
        return;
    kb_strings_add(arena, &unit->options, "-U__CUDA_ARCH_LIST__");
    KB_ADD(arena, unit->defines,
           (kb_define){"__CUDA_ARCH_LIST__", KB_DEFINE_TEXT, kb_join(arena, &numbers, ",")});
}

kb_status kb_read_gencode(const kb_arguments *arguments, const kb_targets *chosen, kb_arena *arena,
                          kb_compile_command *command) {
    instances all = {0};
    KB_TRY(read_instances(arguments, arena, command, &all));
    KB_EACH (each, all) {
        kb_strings_add(arena, &command->archs, kb_strdup(arena, each->real.name));
        if (kb_same(each->real.name, each->virtual.name))
            continue;
        const char *option = kb_format(arena, "-gencode=arch=compute%s,code=%s",
                                       strchr(each->virtual.name, '_'), each->real.name);
        if (command->unit.link == KB_LTO)
            return kb_fail(KBAKE_ERROR_FORMAT, "'%s' cannot be kept with link-time optimisation", option);
        kb_strings_add(arena, &command->unit.options, option);
    }
    bool listed = command->unit.vendor == KB_CUDA && !command->open_arch;
    KB_EACH (target, *chosen)
        listed &= target->vendor != KB_CUDA || kb_strings_have(&command->archs, target->name);
    if (listed)
        add_arch_list(&all, arena, &command->unit);
    return KBAKE_OK;
}
