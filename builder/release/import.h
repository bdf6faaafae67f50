/* From archives back to contents, so that the writer can make other archives of them. */
#ifndef KB_IMPORT_H
#define KB_IMPORT_H

#include "pack/listing.h"

/* Which archives to take. Zero-filled, none. */
typedef struct {
    kb_trust trust; /* may be empty if unsigned ones are taken: a signature may then be anybody's */
    bool allow_unsigned;
} kb_admission;

/* Opens an archive and checks every byte of it. Close it whether or not this fails. */
kb_status kb_admit(const char *path, const kb_admission *admission, kb_arena *arena, kb_listing *out_listing);

/* Zero-filled but for the arena. Close its contents when done. */
typedef struct {
    kb_arena *arena;
    kb_contents contents;
    kb_map entry_of_key;
    KB_LIST(const char *) origins; /* for each entry, the archive that it first came from */
} kb_import;

/* Takes the name, the catalog and the plan from `first`, which must stay open, with no cells yet. */
kb_status kb_import_start(kb_import *import, const kb_listing *first, const char *output);
/* Adds the archive's sources and code, and makes the listing's cells refer to the contents'
 * entries. A key that is already there must have the same bytes. */
kb_status kb_import_archive(kb_import *import, kb_listing *listing);

#endif
