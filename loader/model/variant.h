/* A variant: a unit with a target, a mode and a value for everything that it uses. And its key. */
#ifndef KB_VARIANT_H
#define KB_VARIANT_H

#include "model/catalog.h"

/* What a source that reads KBAKE_MAX_THREADS gets when nothing bounds its kernel, as in kbake/kernel.h. */
enum { KB_DEFAULT_THREADS = 256 };

/* A text for the catalog's run-time header. */
typedef struct {
    const char *text;
    kb_digest digest;
} kb_header_text;

/* `path` is for messages. The digest is the same for any line ends. */
kb_status kb_header_text_of(kb_bytes file, const char *path, kb_arena *arena, kb_header_text *out_header);

/* A point on every axis but the target. */
typedef struct {
    const kb_mode *mode;
    const kb_bounds_set
        *bounds[3]; /* the first to have a row wins: a file, the set, the set named "default" */
    const kb_profile *constants[2]; /* values given at run time, the profile */
    const kb_header_text *header;   /* NULL for the project's own */
    const char *bounds_text;        /* of the file, or NULL */
    bool generic;
} kb_choice;

/* A choice by name. NULL or empty takes the first of an axis, or adds nothing. */
typedef struct {
    const char *mode, *bounds, *profile;
    kb_bytes bounds_file;
    const char *bounds_path; /* for messages */
    const char *constants;
    const char *header; /* an empty one is a header too */
    bool unsized;       /* its options are taken for those of release 0.1, and any header in them is lost */
    bool generic;
    const char *module, *target; /* from here on, for the loader */
    int device;
    kb_backend_id asked_for; /* one that is on request, and whose device gives the target; or 0 */
    void *context;
} kb_request;

kb_status kb_choose(const kb_catalog *catalog, const kb_request *request, kb_arena *arena,
                    kb_choice *out_choice);
/* The same from the catalog's own members. */
kb_choice kb_choice_of(const kb_catalog *catalog, const kb_mode *mode, const kb_bounds_set *set,
                       const kb_profile *profile);

typedef enum { KB_FORM_IMAGE, KB_FORM_LTO, KB_FORM_PTX, KB_FORMS } kb_form;

extern const char *const kb_form_names[KB_FORMS];

typedef struct {
    kb_bound bound;
    const char *parameter;
    const kb_constant *constant;
    bool assumed;   /* a thread count that no row gives */
    bool in_memory; /* a constant that the loader writes to the device */
} kb_value;

/* A bounds row that holds for a target. */
typedef struct {
    const char *name;
    kb_bound bound;
    unsigned layer; /* of the choice's bounds */
} kb_rule;

typedef struct {
    const kb_unit *unit;
    kb_form form;
    kb_target target;
    const kb_mode *mode;
    kb_value *values; /* one for each of the unit's uses */
    KB_LIST(kb_rule)
    rules;           /* for a unit that lists no kernel: every row, by name, as any may be for one of them */
    kb_indexes when; /* those of the unit's rules that hold */
    const kb_header_text *header; /* NULL for the unit's own copy, and if it has none */
    bool generic;
} kb_variant;

/* Whether the pattern takes in the choice's names with this mode, its targets aside. */
bool kb_pattern_takes(const kb_pattern *pattern, const kb_choice *choice, const kb_mode *mode);

/* The variant compiled for `target` with the values that the choice has for `device`. Where it has none for
 * the device, it gives the target's. */
kb_status kb_variant_make(const kb_unit *unit, const kb_choice *choice, const kb_target *target,
                          const kb_target *device, kb_form form, kb_arena *arena, kb_variant *out_variant);

/* The unit's own, then those of the rules that hold. */
kb_strings kb_variant_options(const kb_variant *variant, kb_arena *arena);

/* IR is not: what becomes of it on another GPU cannot be checked. */
static inline bool kb_is_specialised(const kb_variant *variant) {
    return variant->unit->bodies.size && variant->form == KB_FORM_IMAGE;
}

kb_key kb_variant_key(const kb_variant *variant);
/* The key of a unit's stored sources, or of its findings. */
kb_key kb_tree_key(const kb_digest *tree);

/* The bounds and parameters in force, as a bounds file. */
const char *kb_variant_bounds(const kb_variant *variant, kb_arena *arena);
/* The constant's name in an image. */
#define KB_CONSTANT_PREFIX "kbake_constant_"

#endif
