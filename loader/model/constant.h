/* Constants, held as bits so that a value is the same in the key, in the source and in device memory. */
#ifndef KB_CONSTANT_H
#define KB_CONSTANT_H

#include "base/codec.h"
#include "base/map.h"

typedef enum {
    KB_BOOL,
    KB_INT,
    KB_UNSIGNED,
    KB_INT64,
    KB_UINT64,
    KB_FLOAT,
    KB_DOUBLE,
    KB_INT8, /* from here on, C++ has no literal */
    KB_UINT8,
    KB_INT16,
    KB_UINT16,
    KB_TYPES
} kb_type;

typedef struct {
    char name[9]; /* in a manifest */
    uint8_t size;
    bool is_signed, is_real;
} kb_type_info;

extern const kb_type_info kb_types[KB_TYPES];
extern const char *const kb_c_types[KB_TYPES]; /* in a kernel */

enum { KB_LONGEST_NESTED_NAME = 255 };

typedef struct {
    const char *name; /* "tpc.minHits" if it is nested */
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

/* The name as one word: "tpc_minHits". */
const char *kb_flat_name(kb_arena *arena, const char *name);

kb_status kb_scalar_parse(const char *text, kb_type type, uint64_t *out_bits);
/* Reads "a=1; b=[2, 3]", with the names and types of `declared`. A comma may stand for the semicolon. */
kb_status kb_constants_parse(const char *text, const kb_profile *declared, kb_arena *arena,
                             kb_profile *out_values);

/* A literal, or a list of them in braces. */
/* With `as_c`, C and OpenCL C take it too. */
void kb_constant_print(kb_buf *buf, const kb_constant *constant, bool as_c);
/* The value as it lies in device memory. */
kb_bytes kb_constant_bytes(kb_arena *arena, const kb_constant *constant);

#endif
