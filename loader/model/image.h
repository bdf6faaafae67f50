/* A compiled variant: its code, and what was read back from the code. */
#ifndef KB_IMAGE_H
#define KB_IMAGE_H

#include "base/codec.h"

/* What a kernel's code demands of a launch. Zeros demand nothing. */
typedef struct {
    unsigned block[3], cluster[3];
    bool needs_cluster; /* of any shape */
    bool grid_counts_clusters;
} kb_shapes;

/* The product, or else some number past 32 bits. */
uint64_t kb_shape_size(const unsigned shape[3]);
/* The blocks of as many clusters as that many blocks fill, and at least of one; or the number of these. */
unsigned kb_whole_clusters(unsigned blocks, const unsigned cluster[3], bool count_them);

typedef struct {
    const char *name; /* readable: "ns::scan<float>" */
    const char *symbol;
    unsigned max_threads; /* 0 when the code has no bound */
    unsigned registers, shared_bytes, local_bytes, spill_bytes;

    /* Not in format 1. */
    const char *signature; /* the name with its parameters' types */
    const char *row;       /* the argument of its KBAKE_BOUNDS, or empty */
    unsigned min_blocks;   /* 0 when the bound names none */
    bool bounded;          /* by the variant, not by its source */
    KB_LIST(kbake_parameter) parameters;
    kb_shapes shapes;
    const char *kinds; /* as kbake_kernel has them */
    const char *types; /* "(float *, int)" from the source, if the signature lacks them; or empty */
} kb_kernel_info;

typedef KB_LIST(kb_kernel_info) kb_kernel_list;

typedef struct {
    const char *name, *symbol;
} kb_variable_info;

typedef KB_LIST(kb_bytes) kb_byte_list;

typedef struct {
    const char *version; /* with its name */
    unsigned release;    /* major * 100 + minor */
    bool is_rtc;
} kb_maker;

typedef struct {
    kb_byte_list parts; /* one code object or PTX text, or the LTO-IR of each source */
    const char
        *compiler; /* for people: the compiler's version, then ", " and the linker's if it was linked */
    kb_maker made_by;
    kb_kernel_list kernels; /* in the order of the unit's; if that lists none, all, by name */
    KB_LIST(kb_variable_info) variables;
    kb_strings warnings;      /* kbake's own */
    KB_LIST(unsigned) unread; /* the unit's uses whose O2 macros the compiler was seen not to read */
    kb_strings layouts;       /* none, or one for each kernel: see kb_layout_text() */
    /* Lines of "kernel: ...", with the values of each specialised body, and why a kernel has none. */
    const char *specialised, *left_alone;
    bool format_1;
} kb_image;

/* What follows the kernel's name in such lines. */
kb_strings kb_lines_about(const char *lines, const char *kernel, kb_arena *arena);

static inline bool kb_image_may_read(const kb_image *image, size_t use) {
    KB_EACH (unread, image->unread)
        if (*unread == use)
            return false;
    return true;
}

void kb_codec_image(kb_codec *codec, kb_image *image);
kb_bytes kb_image_encode(kb_image *image, kb_arena *arena);
/* The parts point into `blob`; the rest is in `arena`, and may outlive it. A `kernel_count` of 0
 * allows any. */
kb_status kb_image_decode(kb_bytes blob, size_t kernel_count, kb_arena *arena, kb_image *out_image);

#endif
