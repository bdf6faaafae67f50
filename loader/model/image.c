#include "model/image.h"

static void code_parts(kb_codec *codec, kb_image *image) {
    KB_CODE_COUNT(codec, image->parts);
    KB_EACH (part, image->parts)
        kb_code_aligned(codec, part);
}

static void code_description(kb_codec *codec, kb_image *image) {
    kb_code_string(codec, &image->compiler);
    KB_CODE_COUNT(codec, image->kernels);
    KB_EACH (kernel, image->kernels) {
        kb_code_string(codec, &kernel->name);
        kb_code_string(codec, &kernel->symbol);
        kb_code_unsigned(codec, &kernel->max_threads);
        kb_code_unsigned(codec, &kernel->registers);
        kb_code_unsigned(codec, &kernel->shared_bytes);
        kb_code_unsigned(codec, &kernel->local_bytes);
        kb_code_unsigned(codec, &kernel->spill_bytes);
    }
    KB_CODE_COUNT(codec, image->variables);
    KB_EACH (variable, image->variables) {
        kb_code_string(codec, &variable->name);
        kb_code_string(codec, &variable->symbol);
    }
}

void kb_code_image(kb_codec *codec, kb_image *image) {
    code_parts(codec, image);
    code_description(codec, image);
}

kb_bytes kb_image_encode(kb_image *image, kb_arena *arena) {
    kb_codec codec = {0};
    kb_code_image(&codec, image);
    return kb_buf_take(&codec.out, arena);
}

kb_status kb_image_decode(kb_bytes blob, size_t kernel_count, kb_arena *arena, kb_image *out_image) {
    kb_codec codec = kb_reader_of(blob, arena);
    *out_image = (kb_image){0};
    code_parts(&codec, out_image);
    if (!codec.bad) {
        codec.in = kb_copy(arena, (kb_bytes){blob.data + codec.at, blob.size - codec.at});
        codec.at = 0;
    }
    code_description(&codec, out_image);
    codec.bad |= !out_image->parts.count || out_image->kernels.count != kernel_count;
    return kb_codec_done(&codec, "a compiled variant");
}
