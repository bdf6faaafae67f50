/* Jansson's values with their places in the text, so that an error can give the line. */
#ifndef KB_JSON_H
#define KB_JSON_H

#include "base/memory.h"

#include <jansson.h>

typedef struct {
    size_t line, column; /* from 0 */
} kb_json_position;

typedef KB_LIST(kb_json_position) kb_json_positions;

typedef struct {
    const char *file, *text;
    kb_arena *arena;
    json_t *root;
    kb_json_positions *milestones; /* at even steps, so that many warnings do not each count from the top */
} kb_json_document;

typedef struct {
    const kb_json_document *document;
    json_t *value;    /* NULL for a field that is absent */
    const char *at;   /* where its text starts */
    const char *key;  /* in an object */
    const char *path; /* "modules[0].sources" */
} kb_json;

typedef KB_LIST(kb_json) kb_json_list;

/* Free the document whether or not this fails. Strings that are taken from it are copies in the arena. */
kb_status kb_json_parse(const char *text, const char *file, kb_arena *arena, kb_json_document *document,
                        kb_json *out_root);
void kb_json_free(kb_json_document *document);

/* "tracker.json:12:5: modules[0].sources" */
const char *kb_json_place(kb_json node);
#define kb_json_fail(node, ...) (kb_set_error(__VA_ARGS__), kb_json_blame(node, KBAKE_ERROR_FORMAT))
/* Puts the node's place before the message of a failure, and returns the status. */
void kb_json_add_place(kb_json node);
static inline kb_status kb_json_blame(kb_json node, kb_status status) {
    if (status)
        kb_json_add_place(node);
    return status;
}

/* An array's elements or an object's members. */
kb_json_list kb_json_children(kb_json node);
kb_json kb_json_get(kb_json object, const char *key);
/* A value's own text: a number before any rounding. */
const char *kb_json_source(kb_json node);

/* These check the type, and leave the output alone for an absent field. */
kb_status kb_json_object(kb_json node, kb_json_list *out_members);
kb_status kb_json_array(kb_json node, kb_json_list *out_elements);
kb_status kb_json_bool(kb_json node, bool *out_value);
/* Not empty, and on one line. */
kb_status kb_json_string(kb_json node, const char **out_text);
kb_status kb_json_choice(kb_json node, const char *const *names, unsigned count, unsigned *out_index);
/* The elements of an array, or a lone value as the only one. */
kb_json_list kb_json_one_or_many(kb_json node);
/* An object with none but these fields, of which the first `required` must be there. */
kb_status kb_json_fields(kb_json node, const char *fields, size_t required);

/* Puts a lack of memory down to the file that was being read, and passes any other status on. */
kb_status kb_blame_size(const char *file, kb_status status);

#endif
