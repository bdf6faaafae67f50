/* gcc or clang makes a shared object, whose exported functions are the kernels. */
#include "worker/worker.h"
#include "worker/elf.h"

#include "base/text.h"

static bool has_option(const kb_task *task, const char *option) {
    return kb_strings_have(&task->options, option);
}

static bool is_x86(const kb_task *task) {
    return kb_starts_with(task->target, "x86");
}

static kb_status probe(kb_work *work) {
    kb_add_words(work, "-E -dM -xc /dev/null");
    KB_TRY(kb_run_program(work, work->task->tool_path));
    const char *macros = kb_strdup(work->arena, kb_buf_text(&work->log)), *number = "";
    bool is_clang = strstr(macros, "__clang_major__");
    kb_strings names = kb_split(work->arena,
                                is_clang ? "__clang_major__ __clang_minor__ __clang_patchlevel__"
                                         : "__GNUC__ __GNUC_MINOR__ __GNUC_PATCHLEVEL__",
                                " ");
    KB_EACH (name, names) {
        const char *start = kb_format(work->arena, "#define %s ", *name), *line = strstr(macros, start);
        const char *value = line ? line + strlen(start) : "";
        number =
            kb_format(work->arena, "%s%s%.*s", number, *number ? "." : "", (int)strcspn(value, "\n"), value);
    }
    KB_TRY(kb_set_version(work, is_clang ? "clang" : "gcc", number));
    if (!is_clang)
        work->reply.image.compiler = kb_format(work->arena, "%s for %s", work->reply.image.compiler,
                                               strstr(macros, "__x86_64__")    ? "x86-64"
                                               : strstr(macros, "__aarch64__") ? "aarch64"
                                                                               : "another processor");
    return KBAKE_OK;
}

/* The target's come last: an -march among the options would make code that the device may not run. */
static void add_options(kb_work *work, bool linking) {
    const kb_task *task = work->task;
    const char *standard = has_option(task, "-xc") ? "-std=c1 -std=c2 -std=c9" : "-std=c++";
    kb_add_words(work, "-O3 -fPIC -fno-semantic-interposition -fdiagnostics-color=never");
    KB_EACH (option, task->options) {
        /* With a fast-math flag the linker adds code that changes the whole process's floating point. */
        bool links = kb_starts_with_any(
            *option, "--target -m -ffp-contract -fopenmp -fsanitize -fuse-ld -pthread -l -L -Wl, -static-");
        if (linking ? links
                    : !kb_starts_with(*option, "-x") &&
                          (!kb_starts_with(*option, "-std=") || kb_starts_with_any(*option, standard)))
            kb_strings_add(work->arena, &work->options, *option);
    }
    kb_add_option(work, "-march=%s", is_x86(task) ? task->target : "armv8-a");
}

static kb_status link_objects(kb_work *work, const kb_byte_list *objects) {
    for (size_t i = 0; i < objects->count; i++) {
        const char *path = kb_format(work->arena, ".kbake/source%zu.o", i + 1);
        KB_TRY(kb_write_file(path, objects->at[i], 0600));
        kb_add_words(work, path);
    }
    /* Its own functions must not give way to the application's of the same names. */
    kb_add_words(work, "-shared -Wl,-Bsymbolic,-z,defs,-z,noexecstack,--as-needed");
    add_options(work, true);
    kb_add_words(work, work->task->input == KB_CODE_LTO ? "-flto -frandom-seed=kbake" : "");
    kb_add_words(work, has_option(work->task, "-xc") ? "-lm" : "-lstdc++ -lm");
    return kb_run_for_code(work, work->task->tool_path, KB_OUTPUT_FILE);
}

static kb_status run(kb_work *work) {
    const kb_task *task = work->task;
    if (task->operation == KB_PROBE)
        return probe(work);
    KB_TRY(kb_stage(work));
    if (task->operation == KB_LINK)
        return link_objects(work, &task->inputs);
    bool is_c = has_option(task, "-xc");
    add_options(work, false);
    kb_add_includes(work);
    if (task->operation == KB_PREPROCESS)
        kb_add_words(work,
                     is_c ? "-E -imacros " KB_MACROS_FILE " -xc" : "-E -imacros " KB_MACROS_FILE " -xc++");
    else
        kb_add_words(work, kb_format(work->arena, "-c -frandom-seed=%s %s -x%s", task->main_name,
                                     task->output == KB_CODE_LTO ? "-flto" : "",
                                     is_c ? "cpp-output" : "c++-cpp-output"));
    kb_add_words(work, task->main_name);
    KB_TRY(kb_run_for_code(work, task->tool_path, KB_OUTPUT_FILE));
    if (task->operation == KB_PREPROCESS || task->output != KB_CODE_IMAGE)
        return KBAKE_OK;
    kb_bytes object = work->code;
    work->options.count = 0;
    return link_objects(work, &(kb_byte_list){&object, 1, 1});
}

static kb_status read_kernels(const kb_elf *e, kb_image *image) {
    Elf64_Sym symbol;
    const char *name;
    for (size_t i = 0; kb_elf_symbol(e, e->symbols, i, &symbol, &name); i++)
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx &&
            !kb_has_word("_init _fini", name) && !kb_starts_with_any(name, "_ZSt _ZNSt _ZNKSt _ZN9__gnu_cxx"))
            KB_ADD(e->arena, image->kernels, (kb_kernel_info){.symbol = name});
    return KBAKE_OK;
}

static bool is_writable(const char *section, const char *symbol) {
    (void)symbol;
    return kb_same(section, ".data") || kb_same(section, ".bss");
}

static const char *as_it_is(const char *symbol, kb_arena *arena) {
    (void)arena;
    return symbol;
}

static kb_status inspect(kb_work *work) {
    const kb_elf_dialect dialect = {.machine = is_x86(work->task) ? EM_X86_64 : EM_AARCH64,
                                    .symbols = ".dynsym",
                                    .variable_type = STT_OBJECT,
                                    .internal = "_ZG DW. kbake_instance_",
                                    .libraries = "std::",
                                    .is_data = is_writable,
                                    .plain_symbol = as_it_is,
                                    .read_kernels = read_kernels};
    return work->task->output == KB_CODE_IMAGE
               ? kb_elf_inspect(&dialect, work->code, work->arena, &work->reply)
               : KBAKE_OK;
}

const kb_worker_ops kb_cpu_worker = {.run = {[KB_ROLE_TOOLCHAIN] = run}, .inspect = inspect, .variables = ""};
