#include "model/image.h"

#include <stdlib.h>

static void codec_parts(kb_codec *codec, kb_image *image) {
    KB_CODEC_COUNT(codec, image->parts);
    KB_EACH (part, image->parts)
        kb_codec_aligned(codec, part);
}

/* That has only the text: a name, a space and a number. */
static void read_compiler_of_format_1(kb_image *image, kb_arena *arena) {
    const char *version = kb_strndup(arena, image->compiler, strcspn(image->compiler, ","));
    image->made_by.version = version;
    image->made_by.major = (unsigned)strtoul(version + strcspn(version, " "), NULL, 10);
    image->made_by.is_rtc = strstr(version, "rtc ");
}

/* What format 2 has added, at the record's end. */
static void codec_additions(kb_codec *codec, kb_image *image) {
    image->format_1 = codec->reading && codec->at == codec->in.size;
    KB_EACH (kernel, image->kernels) {
        if (image->format_1) {
            kernel->signature = kernel->name, kernel->row = "";
            continue;
        }
        kb_codec_string(codec, &kernel->signature);
        kb_codec_string(codec, &kernel->row);
        kb_codec_unsigned(codec, &kernel->min_blocks);
        kb_codec_bool(codec, &kernel->bounded);
        KB_CODEC_COUNT(codec, kernel->parameters);
        KB_EACH (parameter, kernel->parameters) {
            kb_codec_unsigned(codec, &parameter->offset);
            kb_codec_unsigned(codec, &parameter->size);
        }
    }
    if (image->format_1) {
        read_compiler_of_format_1(image, codec->arena);
        return;
    }
    kb_codec_strings(codec, &image->warnings);
    kb_codec_string(codec, &image->made_by.version);
    kb_codec_unsigned(codec, &image->made_by.major);
    kb_codec_bool(codec, &image->made_by.is_rtc);
}

static void codec_description(kb_codec *codec, kb_image *image) {
    kb_codec_string(codec, &image->compiler);
    KB_CODEC_COUNT(codec, image->kernels);
    KB_EACH (kernel, image->kernels) {
        kb_codec_string(codec, &kernel->name);
        kb_codec_string(codec, &kernel->symbol);
        kb_codec_unsigned(codec, &kernel->max_threads);
        kb_codec_unsigned(codec, &kernel->registers);
        kb_codec_unsigned(codec, &kernel->shared_bytes);
        kb_codec_unsigned(codec, &kernel->local_bytes);
        kb_codec_unsigned(codec, &kernel->spill_bytes);
    }
    KB_CODEC_COUNT(codec, image->variables);
    KB_EACH (variable, image->variables) {
        kb_codec_string(codec, &variable->name);
        kb_codec_string(codec, &variable->symbol);
    }
    codec_additions(codec, image);
}

void kb_codec_image(kb_codec *codec, kb_image *image) {
    codec_parts(codec, image);
    codec_description(codec, image);
}

kb_bytes kb_image_encode(kb_image *image, kb_arena *arena) {
    kb_codec codec = {0};
    kb_codec_image(&codec, image);
    return kb_buf_take(&codec.out, arena);
}

kb_status kb_image_decode(kb_bytes blob, size_t kernel_count, kb_arena *arena, kb_image *out_image) {
    kb_codec codec = kb_reader_of(blob, arena);
    *out_image = (kb_image){0};
    codec_parts(&codec, out_image);
    if (!codec.bad) {
        codec.in = kb_copy(arena, (kb_bytes){blob.data + codec.at, blob.size - codec.at});
        codec.at = 0;
    }
    codec_description(&codec, out_image);
    codec.bad |= !out_image->parts.count || (kernel_count && out_image->kernels.count != kernel_count);
    return kb_codec_done(&codec, "a compiled variant");
}
