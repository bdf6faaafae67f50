/* A cubin records neither a kernel's least blocks nor its spills. Its PTX has the first, ptxas's log the
 * second. */
#include "backends/cuda/worker/worker.h"

#include <stdlib.h>

static kb_map by_symbol(const kb_image *image, kb_arena *arena) {
    kb_map kernels = {0};
    for (size_t i = 0; i < image->kernels.count; i++)
        kb_map_add(arena, &kernels, kb_bytes_of(image->kernels.at[i].symbol), i);
    return kernels;
}

static unsigned number_after(const char *text, size_t size, const char *words) {
    const char *found = memmem(text, size, words, strlen(words));
    return found ? (unsigned)strtoul(found + strlen(words), NULL, 10) : 0;
}

void kb_read_ptx_bounds(kb_bytes ptx, bool add, kb_arena *arena, kb_image *image) {
    static const char entry[] = ".entry ";
    kb_map kernels = by_symbol(image, arena);
    for (const char *at = (const char *)ptx.data; at && (at = strstr(at, entry));) {
        at += strlen(entry);
        size_t length = strcspn(at, "( \n"), head = strcspn(at, "{;");
        size_t index = kb_map_get(&kernels, (kb_bytes){(const uint8_t *)at, length});
        unsigned blocks = number_after(at, head, ".minnctapersm ");
        if (at[head] == '{' && index != KB_ABSENT)
            image->kernels.at[index].min_blocks = blocks;
        else if (at[head] == '{' && add)
            KB_ADD(arena, image->kernels,
                   (kb_kernel_info){.symbol = kb_strndup(arena, at, length), .min_blocks = blocks});
    }
}

void kb_read_spills(const char *log, kb_arena *arena, kb_image *image) {
    static const char report[] = "Function properties for ";
    kb_map kernels = by_symbol(image, arena);
    while ((log = strstr(log, report))) {
        log += strlen(report);
        size_t length = strcspn(log, "\n"),
               index = kb_map_get(&kernels, (kb_bytes){(const uint8_t *)log, length});
        log += length + (log[length] != 0);
        if (index != KB_ABSENT)
            image->kernels.at[index].spill_bytes =
                number_after(log, strcspn(log, "\n"), "bytes stack frame, ");
    }
}
