#include "worker/inspect.h"

#include "base/map.h"

#include <elf.h>

enum {
    MACHINE_CUDA = 190,
    MACHINE_AMDGPU = 224,
    AMD_METADATA_NOTE = 32,
    CUDA_ENTRY = 0x10, /* in a symbol's st_other */
    /* .nv.info is a run of records: format, attribute, two bytes; in the sized format those give the length
     * of what follows. */
    INFO_SIZED = 4,
    INFO_MAX_THREADS = 0x05,
    INFO_STACK_SIZE = 0x12,
    INFO_PARAMETER = 0x17,
    INFO_REGISTERS = 0x2f,
    INFO_LARGE_PARAMETER = 0x45,
};

typedef struct {
    kb_bytes code;
    Elf64_Ehdr header;
    Elf64_Shdr symbols;
    kb_arena *arena;
    size_t section_count;
    kb_map sections; /* by name */
    struct {
        unsigned registers, stack_size;
    } * functions; /* of a cubin, for each symbol */
} elf;

static kb_bytes slice(kb_bytes whole, uint64_t offset, uint64_t size) {
    return offset <= whole.size && size <= whole.size - offset ? (kb_bytes){whole.data + offset, size}
                                                               : kb_bytes_of("");
}

/* The index-th record of a table; zeros where there is none. */
static bool read_record(kb_bytes table, size_t index, void *record, size_t size) {
    bool present = index < table.size / size;
    if (present)
        memcpy(record, table.data + index * size, size);
    else
        memset(record, 0, size);
    return present;
}

static Elf64_Shdr section(const elf *e, size_t index) {
    Elf64_Shdr header;
    read_record(slice(e->code, e->header.e_shoff, e->section_count * sizeof header), index, &header,
                sizeof header);
    return header;
}

static kb_bytes content(const elf *e, Elf64_Shdr header) {
    return slice(e->code, header.sh_offset, header.sh_type == SHT_NOBITS ? 0 : header.sh_size);
}

static const char *string(const elf *e, size_t table, size_t offset) {
    kb_bytes strings = content(e, section(e, table));
    return offset < strings.size && memchr(strings.data + offset, 0, strings.size - offset)
               ? (const char *)strings.data + offset
               : "";
}

static const char *section_name(const elf *e, size_t index) {
    return string(e, e->header.e_shstrndx, section(e, index).sh_name);
}

static Elf64_Shdr named_section(const elf *e, const char *prefix, const char *rest) {
    return section(e, kb_map_get(&e->sections, kb_bytes_of(kb_format(e->arena, "%s%s", prefix, rest))));
}

static bool read_symbol(const elf *e, Elf64_Shdr table, size_t index, Elf64_Sym *symbol, const char **name) {
    bool present = read_record(content(e, table), index, symbol, sizeof *symbol);
    *name = string(e, table.sh_link, symbol->st_name);
    return present;
}

/* The payload of the next record with this attribute, from *at on; empty when there is none. */
static kb_bytes next_info(kb_bytes info, size_t *at, unsigned attribute) {
    while (*at + 4 <= info.size) {
        const uint8_t *record = info.data + *at;
        kb_bytes payload = slice(info, *at + 4, record[0] == INFO_SIZED ? kb_load_le(record + 2, 2) : 0);
        *at += 4 + payload.size;
        if (record[1] == attribute && payload.size >= 8)
            return payload;
    }
    return kb_bytes_of("");
}

static kb_status read_function_info(elf *e) {
    kb_bytes info = content(e, named_section(e, ".nv.info", "")), payload;
    size_t count = content(e, e->symbols).size / sizeof(Elf64_Sym);
    if (!(e->functions = kb_alloc(e->arena, count, sizeof *e->functions)))
        return KBAKE_ERROR_MEMORY;
    for (int stack = 0; stack < 2; stack++)
        for (size_t at = 0;
             (payload = next_info(info, &at, stack ? INFO_STACK_SIZE : INFO_REGISTERS)).size;) {
            uint64_t symbol = kb_load_le(payload.data, 4), value = kb_load_le(payload.data + 4, 4);
            if (symbol < count && value <= INT32_MAX) /* all ones: recursion leaves it unknown */
                *(stack ? &e->functions[symbol].stack_size : &e->functions[symbol].registers) =
                    (unsigned)value;
        }
    return KBAKE_OK;
}

/* Each record has an index in four bytes, its ordinal and offset in two each, and its size in the last four.
 */
static void add_parameters(const elf *e, kb_bytes info, kb_kernel_info *kernel) {
    enum { RECORD_SIZE = 12, SIZE_SHIFT = 18 };
    kb_bytes payload;
    for (int large = 0; large < 2; large++)
        for (size_t at = 0;
             (payload = next_info(info, &at, large ? INFO_LARGE_PARAMETER : INFO_PARAMETER)).size >=
             RECORD_SIZE;) {
            size_t ordinal = kb_load_le(payload.data + 4, 2);
            while (ordinal < info.size / RECORD_SIZE && kernel->parameters.count <= ordinal &&
                   !kb_no_memory())
                KB_ADD(e->arena, kernel->parameters, (kbake_parameter){0});
            if (ordinal < kernel->parameters.count)
                kernel->parameters.at[ordinal] =
                    (kbake_parameter){(unsigned)kb_load_le(payload.data + 6, 2),
                                      (unsigned)(large ? kb_load_le(payload.data + 8, 2)
                                                       : kb_load_le(payload.data + 8, 4) >> SIZE_SHIFT)};
        }
}

static kb_kernel_info cuda_kernel(const elf *e, size_t index, const char *symbol) {
    size_t at = 0;
    kb_bytes info = content(e, named_section(e, ".nv.info.", symbol)),
             threads = next_info(info, &at, INFO_MAX_THREADS);
    uint64_t most = threads.size ? 1 : 0, shared = named_section(e, ".nv.shared.", symbol).sh_size;
    for (size_t i = 0; i + 4 <= threads.size; i += 4)
        most *= kb_load_le(threads.data + i, 4);
    /* From sm_90 the section also counts the first kilobyte, which is the system's. */
    if (shared >= 1024 && named_section(e, ".nv.shared.reserved.0", "").sh_name)
        shared -= 1024;
    kb_kernel_info kernel = {.symbol = symbol,
                             .max_threads = (unsigned)(most & INT32_MAX),
                             .registers = e->functions[index].registers,
                             .local_bytes = e->functions[index].stack_size,
                             .shared_bytes = (unsigned)(shared & INT32_MAX)};
    add_parameters(e, info, &kernel);
    return kernel;
}

static kb_status amd_kernels(const elf *e, kb_image *image) {
    kb_bytes notes = content(e, named_section(e, ".note", ""));
    for (Elf64_Nhdr note; read_record(notes, 0, &note, sizeof note);) {
        uint64_t start = sizeof note + ((note.n_namesz + UINT64_C(3)) & ~UINT64_C(3)),
                 end = start + ((note.n_descsz + UINT64_C(3)) & ~UINT64_C(3));
        if (note.n_type == AMD_METADATA_NOTE)
            KB_TRY(kb_read_amd_metadata(slice(notes, start, note.n_descsz), e->arena, image));
        notes = slice(notes, end, notes.size - end);
    }
    return KBAKE_OK;
}

static const char *function_at(const elf *e, uint64_t address) {
    Elf64_Sym symbol;
    const char *name;
    for (size_t i = 0; read_symbol(e, e->symbols, i, &symbol, &name); i++)
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_value == address)
            return name;
    return "";
}

/* The symbol whose address a pointer variable starts with. */
static const char *pointee(const elf *e, const Elf64_Sym *pointer) {
    for (size_t i = 1; i < e->section_count; i++) {
        Elf64_Shdr table = section(e, i);
        if ((table.sh_type != SHT_REL && table.sh_type != SHT_RELA) ||
            (e->header.e_machine == MACHINE_CUDA && table.sh_info != pointer->st_shndx))
            continue;
        /* CUDA 12.0 links the table to the wrong section. */
        Elf64_Shdr symbols = e->header.e_machine == MACHINE_CUDA ? e->symbols : section(e, table.sh_link);
        Elf64_Rela relocation = {0};
        for (size_t j = 0; read_record(content(e, table), j, &relocation,
                                       table.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof relocation);
             j++) {
            Elf64_Sym target;
            const char *name;
            if (relocation.r_offset == pointer->st_value &&
                read_symbol(e, symbols, ELF64_R_SYM(relocation.r_info), &target, &name))
                return *name ? name : function_at(e, (uint64_t)relocation.r_addend);
        }
    }
    return "";
}

static bool is_variable(const elf *e, const Elf64_Sym *symbol, const char *name) {
    enum { CUDA_OBJECT = 13 }; /* what a relocatable cubin calls them */
    static const char *const internal[] = {
        "$",           ".",          "__cudart_", "__hip",        "__nv_reserved",
        "_ZN17__HIP_", "__unnamed_", "__const",   "kbake_array_", "_param"};
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    const char *home = section_name(e, symbol->st_shndx);
    if ((type != STT_OBJECT && type != CUDA_OBJECT) || !*name || !*home || kb_ends_with(name, ".kd"))
        return false;
    for (size_t i = 0; i < KB_COUNT(internal); i++)
        if (kb_starts_with(name, internal[i]))
            return false;
    return e->header.e_machine != MACHINE_CUDA || kb_starts_with(home, ".nv.global") ||
           kb_same(home, ".nv.constant3");
}

/* One CUB header leaves a thousand constants in a cubin, which would crowd out the project's own. */
static bool is_of_a_library(const char *readable) {
    static const char *const spaces[] = {"cuda::std::", "cuda::ptx::", "cuda::__",        "nv::target::",
                                         "cub::CUB_",   "cub::_V_",    "thrust::THRUST_", "thrust::_V_"};
    for (size_t i = 0; i < KB_COUNT(spaces); i++)
        if (kb_starts_with(readable, spaces[i]))
            return true;
    return false;
}

static uint64_t checksum_of(const elf *e, const Elf64_Sym *symbol) {
    Elf64_Shdr home = section(e, symbol->st_shndx);
    kb_bytes bytes = slice(content(e, home), symbol->st_value - home.sh_addr, symbol->st_size);
    return kb_checksum(symbol->st_size, bytes.data, bytes.size);
}

static void add_symbol(const elf *e, size_t index, const Elf64_Sym *symbol, const char *name,
                       kb_reply *reply) {
    bool function = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx;
    if (!function && !is_variable(e, symbol, name))
        return;
    const char *readable = kb_signature(e->arena, name);
    if (function && e->header.e_machine == MACHINE_CUDA && (symbol->st_other & CUDA_ENTRY))
        KB_ADD(e->arena, reply->image.kernels, cuda_kernel(e, index, name));
    if (is_of_a_library(readable))
        return;
    reply->essence += checksum_of(e, symbol);
    if (!function)
        KB_ADD(
            e->arena, reply->image.variables,
            (kb_variable_info){readable, kb_starts_with(name, KB_PROBE_PREFIX) ? pointee(e, symbol) : name});
}

kb_status kb_inspect(kb_bytes code, kb_arena *arena, kb_reply *reply) {
    elf e = {.code = code, .arena = arena, .section_count = 1};
    read_record(code, 0, &e.header, sizeof e.header);
    bool cuda = e.header.e_machine == MACHINE_CUDA;
    if (memcmp(e.header.e_ident, ELFMAG, SELFMAG) != 0 || e.header.e_ident[EI_CLASS] != ELFCLASS64 ||
        (!cuda && e.header.e_machine != MACHINE_AMDGPU))
        return kb_fail(KBAKE_ERROR_COMPILE, "the compiler's output is not a GPU code object");
    e.section_count =
        e.header.e_shnum ? e.header.e_shnum : section(&e, 0).sh_size % (code.size / sizeof(Elf64_Shdr) + 1);
    for (size_t i = 1; i < e.section_count; i++)
        kb_map_add(arena, &e.sections, kb_bytes_of(section_name(&e, i)), i);
    e.symbols = named_section(&e, cuda ? ".symtab" : ".dynsym", "");
    KB_TRY(cuda ? read_function_info(&e) : amd_kernels(&e, &reply->image));
    Elf64_Sym symbol;
    const char *name;
    for (size_t i = 0; read_symbol(&e, e.symbols, i, &symbol, &name); i++)
        add_symbol(&e, i, &symbol, name, reply);
    KB_EACH (kernel, reply->image.kernels) {
        kernel->signature = kb_signature(arena, kernel->symbol);
        kernel->name = kb_without_parameters(arena, kernel->signature);
        reply->essence += kb_checksum(kernel->max_threads, kernel->parameters.at,
                                      kernel->parameters.count * sizeof *kernel->parameters.at) +
                          kernel->shared_bytes;
    }
    return kb_memory_status();
}
