/* Images as the HIP runtime takes them: in one of clang's offload bundles. */
#include "model/backend.h"

typedef struct {
    uint32_t magic, version;
    const void *bundle, *unused;
} wrapper;

enum { PAGE = 4096, NUMBER = 8, MOST_ENTRY_BYTES = 128 };

static size_t in_pages(size_t size) {
    return (size + PAGE - 1) / PAGE * PAGE;
}

static uint8_t *put_number(uint8_t *at, uint64_t value) {
    kb_store_le(at, NUMBER, value);
    return at + NUMBER;
}

/* An entry is named after its device, so that the runtime has no choice of its own to make. */
static const void *pack(const kb_packed_list *images, kb_arena *arena) {
    static const char magic[] = "__CLANG_OFFLOAD_BUNDLE__";
    size_t offset = in_pages((images->count + 1) * MOST_ENTRY_BYTES), size = offset;
    KB_EACH (image, *images)
        size += in_pages(image->code.size);
    wrapper *made = kb_alloc(arena, 1, sizeof *made);
    uint8_t *bundle = kb_alloc(arena, 1, size + PAGE);
    if (!made || !bundle)
        return NULL;
    bundle += in_pages((uintptr_t)bundle) - (uintptr_t)bundle;
    uint8_t *at = put_number(mempcpy(bundle, magic, strlen(magic)), images->count);
    KB_EACH (image, *images) {
        const char *id = kb_format(arena, "hipv4-amdgcn-amd-amdhsa--%s", image->device->name);
        at = put_number(put_number(put_number(at, offset), image->code.size), strlen(id));
        at = mempcpy(at, id, strlen(id));
        memcpy(bundle + offset, image->code.data, image->code.size);
        offset += in_pages(image->code.size);
    }
    *made = (wrapper){0x48495046, 1, bundle, NULL};
    return kb_no_memory() ? NULL : made;
}

const kb_runtime_ops kb_hip_runtime = {.pack = pack};
