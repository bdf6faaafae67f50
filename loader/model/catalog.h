/* The catalog: a manifest as the archive keeps it, with all that is needed to key and compile any variant. */
#ifndef KB_CATALOG_H
#define KB_CATALOG_H

#include "base/hash.h"
#include "model/bounds.h"
#include "model/constant.h"
#include "model/dump.h"
#include "model/mode.h"

typedef enum { KB_AUTO, KB_RTC, KB_TOOLCHAIN, KB_COMPILER_KINDS } kb_compiler_kind;
typedef enum { KB_WHOLE, KB_RDC, KB_LTO, KB_LINK_KINDS } kb_link_kind;
typedef enum { KB_STEP_LTO, KB_STEP_SOURCE, KB_STEP_PTX, KB_STEPS } kb_step;

extern const char *const kb_compiler_names[KB_COMPILER_KINDS];
extern const char *const kb_link_names[KB_LINK_KINDS];
extern const char *const kb_step_names[KB_STEPS];

typedef enum {
    KB_DEFINE_TEXT,
    KB_DEFINE_THREADS,
    KB_DEFINE_BLOCKS,
    KB_DEFINE_CONSTANT,
    KB_DEFINE_PARAMETER,
    KB_DEFINE_KINDS
} kb_define_kind;

extern const char *const kb_define_names[KB_DEFINE_KINDS];

typedef struct {
    const char *name;
    kb_define_kind kind;
    const char *value; /* the macro's text, or the name of what drives it */
} kb_define;

typedef KB_LIST(kb_define) kb_defines;

/* Takes in the cells for which each list is empty or has their value. */
typedef struct {
    kb_strings archs; /* from kb_column_name() */
    kb_strings modes, sets, profiles;
} kb_pattern;

/* What some of a unit's cells get besides. */
typedef struct {
    kb_pattern cells;
    kb_strings undefined, options;
    kb_defines defines;
} kb_when;

typedef struct {
    const char *name, *expression;
} kb_kernel_spec;

typedef enum { KB_USE_BOUND, KB_USE_CONSTANT, KB_USE_PARAMETER, KB_USE_KINDS } kb_use_kind;

/* Whether the sources may read a value through O2's macro for it, and whether they have no other way. */
typedef enum { KB_NO_MACRO, KB_ALSO_MACRO, KB_ONLY_MACRO, KB_MACRO_USES } kb_macro_use;

/* A value of the matrix that a unit's code depends on. */
typedef struct {
    kb_use_kind kind;
    const char *name;
    bool sized;         /* a bound whose thread count the source reads, so that it cannot be left out */
    kb_strings aliases; /* other rows that bound the kernel: its C++ names, then its template's */
    kb_macro_use macro;
} kb_use;

typedef KB_LIST(kb_use) kb_uses;

/* What is found by reading a unit's sources. */
typedef struct {
    kb_digest tree;           /* of the files */
    kb_digest digest;         /* of the files and the unit's recipe */
    kb_uses uses;             /* in the order in which the key has their values */
    kb_strings kernel_bounds; /* for each listed kernel, the name that its bound goes by */
    kb_digest findings;       /* of what the compiler was seen to read besides; zeros for nothing */
    kb_digest header;         /* of its copy of the run-time header; zeros if it has none */
    bool format_1;            /* the compiler was not watched, and rows go by their exact names */
} kb_scan;

/* A source that `kbake wrap` compiled for the host. It has flags of its own only where those of the sources
 * in one link differ. Its folders are among the unit's too, and the others' are not searched for it. */
typedef struct {
    const char *name; /* that its internal symbols are named after */
    kb_strings options, macros, include_dirs, system_include_dirs, pre_includes;
} kb_translation;

/* The name of the file that a compiler starts from, and of the function that comes first in it. */
#define KB_MAIN_NAME "kbake-main-%s.cu"
#define KB_ANCHOR_NAME "kbake_anchor_%s"

/* What is compiled into one image: a module, or one part of a module, for one vendor. */
typedef struct {
    const char *module;
    bool lazy; /* loaded when one of its kernels is first asked for */
    KB_LIST(kb_step) fallback;
    kb_targets ir_targets; /* those that its PTX and LTO-IR are kept for */
    bool generic;
    kb_compiler_kind built_by; /* the kind that made its images, if that was one kind */

    /* The recipe: these decide the code. */
    kb_backend_id backend;
    kb_compiler_kind compiler;
    kb_link_kind link;
    bool force_inline;
    bool deterministic; /* in every mode */
    bool partial;       /* the sources' other kernels are left out */
    const char *std;    /* empty for the compiler's default */
    kb_strings sources, include_dirs, system_include_dirs, files, options, libraries;
    kb_strings generic_names; /* what the generic variant reads from memory; empty for all constants */
    kb_defines defines;
    KB_LIST(kb_when) when;
    KB_LIST(kb_kernel_spec) kernels; /* none: all that the compiler emits */
    kb_strings pre_includes;
    bool discovered; /* a part whose kernel the compiler named, perhaps in a way that C++ cannot repeat */
    /* These three are set if the unit is a wrapped program's. */
    KB_LIST(kb_translation) translations; /* one for each source */
    const char *identity;                 /* by which the program asks for it */
    kb_targets host_targets;              /* that its host code knows of; none if that cannot tell */

    kb_scan scan;
    kb_bytes bodies; /* the values to be baked in, as an encoded kb_recording; or empty */
} kb_unit;

typedef struct {
    kb_targets targets;
    KB_LIST(kb_mode) modes;
    KB_LIST(kb_bounds_set) sets; /* these three lists are never empty */
    KB_LIST(kb_profile) profiles;
    KB_LIST(kb_unit) units;
    const char *header; /* the file whose text an application may give, as a path in the trees; or empty */
    kb_dump_names dump;
} kb_catalog;

/* Only format 2 is written. */
void kb_codec_catalog(kb_codec *codec, kb_catalog *catalog, unsigned format);
/* Of the recipe and of the files with this digest. */
kb_digest kb_unit_digest(const kb_unit *unit, const kb_digest *files);
/* What a unit of a split module is known by in labels and logs; empty for a unit that lists no kernel. */
const char *kb_unit_kernel(const kb_unit *unit);

/* The one of the unit's host targets whose program its host code expects on the target; NULL if none. */
const kb_target *kb_host_target(const kb_unit *unit, const kb_target *target);

/* The digest that `kbake header` writes: of every unit's files and recipe. Its first bytes are of the recipes
 * alone, which tells edited files, that a source folder can make up for, from an edited manifest, that it
 * cannot. */
enum { KB_RECIPES_DIGEST_SIZE = 8 };
kb_digest kb_catalog_source_digest(const kb_catalog *catalog);

/* A NULL name finds the first. The built-in modes are found whether or not the matrix has them. */
kb_status kb_find_mode(const kb_catalog *catalog, const char *name, const kb_mode **out_mode);
kb_status kb_find_set(const kb_catalog *catalog, const char *name, const kb_bounds_set **out_set);
kb_status kb_find_profile(const kb_catalog *catalog, const char *name, const kb_profile **out_profile);

/* These have what any of its rules adds too. */
kb_defines kb_all_defines(const kb_unit *unit, kb_arena *arena);
kb_strings kb_all_options(const kb_unit *unit, kb_arena *arena);

/* What drives a define that is not plain text. */
kb_use kb_define_use(const kb_define *define);
/* KB_ABSENT if the list lacks it. */
size_t kb_find_use(const kb_uses *uses, kb_use_kind kind, const char *name);
/* Whether a row of this name may matter to some unit. */
bool kb_catalog_uses(const kb_catalog *catalog, kb_use_kind kind, const char *name);
bool kb_unit_falls_back(const kb_unit *unit, kb_step step);

#endif
