/* GPU targets: their names, their limits from archs/, and which image runs on which device. */
#ifndef KB_TARGET_H
#define KB_TARGET_H

#include "base/codec.h"

typedef enum { KB_CUDA, KB_HIP, KB_VENDORS } kb_vendor;

extern const char *const kb_vendor_names[KB_VENDORS];

enum {
    KB_EXACT_ONLY = 1,
    KB_HAS_A = 2,
    KB_HAS_F = 4,
    KB_HAS_XNACK = 8,
    KB_HAS_SRAMECC = 16,
    KB_GENERIC = 32
};

/* A row of archs/. The files there explain the columns. */
typedef struct {
    char name[16];
    uint16_t warp_size, max_threads, max_blocks, execution_units, first_release, last_release, flags;
    char family[16];
} kb_arch;

enum { KB_MAX_BLOCK_THREADS = 1024 };

typedef struct {
    kb_vendor vendor;
    char name[48];       /* the one spelling that keys use: "sm_90a", "gfx90a:sramecc+:xnack-" */
    char processor[24];  /* "sm_90", "gfx90a" */
    unsigned capability; /* CUDA: 90 */
    char suffix;         /* CUDA: 'a', 'f' or 0 */
    char sramecc, xnack; /* HIP: '+', '-' or 0 for any */
    const kb_arch *arch; /* NULL for a target that is newer than the tables */
} kb_target;

typedef KB_LIST(kb_target) kb_targets;

/* Takes any usual spelling, or an alias, which stands for its first member. */
kb_status kb_target_parse(const char *text, kb_target *out_target);
/* A name that a driver gives, which is taken at its word where the tables disagree. */
kb_status kb_target_parse_device(const char *text, kb_target *out_target);
/* The same as kb_target_parse() for a group too, whose members are all added. */
kb_status kb_targets_add(kb_arena *arena, const char *text, kb_targets *list);
bool kb_targets_have(const kb_targets *list, const char *name);
void kb_codec_target(kb_codec *codec, kb_target *target);

const kb_arch *kb_arch_at(size_t index); /* NULL past the last */
unsigned kb_target_warp_size(const kb_target *target);

/* 0 if the image does not run on the device; otherwise higher for a closer fit. */
unsigned kb_target_fit(const kb_target *image, const kb_target *device);
/* The same for PTX or LTO-IR made for `image`. */
unsigned kb_target_fit_ir(const kb_target *image, const kb_target *device);
/* Whether a CUDA or ROCm release (major * 100 + minor) may compile the target. */
bool kb_target_reached_by(const kb_target *target, unsigned release);

/* The one spelling of a column of a bounds table: "default", a target or an alias. NULL if it is none. */
const char *kb_column_name(kb_arena *arena, const char *text);
/* 0 if the column is not for the target; otherwise higher for a narrower column. */
unsigned kb_column_fit(const char *column, const kb_target *target);
/* Whether a target, alias, group or vendor, as in a module's `archs` or an exclusion, takes in the target. */
kb_status kb_target_matches(const char *pattern, const kb_target *target, bool *out_matches);

#endif
