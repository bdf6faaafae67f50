/* Reads the kernels, their resources and the variables out of a cubin or an AMD code object. */
#ifndef KB_INSPECT_H
#define KB_INSPECT_H

#include "model/image.h"

/* Adds to the image's kernels and variables. */
kb_status kb_inspect(kb_bytes code, kb_arena *arena, kb_image *image);

/* amd_metadata.c: the kernels in an AMD code object's MessagePack note, without their readable names. */
kb_status kb_read_amd_metadata(kb_bytes note, kb_arena *arena, kb_image *image);

/* demangle.c: a symbol as the source spells it, without return type, parameters or what compilers add. */
const char *kb_readable_name(kb_arena *arena, const char *symbol);

#endif
