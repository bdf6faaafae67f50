/* This process's own processor. An image is a shared object, which is loaded from the bytes that were
 * checked. */
#include "device/runtime.h"

#include "base/file.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

/* Wide registers count only if the operating system saves them. */
static const char *own_target(void) {
    enum { SAVES_AVX = 0x6, SAVES_AVX512 = 0xe6 };
    unsigned unused, basic = 0, extended = 0, structured = 0, saved = 0;
    __get_cpuid(1, &unused, &unused, &basic, &unused);
    __get_cpuid(0x80000001, &unused, &unused, &extended, &unused);
    __get_cpuid_count(7, 0, &unused, &structured, &unused, &unused);
    if (basic & bit_OSXSAVE)
        __asm__("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
    if (!has_all(basic, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B) ||
        !has_all(extended, bit_LAHF_LM))
        return "x86-64";
    if (!has_all(basic, bit_AVX | bit_FMA | bit_F16C | bit_MOVBE) || !has_all(extended, bit_LZCNT) ||
        !has_all(structured, bit_AVX2 | bit_BMI | bit_BMI2) || !has_all(saved, SAVES_AVX))
        return "x86-64-v2";
    return has_all(structured,
                   bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | (unsigned)bit_AVX512VL) &&
                   has_all(saved, SAVES_AVX512)
               ? "x86-64-v4"
               : "x86-64-v3";
}
#else
static const char *own_target(void) {
#ifdef __aarch64__
    return "aarch64";
#else
    return "processor of another family";
#endif
}
#endif

static kb_status find(kb_device_query query, int ordinal, kb_device *device) {
    (void)query, (void)ordinal;
    device->multiprocessors = kb_core_count();
    kb_name_device(device, own_target());
    return KBAKE_OK;
}

typedef struct {
    void *library;
    int fd; /* open for as long, so that debuggers can read it */
} loaded;

/* The dynamic linker takes a name that it knows for the same library, and some libraries never go. */
static const char *unused_name(int fd, const kb_strings *known, kb_arena *arena) {
    const char *own = kb_real_path(arena, "/proc/self"),
               *name = kb_format(arena, "%s/fd/%d", own ? own : "/proc/self", fd);
    while (kb_strings_have(known, name) && !kb_no_memory())
        name = kb_format(arena, "/.%s", name);
    return name;
}

static kb_status open_bytes(loaded *its, kb_bytes image, kb_arena *arena) {
    enum { ADD_SEALS = 1033, ALL_SEALS = 0xf };
    if ((its->fd = kb_memory_file("kbake-module")) < 0 || !kb_write_all(its->fd, image) ||
        fcntl(its->fd, ADD_SEALS, ALL_SEALS) != 0)
        return kb_fail_errno("put in memory", "the image");
    kb_strings before = kb_loaded_libraries(arena);
    const char *name = unused_name(its->fd, &before, arena);
    KB_CHECK_MEMORY();
    its->library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!its->library)
        return kb_fail(KBAKE_ERROR_NO_VARIANT, "it does not load: %s", dlerror());
    /* The libraries that came with it stay, since their threads outlive it, as OpenMP's do. */
    kb_strings after = kb_loaded_libraries(arena);
    KB_EACH (library, after)
        if (!kb_strings_have(&before, *library) && !strstr(*library, "/proc/"))
            (void)dlopen(*library, RTLD_LAZY | RTLD_NOLOAD);
    return kb_memory_status();
}

static void unload(const kb_device *device, void *code) {
    loaded *its = code;
    (void)device;
    if (its->library)
        dlclose(its->library);
    kb_close_all(&its->fd, 1);
    free(its);
}

static kb_status load(const kb_device *device, kb_bytes image, void **out_code) {
    kb_arena arena = {0};
    loaded *its = *out_code = calloc(1, sizeof *its);
    if (!its)
        return kb_fail_memory();
    kb_status status = open_bytes(its, image, &arena);
    kb_arena_free(&arena);
    if (status)
        unload(device, its);
    return status;
}

static kb_status find_symbol(const loaded *its, const char *symbol, void **out_address) {
    *out_address = dlsym(its->library, symbol);
    return *out_address ? KBAKE_OK : kb_fail(KBAKE_ERROR_NO_VARIANT, "it lacks %s", symbol);
}

static kb_status find_kernel(const kb_device *device, void *code, bool measure, kbake_kernel *kernel) {
    (void)device, (void)measure;
    return find_symbol(code, kernel->symbol, &kernel->function);
}

static kb_status find_variable(const kb_device *device, void *code, const char *symbol, void **out_address,
                               size_t *out_size) {
    Dl_info place;
    void *entry = NULL;
    (void)device;
    KB_TRY(find_symbol(code, symbol, out_address));
    *out_size = dladdr1(*out_address, &place, &entry, RTLD_DL_SYMENT) && entry
                    ? ((const ElfW(Sym) *)entry)->st_size
                    : 0;
    return KBAKE_OK;
}

/* Global initialisers run as it loads. The image is about to be run, so its tables are trusted. */
static void preset(uint8_t *image, const char *name, kb_bytes bytes) {
    const ElfW(Ehdr) *head = (const void *)image;
    const ElfW(Shdr) *sections = (const void *)(image + head->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + head->e_shnum; table++)
        for (size_t i = 0; table->sh_type == SHT_DYNSYM && i < table->sh_size / sizeof(ElfW(Sym)); i++) {
            const ElfW(Sym) *symbol = (const ElfW(Sym) *)(const void *)(image + table->sh_offset) + i;
            if (!kb_same((char *)image + sections[table->sh_link].sh_offset + symbol->st_name, name))
                continue;
            const ElfW(Shdr) *data = &sections[symbol->st_shndx];
            if (data->sh_type == SHT_PROGBITS && bytes.size <= symbol->st_size)
                memcpy(image + data->sh_offset + (symbol->st_value - data->sh_addr), bytes.data, bytes.size);
        }
}

static kb_status write_bytes(const kb_device *device, void *address, kb_bytes bytes) {
    (void)device;
    memcpy(address, bytes.data, bytes.size);
    return KBAKE_OK;
}

static bool mark(const kb_device *device, void *stream, void **place) {
    (void)device, (void)stream;
    if (*place || (*place = malloc(sizeof(double))))
        *(double *)*place = kb_now();
    return *place;
}

static bool time_between(const kb_device *device, void *start, void *end, double *out_nanoseconds) {
    (void)device;
    *out_nanoseconds = 1e9 * (*(double *)end - *(double *)start);
    return true;
}

static void free_mark(const kb_device *device, void *place) {
    (void)device;
    free(place);
}

const kb_device_ops kb_cpu_device = {.find = find,
                                     .load = load,
                                     .find_kernel = find_kernel,
                                     .find_variable = find_variable,
                                     .unload = unload,
                                     .preset = preset,
                                     .write = write_bytes,
                                     .mark = mark,
                                     .time_between = time_between,
                                     .free_mark = free_mark};
