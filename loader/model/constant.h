/* Constants, held as bits so that a value is the same in the key, in the source and in device memory. */
#ifndef KB_CONSTANT_H
#define KB_CONSTANT_H

#include "base/codec.h"
#include "base/map.h"

typedef enum { KB_BOOL, KB_INT, KB_UNSIGNED, KB_INT64, KB_UINT64, KB_FLOAT, KB_DOUBLE, KB_TYPES } kb_type;

typedef struct {
    const char *name;   /* in a manifest */
    const char *c_name; /* in a kernel */
    const char *suffix; /* of a literal */
    unsigned size;
} kb_type_info;

extern const kb_type_info kb_types[KB_TYPES];

typedef struct {
    const char *name;
    kb_type type;
    bool array;
    KB_LIST(uint64_t) bits; /* one for a scalar */
} kb_constant;

typedef struct {
    const char *name;
    KB_LIST(kb_constant) constants;
    kb_map by_name;
} kb_profile;

void kb_profile_add(kb_arena *arena, kb_profile *profile, kb_constant constant);
void kb_codec_constant(kb_codec *codec, kb_constant *constant);
void kb_codec_profile(kb_codec *codec, kb_profile *profile);
/* NULL if there is none. `profile` may be NULL. */
const kb_constant *kb_profile_find(const kb_profile *profile, const char *name);
void kb_set_unknown_constant_error(const kb_profile *declared, const char *name);

kb_status kb_scalar_parse(const char *text, kb_type type, uint64_t *out_bits);
/* Reads "a=1; b=[2, 3]", with the names and types of `declared`. A comma may stand for the semicolon. */
kb_status kb_constants_parse(const char *text, const kb_profile *declared, kb_arena *arena,
                             kb_profile *out_values);

/* A literal, or a list of them in braces. */
void kb_constant_print(kb_buf *buf, const kb_constant *constant);
/* The value as it lies in device memory. */
kb_bytes kb_constant_bytes(kb_arena *arena, const kb_constant *constant);

#endif
