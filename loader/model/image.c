#include "model/image.h"

#include "base/text.h"
#include "model/target.h"

static void codec_parts(kb_codec *codec, kb_image *image) {
    KB_CODEC_COUNT(codec, image->parts);
    KB_EACH (part, image->parts)
        kb_codec_aligned(codec, part);
}

/* That has only the text: a name, a space and a number. */
static void read_compiler_of_format_1(kb_image *image, kb_arena *arena) {
    const char *version = kb_strndup(arena, image->compiler, strcspn(image->compiler, ","));
    image->made_by.version = version;
    (void)kb_parse_release(version + strcspn(version, " ") + (strchr(version, ' ') != NULL),
                           &image->made_by.release);
    image->made_by.is_rtc = strstr(version, "rtc ");
}

static void codec_shapes(kb_codec *codec, kb_shapes *shapes) {
    for (size_t axis = 0; axis < 3; axis++) {
        kb_codec_choice(codec, &shapes->block[axis], KB_MAX_BLOCK_THREADS + 1);
        kb_codec_choice(codec, &shapes->cluster[axis], KB_MAX_BLOCK_THREADS + 1);
    }
    kb_codec_bool(codec, &shapes->needs_cluster);
    kb_codec_bool(codec, &shapes->grid_counts_clusters);
}

/* What format 2 has added, at the record's end. */
static void codec_additions(kb_codec *codec, kb_image *image) {
    image->format_1 = kb_codec_ends(codec);
    KB_EACH (kernel, image->kernels) {
        if (codec->reading)
            kernel->kinds = kernel->types = "";
        if (image->format_1) {
            kernel->signature = kernel->name, kernel->row = "";
            continue;
        }
        kb_codec_string(codec, &kernel->signature);
        kb_codec_string(codec, &kernel->row);
        kb_codec_unsigned(codec, &kernel->min_blocks);
        kb_codec_bool(codec, &kernel->bounded);
        codec_shapes(codec, &kernel->shapes);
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
    kb_codec_unsigned(codec, &image->made_by.release);
    kb_codec_bool(codec, &image->made_by.is_rtc);
    if (kb_codec_ends(codec))
        return;
    KB_CODEC_COUNT(codec, image->unread);
    KB_EACH (use, image->unread)
        kb_codec_unsigned(codec, use);
    if (kb_codec_ends(codec))
        return;
    kb_codec_strings(codec, &image->layouts);
    kb_codec_string(codec, &image->specialised);
    kb_codec_string(codec, &image->left_alone);
    KB_EACH (kernel, image->kernels) {
        if (kb_codec_ends(codec))
            return;
        kb_codec_string(codec, &kernel->kinds);
        kb_codec_string(codec, &kernel->types);
        codec->bad |= codec->reading && *kernel->kinds && strlen(kernel->kinds) != kernel->parameters.count;
    }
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
    *out_image = (kb_image){.specialised = "", .left_alone = ""};
    codec_parts(&codec, out_image);
    if (!codec.bad) {
        codec.in = kb_copy(arena, (kb_bytes){blob.data + codec.at, blob.size - codec.at});
        codec.at = 0;
    }
    codec_description(&codec, out_image);
    codec.bad |= !out_image->parts.count || (kernel_count && out_image->kernels.count != kernel_count);
    return kb_codec_done(&codec, "a compiled variant");
}

kb_strings kb_lines_about(const char *lines, const char *kernel, kb_arena *arena) {
    kb_strings own = {0};
    size_t name = strlen(kernel), head = name + strlen(": ");
    for (size_t length; *(lines += strspn(lines, "\n")); lines += length) {
        length = strcspn(lines, "\n");
        if (length >= head && kb_starts_with(lines, kernel) && kb_starts_with(lines + name, ": "))
            kb_strings_add(arena, &own, kb_strndup(arena, lines + head, length - head));
    }
    return own;
}

uint64_t kb_shape_size(const unsigned shape[3]) {
    uint64_t plane = (uint64_t)shape[0] * shape[1];
    return plane > UINT32_MAX ? plane : plane * shape[2];
}

unsigned kb_whole_clusters(unsigned blocks, const unsigned cluster[3], bool count_them) {
    uint64_t size = kb_shape_size(cluster) + !cluster[0], clusters = blocks / size + (blocks < size);
    return (unsigned)(count_them ? clusters : clusters * size);
}
