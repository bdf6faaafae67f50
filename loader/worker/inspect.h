/* Reads the kernels, their resources and the variables out of a cubin or an AMD code object. */
#ifndef KB_INSPECT_H
#define KB_INSPECT_H

#include "model/task.h"

/* Gives the reply its kernels, variables and essence. */
kb_status kb_inspect(kb_bytes code, kb_arena *arena, kb_reply *reply);

/* ptx.c: what a cubin does not record. With `add`, kernels that the image lacks are added. */
void kb_read_ptx_bounds(kb_bytes ptx, bool add, kb_arena *arena, kb_image *image);
void kb_read_spills(const char *log, kb_arena *arena, kb_image *image);

/* amd_metadata.c: the kernels in an AMD code object's MessagePack note, without their readable names. */
kb_status kb_read_amd_metadata(kb_bytes note, kb_arena *arena, kb_image *image);

/* demangle.c: a symbol as the source spells it, without return type or what compilers add. */
const char *kb_signature(kb_arena *arena, const char *symbol);
const char *kb_without_parameters(kb_arena *arena, const char *signature);

#endif
