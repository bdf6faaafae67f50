/* What is read back from cubins and AMD code objects. */
#include "fuzz.h"

#include "worker/inspect.h"

static kb_status fuzz(kb_bytes input, kb_arena *arena) {
    kb_reply reply = {0};
    kb_image from_note = {0};
    (void)kb_read_amd_metadata(input, arena, &from_note);
    KB_TRY(kb_inspect(input, arena, &reply));
    (void)kb_image_encode(&reply.image, arena); /* reads every string that was found */
    return KBAKE_OK;
}
