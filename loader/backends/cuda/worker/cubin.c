#include "backends/cuda/worker/worker.h"

#include <stdlib.h>

enum {
    MACHINE_CUDA = 190,
    CUDA_OBJECT = 13,  /* what a relocatable cubin calls a variable */
    CUDA_ENTRY = 0x10, /* in a symbol's st_other */
    /* .nv.info is a run of records: format, attribute, two bytes; in the sized format those give the length
     * of what follows. */
    INFO_SIZED = 4,
    INFO_MAX_THREADS = 0x05,
    INFO_BLOCK = 0x10,
    INFO_STACK_SIZE = 0x12,
    INFO_PARAMETER = 0x17,
    INFO_REGISTERS = 0x2f,
    INFO_CLUSTER = 0x3d,
    INFO_NEEDS_CLUSTER = 0x3e,
    INFO_LARGE_PARAMETER = 0x45,
    INFO_GRID_COUNTS_CLUSTERS = 0x5b,
};

typedef struct {
    unsigned registers, stack_size;
} function_info;

/* The payload of the next record with this attribute, from *at on; empty when there is none. */
static kb_bytes next_info(kb_bytes info, size_t *at, unsigned attribute) {
    while (*at + 4 <= info.size) {
        const uint8_t *record = info.data + *at;
        kb_bytes payload = kb_slice(info, *at + 4, record[0] == INFO_SIZED ? kb_load_le(record + 2, 2) : 0);
        *at += 4 + payload.size;
        if (record[1] == attribute && payload.size >= 8)
            return payload;
    }
    return kb_bytes_of("");
}

/* Each record has an index in four bytes, its ordinal and offset in two each, and its size in the last four.
 */
static void add_parameters(const kb_elf *e, kb_bytes info, kb_kernel_info *kernel) {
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

static bool has_info(kb_bytes info, unsigned attribute) {
    for (size_t at = 0; at + 4 <= info.size;
         at += 4 + (info.data[at] == INFO_SIZED ? kb_load_le(info.data + at + 2, 2) : 0))
        if (info.data[at + 1] == attribute)
            return true;
    return false;
}

static void read_shape(kb_bytes info, unsigned attribute, unsigned shape[3]) {
    size_t at = 0;
    kb_bytes payload = next_info(info, &at, attribute);
    for (size_t axis = 0; payload.size >= 12 && axis < 3; axis++)
        shape[axis] = (unsigned)kb_load_le(payload.data + 4 * axis, 4);
}

static kb_kernel_info read_kernel(const kb_elf *e, function_info function, const char *symbol) {
    kb_bytes info = kb_elf_content(e, kb_elf_section(e, ".nv.info.", symbol));
    kb_shapes shapes = {.needs_cluster = has_info(info, INFO_NEEDS_CLUSTER),
                        .grid_counts_clusters = has_info(info, INFO_GRID_COUNTS_CLUSTERS)};
    unsigned largest[3] = {0};
    read_shape(info, INFO_MAX_THREADS, largest);
    read_shape(info, INFO_BLOCK, shapes.block);
    read_shape(info, INFO_CLUSTER, shapes.cluster);
    uint64_t most = kb_shape_size(shapes.block[0] ? shapes.block : largest),
             shared = kb_elf_section(e, ".nv.shared.", symbol).sh_size;
    /* From sm_90 the section also counts the first kilobyte, which is the system's. */
    if (shared >= 1024 && kb_elf_section(e, ".nv.shared.reserved.0", "").sh_name)
        shared -= 1024;
    kb_kernel_info kernel = {.symbol = symbol,
                             .max_threads = (unsigned)(most & INT32_MAX),
                             .registers = function.registers,
                             .local_bytes = function.stack_size,
                             .shared_bytes = (unsigned)(shared & INT32_MAX),
                             .shapes = shapes};
    add_parameters(e, info, &kernel);
    return kernel;
}

static kb_status read_kernels(const kb_elf *e, kb_image *image) {
    kb_bytes info = kb_elf_content(e, kb_elf_section(e, ".nv.info", "")), payload;
    size_t count = kb_elf_content(e, e->symbols).size / sizeof(Elf64_Sym);
    function_info *functions = kb_alloc(e->arena, count, sizeof *functions);
    KB_CHECK_ALLOCATED(functions);
    for (int stack = 0; stack < 2; stack++)
        for (size_t at = 0;
             (payload = next_info(info, &at, stack ? INFO_STACK_SIZE : INFO_REGISTERS)).size;) {
            uint64_t symbol = kb_load_le(payload.data, 4), value = kb_load_le(payload.data + 4, 4);
            if (symbol < count && value <= INT32_MAX) /* all ones: recursion leaves it unknown */
                *(stack ? &functions[symbol].stack_size : &functions[symbol].registers) = (unsigned)value;
        }
    Elf64_Sym symbol;
    const char *name;
    for (size_t i = 0; kb_elf_symbol(e, e->symbols, i, &symbol, &name); i++)
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx && (symbol.st_other & CUDA_ENTRY))
            KB_ADD(e->arena, image->kernels, read_kernel(e, functions[i], name));
    return KBAKE_OK;
}

static bool is_data(const char *section, const char *symbol) {
    (void)symbol;
    return kb_starts_with(section, ".nv.global") || kb_same(section, ".nv.constant3");
}

/* A static symbol gets a counted prefix. */
static const char *plain_symbol(const char *symbol, kb_arena *arena) {
    static const char prefix[] = "__nv_static_";
    char *end;
    (void)arena;
    if (!kb_starts_with(symbol, prefix))
        return symbol;
    size_t length = strtoul(symbol + strlen(prefix), &end, 10);
    return length < strlen(end) && length + 2 < strlen(end) ? end + length + 2 : symbol;
}

/* One CUB header leaves a thousand constants in a cubin. */
const kb_elf_dialect kb_cubin = {
    .machine = MACHINE_CUDA,
    .symbols = ".symtab",
    .variable_type = CUDA_OBJECT,
    .internal = "__cudart_ __nv_reserved",
    .libraries =
        "cuda::std:: cuda::ptx:: cuda::__ nv::target:: cub::CUB_ cub::_V_ thrust::THRUST_ thrust::_V_",
    .relative_addresses = true,
    .is_data = is_data,
    .plain_symbol = plain_symbol,
    .read_kernels = read_kernels};
