/* What is read back from cubins and AMD code objects. */
#include "fuzz.h"

#include "backends/cuda/worker/worker.h"
#include "backends/hip/worker/worker.h"

static kb_status fuzz(kb_bytes input, kb_arena *arena) {
    kb_reply reply = {0};
    kb_image from_note = {0};
    (void)kb_read_amd_metadata(input, arena, &from_note);
    if (kb_elf_inspect(&kb_cubin, input, arena, &reply))
        KB_TRY(kb_elf_inspect(&kb_amd_code_object, input, arena, &reply));
    (void)kb_image_encode(&reply.image, arena); /* reads every string that was found */
    return KBAKE_OK;
}
