/* Images as the CUDA runtime takes them. */
#include "base/text.h"
#include "model/backend.h"

#include <elf.h>

typedef struct {
    uint32_t magic, version;
    const void *code, *unused;
} wrapper;

/* As `fatbinary --compress=false` writes them. */
typedef struct {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
} fatbin_header;

typedef struct {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t compressed_size, more_at;
    uint16_t minor, major;
    uint32_t level;
    uint64_t name, flags, unused[2];
} entry_header;

typedef struct {
    uint32_t options_at, options_size;
    uint64_t options;
} ptx_header;

enum { PTX = 1, CUBIN = 2, LINUX_64_BIT = 0x11, HAS_A = 1 << 20, HAS_F = 1 << 21, ALIGNMENT = 8 };

static void add_entry(kb_buf *entries, const kb_packed *image) {
    static const char directive[] = "\n.version ";
    const char suffix = image->target->suffix, *version = strstr((const char *)image->code.data, directive);
    size_t size = (image->code.size + image->is_ir + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    entry_header header = {.kind = CUBIN,
                           .version = 0x101,
                           .header_size = sizeof header,
                           .size = size,
                           .minor = image->code.size > EI_ABIVERSION ? image->code.data[EI_ABIVERSION] : 0,
                           .major = 1,
                           .level = image->target->level,
                           .flags = LINUX_64_BIT | (suffix == 'a' ? HAS_A
                                                    : suffix      ? HAS_F
                                                                  : 0)};
    ptx_header more = {.options_at = sizeof header + offsetof(ptx_header, options)};
    unsigned release = 0;
    if (image->is_ir && version && kb_parse_release(version + strlen(directive), &release)) {
        header.kind = PTX, header.more_at = sizeof header, header.header_size += sizeof more;
        header.major = (uint16_t)(release / 100), header.minor = (uint16_t)(release % 100);
    }
    kb_buf_add(entries, &header, sizeof header);
    kb_buf_add(entries, &more, header.header_size - sizeof header);
    kb_buf_add(entries, image->code.data, image->code.size);
    kb_buf_add(entries, &(uint64_t){0}, size - image->code.size);
}

static const void *fatbin_of(const kb_packed_list *images, kb_arena *arena) {
    kb_buf entries = {0};
    KB_EACH (image, *images)
        add_entry(&entries, image);
    fatbin_header *header = kb_alloc_raw(arena, sizeof *header + entries.size);
    if (header) {
        *header = (fatbin_header){0xba55ed50, 1, sizeof *header, entries.size};
        memcpy(header + 1, kb_buf_text(&entries), entries.size);
    }
    kb_buf_free(&entries);
    return header;
}

/* The runtime takes a lone cubin or PTX text as it is. */
static const void *pack(const kb_packed_list *images, kb_arena *arena) {
    wrapper *made = kb_alloc(arena, 1, sizeof *made);
    if (made)
        *made = (wrapper){0x466243b1, 1,
                          images->count == 1 ? images->at->code.data : fatbin_of(images, arena), NULL};
    return kb_no_memory() ? NULL : made;
}

/* In relocatable code, a static symbol's name has the unit's before it. */
static bool is_linked_name(const char *symbol, const char *name) {
    static const char prefix[] = "__nv_static_";
    size_t length = 0;
    if (!kb_starts_with(symbol, prefix))
        return false;
    for (symbol += strlen(prefix); kb_is_digit(*symbol) && length < UINT16_MAX; symbol++)
        length = 10 * length + (size_t)(*symbol - '0');
    return strlen(symbol) > length + 2 && kb_same(symbol + length + 2, name);
}

const kb_runtime_ops kb_cuda_runtime = {pack, is_linked_name};
