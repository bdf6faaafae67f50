#include "release/split.h"

#include "util/output.h"

typedef struct {
    const kb_split_options *options;
    kb_arena *arena;
    kb_listing listing;
    kb_import import;
    const char *stem; /* of the pieces' file names */
    kb_pieces pieces;
} splitter;

static const char *own_piece(const splitter *s, const kb_cell *cell) {
    return s->options->by_backend ? kb_backend_name(s->listing.reader->catalog.units.at[cell->unit].backend)
                                  : cell->target;
}

/* PTX and LTO-IR go into the piece of every target that can use them. */
static bool belongs(const splitter *s, const kb_cell *cell, const kb_piece *piece) {
    kb_target ir, device;
    if (kb_same(own_piece(s, cell), piece->name))
        return true;
    return cell->form != KB_FORM_IMAGE && !s->options->by_backend && !kb_target_parse(cell->target, &ir) &&
           !kb_target_parse(piece->name, &device) && kb_target_fit_ir(&ir, &device);
}

static kb_status add_piece_for(splitter *s, const kb_cell *cell) {
    KB_EACH (piece, s->pieces)
        if (belongs(s, cell, piece))
            return KBAKE_OK;
    kb_piece piece = {.name = own_piece(s, cell)};
    kb_target checked;
    if (!s->options->by_backend && (strchr(piece.name, '/') || kb_target_parse(piece.name, &checked)))
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: '%s' is not a target", s->options->input, piece.name);
    kb_strings words = kb_split(s->arena, piece.name, ":"); /* a colon would cut a search path */
    piece.path = kb_path_join(s->arena, s->options->dir,
                              kb_format(s->arena, "%s%s.kba", s->stem, kb_join(s->arena, &words, "_")));
    KB_ADD(s->arena, s->pieces, piece);
    return kb_memory_status();
}

/* The catalog names only the piece's targets, so that the loader tells truly what is installed. */
static kb_status write_piece(splitter *s, kb_piece *piece, const kb_targets *all_targets) {
    kb_contents *contents = &s->import.contents;
    kb_write_options write = s->options->write;
    kb_sizes sizes;
    contents->catalog.targets = (kb_targets){0};
    KB_EACH (target, s->listing.reader->catalog.targets)
        if (kb_same(piece->name, s->options->by_backend ? kb_backend_name(target->backend) : target->name)) {
            KB_ADD(s->arena, contents->catalog.targets, *target);
            kb_strings_add(s->arena, &piece->archs, kb_strdup(s->arena, target->name));
        }
    contents->cells.all_targets = *all_targets;
    contents->cells.list.count = 0;
    KB_EACH (cell, s->listing.cells.list)
        if (belongs(s, cell, piece)) {
            KB_ADD(s->arena, contents->cells.list, *cell);
            piece->variants += cell->form == KB_FORM_IMAGE;
        }
    write.path = piece->path;
    KB_TRY(kb_write_archive(contents, &write, &sizes));
    piece->bytes = sizes.total;
    return KBAKE_OK;
}

static void warn_of_leftovers(const splitter *s) {
    kb_strings names = kb_list_dir(s->arena, s->options->dir);
    KB_EACH (name, names) {
        bool left = kb_starts_with(*name, s->stem) && kb_ends_with(*name, ".kba");
        KB_EACH (piece, s->pieces)
            left = left && !kb_same(*name, kb_basename(piece->path));
        if (left)
            kb_warn("%s is not from this split, and a loader that opens the folder will read it too",
                    kb_path_join(s->arena, s->options->dir, *name));
    }
}

static kb_status split(splitter *s) {
    const kb_split_options *options = s->options;
    const char *file = kb_basename(options->input);
    s->stem = kb_format(s->arena, "%.*s-",
                        (int)(strlen(file) - (kb_ends_with(file, ".kba") ? strlen(".kba") : 0)), file);
    KB_TRY(kb_admit(options->input, &options->admission, s->arena, &s->listing));
    if (s->listing.cells.shards)
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: this is shard %u of %u; merge the shards first",
                       options->input, s->listing.cells.shard, s->listing.cells.shards);
    for (kb_form form = 0; form < KB_FORMS; form++)
        KB_EACH (cell, s->listing.cells.list)
            KB_TRY(cell->form == form ? add_piece_for(s, cell) : KBAKE_OK);
    if (!s->pieces.count)
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: it holds no variant", options->input);
    KB_TRY(kb_make_dirs(options->dir, 0777));
    KB_TRY(kb_import_start(&s->import, &s->listing, s->pieces.at[0].path));
    KB_TRY(kb_import_archive(&s->import, &s->listing));
    kb_targets all_targets = s->import.contents.catalog.targets;
    KB_EACH (piece, s->pieces)
        KB_TRY(write_piece(s, piece, &all_targets));
    warn_of_leftovers(s);
    return KBAKE_OK;
}

kb_status kb_split_archive(const kb_split_options *options, kb_arena *arena, kb_pieces *out_pieces) {
    splitter s = {.options = options, .arena = arena, .import = {.arena = arena}};
    kb_status status = split(&s);
    *out_pieces = s.pieces;
    kb_contents_close(&s.import.contents);
    kb_listing_close(&s.listing);
    return status;
}
