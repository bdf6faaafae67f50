#include "cli/shared_options.h"
#include "pack/listing.h"
#include "util/output.h"

#include <inttypes.h>
#include <stdio.h>

static kb_status report(const kb_args *args, const kb_listing *listing, const kb_trust *trust) {
    const kb_reader *reader = listing->reader;
    const kb_header *header = &reader->header;
    json_t *signatures = json_array();
    kb_strings trusted = {0};
    size_t variants = 0;
    const kb_cells *cells = &listing->cells;
    const char *shard = cells->shards ? kb_format(args->arena, "%u/%u", cells->shard, cells->shards) : NULL;
    KB_EACH (cell, listing->cells.list)
        variants += cell->form == KB_FORM_IMAGE;
    for (size_t i = 0; i < KB_SLOTS; i++) {
        const uint8_t *slot = reader->front.signatures + i * KB_SLOT_SIZE;
        char id[KB_KEY_ID_SIZE];
        if (kb_slot_is_empty(slot))
            continue;
        bool is_trusted = kb_trust_has(trust, slot + KB_SLOT_KEY_AT);
        json_array_append_new(
            signatures,
            json_pack("{s:s, s:b}", "key_id", kb_key_id(slot + KB_SLOT_KEY_AT, id), "trusted", is_trusted));
        if (is_trusted)
            kb_strings_add(args->arena, &trusted, kb_strdup(args->arena, id));
    }
    if (args->json)
        return kb_print_json(json_pack("{s:b, s:o, s:o, s:I, s:o, s:I, s:I, s:o, s:s?}", "ok", true, "name",
                                       kb_json_text(header->name), "version", kb_json_text(header->version),
                                       "generation", (json_int_t)header->generation, "source_digest",
                                       kb_json_hex(header->sources.bytes, sizeof header->sources), "variants",
                                       (json_int_t)variants, "bytes", (json_int_t)header->file_size,
                                       "signatures", signatures, "shard", shard));
    json_decref(signatures);
    printf("%s: ok: %s%s%s, generation %" PRIu64 "%s%s, %zu variants, signed by %s\n", reader->path,
           header->name, *header->version ? " " : "", header->version, header->generation,
           shard ? ", shard " : "", shard ? shard : "", variants, kb_join(args->arena, &trusted, " and "));
    return KBAKE_OK;
}

static kb_status run(kb_args *args) {
    kb_trust trust;
    kb_listing listing;
    uint64_t generation = 0;
    KB_TRY(kb_arg_number(args, "min-generation", 0, INT64_MAX, &generation));
    KB_TRY(kb_read_trust(args, &trust));
    kb_status status = kb_listing_open(args->operands.at[0], &trust, args->arena, &listing);
    status = status ? status : kb_reader_demand(listing.reader, kb_arg(args, "name"), generation);
    status = status ? status : kb_listing_verify(&listing);
    status = status ? status : report(args, &listing, &trust);
    kb_listing_close(&listing);
    return status;
}

static const kb_option options[] = {KB_TRUST_OPTION(KB_REQUIRED),
                                    {"name", 0, "NAME", "refuse an archive of another name", 0},
                                    {"min-generation", 0, "N", "refuse an archive of an older generation", 0},
                                    {0}};

const kb_command kb_verify_command = {.name = "verify",
                                      .operands = "A.kba",
                                      .summary = "Check an archive's signatures and every byte of it",
                                      .options = {options},
                                      .run = run};
