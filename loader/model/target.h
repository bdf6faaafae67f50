/* Targets: their names, their limits from archs/, and which image runs on which device. */
#ifndef KB_TARGET_H
#define KB_TARGET_H

#include "base/codec.h"

/* A row of the table in model/backend.h. */
typedef unsigned kb_backend_id;
/* The rows from KB_FIRST_ON_REQUEST on serve only a manifest and a load that ask for them. The load-only
 * library lacks them, and passes over their parts of an archive. */
#ifdef KB_FOR_LOADING
enum { KB_BACKENDS = 2, KB_FIRST_ON_REQUEST = 2 };
#else
enum { KB_BACKENDS = 4, KB_FIRST_ON_REQUEST = 2 };
#endif

static inline bool kb_on_request(kb_backend_id id) {
    return KB_BACKENDS > KB_FIRST_ON_REQUEST && id >= KB_FIRST_ON_REQUEST;
}

/* KB_BACKENDS if there is none. */
kb_backend_id kb_backend_named(const char *name);

/* A row of archs/. The files there explain the columns. */
typedef struct {
    char name[16];
    uint16_t warp_size, max_threads;
    uint8_t max_blocks, execution_units;
    uint16_t first_release, last_release, flags;
    char family[16];
} kb_arch;

/* An alias or a group, packed: 'a' or 'g', its name, a NUL, and its members. */
typedef const char *kb_target_set;

enum { KB_MAX_BLOCK_THREADS = 1024 };

typedef struct {
    kb_backend_id backend;
    char name[48];      /* the one spelling that keys use */
    char processor[24]; /* that without its suffix and features */
    char suffix;        /* marks a variant of the processor, whose code is its own; or 0 */
    unsigned features,
        enabled;    /* the flags of its arch that the name speaks of, and those that it turns on */
    unsigned level; /* orders the targets that IR is made for */
    unsigned warp_size;
    unsigned first_release; /* that its features need */
    const kb_arch *arch;    /* NULL for a target that is newer than the tables */
} kb_target;

typedef KB_LIST(kb_target) kb_targets;

/* Takes any usual spelling, or an alias, which stands for its first member. */
kb_status kb_target_parse(const char *text, kb_target *out_target);
kb_status kb_target_parse_of(kb_backend_id backend, const char *text, kb_target *out_target);
/* A name that a driver gives, which is taken at its word where the tables disagree. */
kb_status kb_target_parse_device(const char *text, kb_target *out_target);
/* The same as kb_target_parse() for a group too, whose members are all added. */
kb_status kb_targets_add(kb_arena *arena, const char *text, kb_targets *list);
bool kb_targets_have(const kb_targets *list, const char *name);
void kb_codec_target(kb_codec *codec, kb_target *target);

const kb_arch *kb_arch_at(size_t index); /* NULL past the last */

/* 0 if the image does not run on the device; otherwise higher for a closer fit. */
unsigned kb_target_fit(const kb_target *image, const kb_target *device);
/* The same for PTX or LTO-IR made for `image`. */
unsigned kb_target_fit_ir(const kb_target *image, const kb_target *device);
/* Whether a compiler's release (major * 100 + minor) may compile the target. */
bool kb_target_reached_by(const kb_target *target, unsigned release);

/* The most blocks of that many threads that a multiprocessor holds; UINT_MAX if the tables do not say. */
unsigned kb_most_blocks(const kb_target *target, unsigned threads);
/* Whether the back end can launch that many blocks of that many threads along one axis. */
bool kb_grid_fits(kb_backend_id backend, unsigned blocks, unsigned threads);

/* The one spelling of a column of a bounds table: "default", a target or an alias. NULL if it is none. */
const char *kb_column_name(kb_arena *arena, const char *text);
/* 0 if the column is not for the target; otherwise higher for a narrower column. */
unsigned kb_column_fit(const char *column, const kb_target *target);
/* Whether a target, alias, group or vendor, as in a module's `archs` or an exclusion, takes in the target. */
kb_status kb_target_matches(const char *pattern, const kb_target *target, bool *out_matches);
/* The same for a column in its one spelling. */
bool kb_column_takes(const char *column, const kb_target *target);
/* Whether the list is empty, or one of its targets, aliases, groups or back ends takes in the target, which
 * may be NULL. */
bool kb_archs_allow(const kb_strings *archs, const kb_target *target);

#endif
