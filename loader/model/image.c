#include "model/image.h"

static void code_parts(kb_codec *codec, kb_image *image) {
    KB_CODE_COUNT(codec, image->parts);
    KB_EACH (part, image->parts)
        kb_code_aligned(codec, part);
}

/* What format 2 has added, at the record's end. */
static void code_additions(kb_codec *codec, kb_image *image) {
    image->format_1 = codec->reading && codec->at == codec->in.size;
    KB_EACH (kernel, image->kernels) {
        if (image->format_1) {
            kernel->signature = kernel->name, kernel->row = "";
            continue;
        }
        kb_code_string(codec, &kernel->signature);
        kb_code_string(codec, &kernel->row);
        kb_code_unsigned(codec, &kernel->min_blocks);
        kb_code_bool(codec, &kernel->bounded);
        KB_CODE_COUNT(codec, kernel->parameters);
        KB_EACH (parameter, kernel->parameters) {
            kb_code_unsigned(codec, &parameter->offset);
            kb_code_unsigned(codec, &parameter->size);
        }
    }
    if (!image->format_1)
        kb_code_strings(codec, &image->warnings);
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
    code_additions(codec, image);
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
    codec.bad |= !out_image->parts.count || (kernel_count && out_image->kernels.count != kernel_count);
    return kb_codec_done(&codec, "a compiled variant");
}
