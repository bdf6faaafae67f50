/* Writes a signed archive with an entry for each of `factor=0` to `factor=COUNT-1` of a manifest's first
 * module. The keys, the index and the pack are the builder's own; only the images are stand-ins. */
#include "bench.h"
#include "manifest/manifest.h"
#include "model/image.h"
#include "pack/writer.h"

static kb_status put_image(kb_contents *contents, unsigned long value, kb_entry *entry, kb_arena *arena) {
    kb_image image = {.compiler = "synthetic"};
    KB_ADD(arena, image.parts, kb_bytes_of(kb_format(arena, SYNTHETIC_IMAGE, value)));
    KB_ADD(arena, image.kernels, (kb_kernel_info){.name = "scale", .symbol = "scale"});
    snprintf(entry->compiler, sizeof entry->compiler, "%s", image.compiler);
    return kb_contents_put(contents, entry, kb_image_encode(&image, arena));
}

static kb_status add_entry(kb_contents *contents, unsigned long value, kb_arena *scratch) {
    const kb_catalog *catalog = &contents->catalog;
    const kb_target *target = &catalog->targets.at[0];
    kb_entry *entry = &contents->entries.at[value];
    kb_choice choice;
    kb_variant variant;
    KB_TRY(kb_choose(catalog, &(kb_request){.constants = kb_format(scratch, "factor=%lu", value)}, scratch,
                     &choice));
    KB_TRY(kb_variant_make(&catalog->units.at[0], &choice, target, target, KB_FORM_IMAGE, scratch, &variant));
    if (value < SYNTHETIC_IMAGES)
        KB_TRY(put_image(contents, value, entry, scratch));
    else
        *entry = contents->entries.at[value % SYNTHETIC_IMAGES];
    entry->key = kb_variant_key(&variant);
    contents->cells.list.at[value] = (kb_cell){.ordinal = value,
                                               .target = target->name,
                                               .mode = choice.mode->name,
                                               .bounds = catalog->sets.at[0].name,
                                               .profile = catalog->profiles.at[0].name,
                                               .extra = "",
                                               .entry = (unsigned)value};
    return KBAKE_OK;
}

static kb_status fill(kb_contents *contents, const kb_manifest *manifest, unsigned long count,
                      kb_arena *arena) {
    contents->name = manifest->name;
    contents->version = manifest->version;
    contents->catalog = manifest->catalog;
    contents->entries.at = kb_alloc(arena, count, sizeof(kb_entry));
    contents->cells.list.at = kb_alloc(arena, count, sizeof(kb_cell));
    contents->cells.planned = contents->cells.list.count = contents->entries.count = count;
    kb_status status = contents->entries.at && contents->cells.list.at ? KBAKE_OK : KBAKE_ERROR_MEMORY;
    for (unsigned long value = 0; !status && value < count; value++) {
        kb_arena scratch = {0};
        status = add_entry(contents, value, &scratch);
        kb_arena_free(&scratch);
    }
    return status;
}

int main(int argc, char **argv) {
    if (argc != 5)
        bench_fail("usage", "kbake-bench-synthetic MANIFEST COUNT NAME.key A.kba");
    kb_arena arena = {0};
    kb_manifest manifest;
    kb_contents contents = {0};
    kb_write_options options = {.path = argv[4], .threads = 1};
    kb_strings keys = {0};
    kb_sizes sizes;
    kb_strings_add(&arena, &keys, argv[3]);
    bench_check(kb_manifest_load(argv[1], NULL, &arena, &manifest));
    bench_check(kb_signers_load(&keys, &arena, &options.signers));
    bench_check(kb_contents_open(&contents, options.path));
    bench_check(fill(&contents, &manifest, strtoul(argv[2], NULL, 10), &arena));
    bench_check(kb_write_archive(&contents, &options, &sizes));
    kb_contents_close(&contents);
    kb_signers_free(&options.signers);
    kb_arena_free(&arena);
    return 0;
}
