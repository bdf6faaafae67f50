/* C++ functions that take a kernel's arguments with their types. */
#include "manifest/sources.h"

#include "base/text.h"
#include "compile/specialise.h"
#include "model/names.h"
#include "util/output.h"

/* "scan<float, -4>" gives scan_float_minus4. A name that is taken gets a number. */
static const char *function_for(const char *module, const char *kernel, kb_map *taken, kb_arena *arena) {
    const char *text = kb_format(arena, "launch %s %s", kb_same(kernel, module) ? "" : module, kernel);
    kb_buf name = {0};
    for (bool gap = false; *text; text++) {
        bool negative = gap && *text == '-' && kb_is_digit(text[1]),
             kept = kb_is_word(*text) && (uint8_t)*text < 0x80 && *text != '$';
        if (negative)
            kb_buf_puts(&name, "_minus");
        else if (kept)
            kb_buf_printf(&name, "%s%c", gap ? "_" : "", *text);
        gap = !kept && !negative;
    }
    const char *base = kb_buf_take_text(&name, arena), *own = base;
    for (unsigned n = 2; !kb_map_mark(arena, taken, own) && !kb_no_memory(); n++)
        own = kb_format(arena, "%s_%u", base, n);
    if (own != base)
        kb_warn("kernel '%s' of module '%s' gets the function %s, since %s launches another", kernel, module,
                own, base);
    return own;
}

static void add_function(kb_buf *text, const char *function, const char *name, const kb_kernel_info *kernel,
                         kb_arena *arena) {
    const char *list = *kernel->types ? kernel->types : kb_name_parse(arena, kernel->signature).parameters;
    kb_strings types = kb_items_of(list, arena);
    if (types.count < kernel->parameters.count || kb_contains_any(list, "{ # $")) {
        kb_buf_printf(text, "/* No %s: C++ cannot spell its parameters' types. */\n", function);
        return;
    }
    kb_buf_printf(text, "inline void %s(const ::kbake::Module &from, const ::kbake::Launch &launch",
                  function);
    for (size_t i = 0; i < kernel->parameters.count; i++) {
        const char *type = kb_trim(arena, types.at[i], strlen(types.at[i]));
        kb_buf_printf(text, strpbrk(type, "([") ? ",\n    ::std::decay_t<%s> a%zu" : ",\n    %s a%zu", type,
                      i + 1);
    }
    kb_buf_puts(text, ") {\n    from[");
    kb_buf_c_string(text, name);
    kb_buf_puts(text, "](launch");
    for (size_t i = 0; i < kernel->parameters.count; i++)
        kb_buf_printf(text, ", a%zu", i + 1);
    kb_buf_puts(text, ");\n}\n");
}

kb_status kb_write_launches(const kb_manifest *manifest, const kb_compiler *compiler, const char *space,
                            kb_arena *arena, kb_buf *text) {
    kb_map taken = {0}, written = {0};
    kb_buf_printf(text, "\n#ifdef __cplusplus\n#include <kbake/kbake.hpp>\n\nnamespace %s {\n", space);
    for (size_t i = 0; i < manifest->catalog.units.count; i++) {
        const kb_unit *unit = &manifest->catalog.units.at[i];
        kb_kernel_list kernels = {0};
        KB_TRY(unit->translations.count || !kb_backends[unit->backend].device->launch
                   ? KBAKE_OK
                   : kb_first_kernels(manifest, compiler, i, arena, &kernels));
        for (size_t k = 0; k < kernels.count; k++) {
            const char *name = unit->kernels.count ? unit->kernels.at[k].name : kernels.at[k].name;
            if (kb_map_mark(arena, &written, kb_format(arena, "%s\n%s", unit->module, name)))
                add_function(text, function_for(unit->module, name, &taken, arena), name, &kernels.at[k],
                             arena);
        }
    }
    if (!written.count)
        kb_warn(
            "%s: --launches finds no kernel for kbake_launch; CPU, OpenCL and wrapped code get no function",
            manifest->path);
    kb_buf_puts(text, "}\n#endif\n");
    return kb_memory_status();
}
