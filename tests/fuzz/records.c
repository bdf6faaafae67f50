/* The records inside an archive's blobs. The first byte picks the kind. */
#include "fuzz.h"

#include "pack/contents.h"
#include "source/project.h"

static kb_status key_variants(const kb_catalog *catalog, kb_arena *arena) {
    kb_choice choice;
    KB_TRY(kb_choose(catalog, &(kb_request){0}, arena, &choice));
    KB_EACH (unit, catalog->units)
        KB_EACH (target, catalog->targets) {
            kb_variant variant;
            KB_TRY(kb_variant_make(unit, &choice, target, target, KB_FORM_IMAGE, arena, &variant));
            (void)kb_variant_key(&variant);
            (void)kb_variant_bounds(&variant, arena);
        }
    return KBAKE_OK;
}

static void check_paths(const kb_files *files, kb_arena *arena) {
    KB_EACH (file, *files)
        REQUIRE(*file->path != '/' && kb_same(file->path, kb_path_normal(arena, file->path)));
}

static kb_status fuzz(kb_bytes input, kb_arena *arena) {
    kb_bytes record = {input.data + (input.size > 0), input.size - (input.size > 0)};
    kb_codec codec = kb_reader_of(record, arena);
    kb_catalog catalog = {0};
    kb_files files = {0};
    kb_cells cells = {0};
    kb_image image;
    switch (input.data[0] % 6) {
    case 0:
    case 4:
        kb_codec_catalog(&codec, &catalog, input.data[0] % 6 ? 1 : 2);
        KB_TRY(kb_codec_done(&codec, "the catalog"));
        return key_variants(&catalog, arena);
    case 1:
        kb_codec_cells(&codec, &cells);
        return kb_codec_done(&codec, "the cells");
    case 2:
        kb_codec_files(&codec, &files);
        KB_TRY(kb_codec_done(&codec, "the sources"));
        check_paths(&files, arena);
        return KBAKE_OK;
    case 5:
        kb_codec_findings(&codec, &(kb_findings){0});
        return kb_codec_done(&codec, "the findings");
    default:
        return kb_image_decode(record, 1, arena, &image);
    }
}
