/* A compiled variant: its code, and what was read back from the code. */
#ifndef KB_IMAGE_H
#define KB_IMAGE_H

#include "base/codec.h"

typedef struct {
    const char *name; /* readable: "ns::scan<float>" */
    const char *symbol;
    unsigned max_threads; /* 0 when the code has no bound */
    unsigned registers, shared_bytes, local_bytes, spill_bytes;
} kb_kernel_info;

typedef struct {
    const char *name, *symbol;
} kb_variable_info;

typedef KB_LIST(kb_bytes) kb_byte_list;

typedef struct {
    kb_byte_list parts;              /* one code object or PTX text, or the LTO-IR of each source */
    const char *compiler;            /* "nvrtc 13.0", then ", nvjitlink 13.0" if it was linked */
    KB_LIST(kb_kernel_info) kernels; /* in the order of the unit's */
    KB_LIST(kb_variable_info) variables;
} kb_image;

void kb_code_image(kb_codec *codec, kb_image *image);
kb_bytes kb_image_encode(kb_image *image, kb_arena *arena);
/* The parts point into `blob`; the rest is in `arena`, and may outlive it. */
kb_status kb_image_decode(kb_bytes blob, size_t kernel_count, kb_arena *arena, kb_image *out_image);

#endif
