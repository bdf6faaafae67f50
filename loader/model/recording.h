/* What a kernel was launched with, and for how long: as a run counts it, as a recording file has it, and as a
 * unit keeps the values that are baked into it. docs/specialising.md describes the file. */
#ifndef KB_RECORDING_H
#define KB_RECORDING_H

#include "model/catalog.h"
#include "model/image.h"

#define KB_RECORDING_HEAD "{\"kbake_recording\": 1, \"kernels\": ["
#define KB_RECORDING_TAIL "\n]}\n"

enum { KB_SHAPE_FIELDS = 6, KB_MOST_FIELDS = 256, KB_MOST_CASES = 64, KB_MOST_BODIES = 5, KB_ALIGNED = 16 };

/* In the order in which they make a body fit fewer launches. */
typedef enum { KB_VALUE_FIELD, KB_BLOCK_FIELD, KB_ALIGNMENT_FIELD, KB_GRID_FIELD } kb_field_kind;

/* Something about a launch: "n", "mesh.step", "blockDim.x", or "alignof(p)", which is KB_ALIGNED, 0 for a
 * null pointer, and otherwise unknown. */
typedef struct {
    const char *name;
    kb_type type;
    unsigned parameter, offset; /* in that parameter */
    bool varies;                /* too much to be counted */
} kb_field;

typedef KB_LIST(kb_field) kb_fields;

kb_field_kind kb_field_kind_of(const kb_field *field);
/* The bytes of its parameter that it stands for. */
unsigned kb_field_size(const kb_field *field);
/* KB_ABSENT if there is none of that name and type. */
size_t kb_find_field(const kb_fields *fields, const kb_field *like);

/* A kernel's entry in its image's `layouts`. */
const char *kb_layout_text(const kb_fields *arguments, kb_arena *arena);
/* The block's axes, the grid's, and then those of the layout. */
kb_fields kb_fields_of(const kb_image *image, size_t kernel, kb_arena *arena);

/* With no padding, and zeros if it is unknown. */
typedef struct {
    uint64_t bits, is_known;
} kb_held;

typedef struct {
    double launches, nanoseconds;
    kb_held *values; /* one for each field */
} kb_case;

typedef struct {
    const char *module, *kernel, *signature;
    const char *sources;          /* the digest of the unit's files, in hex */
    kb_strings specialised;       /* the bodies of the code that ran */
    const char *left_alone;       /* or why it had none; may be NULL */
    bool exact;                   /* each case is a body */
    double launches, nanoseconds; /* also of the cases that were too rare to keep */
    kb_fields fields;
    KB_LIST(kb_case) cases;
} kb_recorded;

typedef KB_LIST(kb_recorded) kb_recording;

/* Keeps to KB_MOST_CASES, by giving up rare cases or the fields that vary most. The totals are the caller's.
 */
void kb_add_case(kb_recorded *recorded, const kb_case *launched, kb_arena *arena);
void kb_give_up_field(kb_recorded *recorded, size_t field);
/* An exact copy with the cases that deserve a body, and no field past that kind. */
kb_recorded kb_choose_bodies(const kb_recorded *recorded, kb_field_kind last, kb_arena *arena);

/* An element of a recording file's list. */
void kb_print_recorded(kb_buf *buf, const kb_recorded *recorded);
/* "n=64 step=0.5 blockDim.x=128" */
const char *kb_case_text(const kb_fields *fields, const kb_case *each, kb_arena *arena);

/* Of exact entries, with no times. */
void kb_codec_recording(kb_codec *codec, kb_recording *recording);
bool kb_is_recorded_in(const kb_recorded *recorded, const kb_unit *unit);
/* Sets the unit's `bodies` to those of the entries that are its own. */
void kb_give_bodies(kb_unit *unit, const kb_recording *recording, kb_arena *arena);

#endif
