/* The metadata of AMD code objects from version 3 on: a MessagePack map, whose "amdhsa.kernels" is an array
 * with a map for each kernel. Only what these hold is decoded; the rest is passed over. */
#include "backends/hip/worker/worker.h"

#include <stddef.h>

enum { MACHINE_AMDGPU = 224, AMD_METADATA_NOTE = 32 };

typedef enum { OTHER, NUMBER, TEXT, ARRAY, MAP } item_kind;

typedef struct {
    item_kind kind;
    uint64_t value; /* a number, or a length */
    kb_bytes text;
} item;

typedef struct {
    kb_bytes left;
    bool bad;
} cursor;

static kb_bytes take(cursor *c, uint64_t size) {
    c->bad |= size > c->left.size;
    kb_bytes taken = {c->left.data, c->bad ? 0 : size};
    c->left = (kb_bytes){c->left.data + taken.size, c->left.size - taken.size};
    return taken;
}

static uint64_t take_number(cursor *c, unsigned size) {
    kb_bytes bytes = take(c, size);
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.size; i++)
        value = value << 8 | bytes.data[i];
    return value;
}

/* An array's or map's elements follow it. */
static item next_item(cursor *c) {
    static const struct {
        uint8_t first, last;
        item_kind kind;
        uint8_t size; /* of the first tag's value, doubling with each tag; 0: the tag holds it */
    } forms[] = {{0x00, 0x7f, NUMBER, 0}, {0x80, 0x8f, MAP, 0},    {0x90, 0x9f, ARRAY, 0},
                 {0xa0, 0xbf, TEXT, 0},   {0xc0, 0xc3, OTHER, 0},  {0xc4, 0xc6, TEXT, 1},
                 {0xca, 0xcb, OTHER, 4},  {0xcc, 0xcf, NUMBER, 1}, {0xd0, 0xd3, OTHER, 1},
                 {0xd9, 0xdb, TEXT, 1},   {0xdc, 0xdd, ARRAY, 2},  {0xde, 0xdf, MAP, 2},
                 {0xe0, 0xff, OTHER, 0}};
    unsigned tag = (unsigned)take_number(c, 1);
    for (size_t i = 0; !c->bad && i < KB_COUNT(forms); i++) {
        if (tag < forms[i].first || tag > forms[i].last)
            continue;
        unsigned step = tag - forms[i].first;
        item found = {
            forms[i].kind, forms[i].size ? take_number(c, (unsigned)forms[i].size << step) : step, {0}};
        if (found.kind == TEXT)
            found.text = take(c, found.value);
        return found;
    }
    c->bad = true;
    return (item){OTHER, 0, {0}};
}

static void skip_elements(cursor *c, item of) {
    for (uint64_t open = 1; open && !c->bad; of = open ? next_item(c) : of)
        open += (of.kind == MAP ? 2 * of.value : of.kind == ARRAY ? of.value : 0) - 1;
}

static bool is_key(item key, const char *name) {
    return key.kind == TEXT && kb_same_bytes(key.text, kb_bytes_of(name));
}

/* The runtime fills in the hidden ones. */
static void read_parameter(cursor *c, kb_arena *arena, kb_kernel_info *kernel) {
    kbake_parameter parameter = {0};
    bool hidden = false;
    item map = next_item(c);
    c->bad |= map.kind != MAP;
    for (uint64_t i = 0; i < map.value && !c->bad; i++) {
        item key = next_item(c), value = next_item(c);
        if (is_key(key, ".offset") || is_key(key, ".size"))
            *(is_key(key, ".size") ? &parameter.size : &parameter.offset) =
                (unsigned)(value.value & INT32_MAX);
        hidden |= is_key(key, ".value_kind") && value.text.size > strlen("hidden") &&
                  memcmp(value.text.data, "hidden", strlen("hidden")) == 0;
        skip_elements(c, value);
    }
    if (!hidden)
        KB_ADD(arena, kernel->parameters, parameter);
}

static kb_kernel_info read_kernel(cursor *c, kb_arena *arena) {
    kb_kernel_info kernel = {.symbol = ""};
    const struct {
        const char *key;
        unsigned *field, scale;
    } fields[] = {{".max_flat_workgroup_size", &kernel.max_threads, 1},
                  {".vgpr_count", &kernel.registers, 1},
                  {".group_segment_fixed_size", &kernel.shared_bytes, 1},
                  {".private_segment_fixed_size", &kernel.local_bytes, 1},
                  {".vgpr_spill_count", &kernel.spill_bytes, 4}};
    item map = next_item(c);
    c->bad |= map.kind != MAP;
    for (uint64_t i = 0; i < map.value && !c->bad; i++) {
        item key = next_item(c), value = next_item(c);
        if (is_key(key, ".name"))
            kernel.symbol = (const char *)kb_copy(arena, value.text).data;
        for (size_t j = 0; j < KB_COUNT(fields); j++)
            if (is_key(key, fields[j].key) && value.kind == NUMBER)
                *fields[j].field = (unsigned)(value.value * fields[j].scale & INT32_MAX);
        for (; is_key(key, ".args") && value.kind == ARRAY && value.value && !c->bad; value.value--)
            read_parameter(c, arena, &kernel);
        skip_elements(c, value);
    }
    return kernel;
}

kb_status kb_read_amd_metadata(kb_bytes note, kb_arena *arena, kb_image *image) {
    cursor c = {.left = note};
    item map = next_item(&c);
    c.bad |= map.kind != MAP;
    for (uint64_t i = 0; i < map.value && !c.bad; i++) {
        item key = next_item(&c), value = next_item(&c);
        if (!is_key(key, "amdhsa.kernels") || value.kind != ARRAY) {
            skip_elements(&c, value);
            continue;
        }
        for (uint64_t j = 0; j < value.value && !c.bad; j++)
            KB_ADD(arena, image->kernels, read_kernel(&c, arena));
    }
    return c.bad ? kb_fail(KBAKE_ERROR_COMPILE, "the code object's metadata is malformed") : KBAKE_OK;
}

static kb_status read_kernels(const kb_elf *e, kb_image *image) {
    kb_bytes notes = kb_elf_content(e, kb_elf_section(e, ".note", ""));
    for (Elf64_Nhdr note; kb_read_record(notes, 0, &note, sizeof note);) {
        uint64_t start = sizeof note + ((note.n_namesz + UINT64_C(3)) & ~UINT64_C(3)),
                 end = start + ((note.n_descsz + UINT64_C(3)) & ~UINT64_C(3));
        if (note.n_type == AMD_METADATA_NOTE)
            KB_TRY(kb_read_amd_metadata(kb_slice(notes, start, note.n_descsz), e->arena, image));
        notes = kb_slice(notes, end, notes.size - end);
    }
    return KBAKE_OK;
}

static bool is_data(const char *section, const char *symbol) {
    (void)section;
    return !kb_ends_with(symbol, ".kd");
}

/* A static symbol gets a suffix. */
static const char *plain_symbol(const char *symbol, kb_arena *arena) {
    const char *suffix = strstr(symbol, "__static__");
    suffix = suffix ? suffix : strstr(symbol, "__intern__");
    return suffix ? kb_strndup(arena, symbol, (size_t)(suffix - symbol)) : symbol;
}

const kb_elf_dialect kb_amd_code_object = {.machine = MACHINE_AMDGPU,
                                           .symbols = ".dynsym",
                                           .variable_type = STT_OBJECT,
                                           .internal = "__hip _ZN17__HIP_",
                                           .libraries = "thrust::THRUST_ thrust::_V_",
                                           .twin_suffix = ".managed",
                                           .is_data = is_data,
                                           .plain_symbol = plain_symbol,
                                           .read_kernels = read_kernels};
