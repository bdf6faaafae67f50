/* Where a preprocessed text defines its types and named numbers. */
#ifndef KB_DEFINITIONS_H
#define KB_DEFINITIONS_H

#include "source/declarators.h"

typedef enum {
    KB_CLASS_NAME,   /* `at` is just before its keyword; also a union or an enumeration */
    KB_TYPEDEF_NAME, /* just after `typedef` */
    KB_ALIAS_NAME,   /* just after the `=`, as is the next */
    KB_NUMBER_NAME,
    KB_SPECIAL_NAME /* a specialisation */
} kb_definition_kind;

typedef struct {
    kb_definition_kind kind;
    const char *scope; /* "ns::Outer::" */
    size_t at;
    size_t head; /* just inside its template's head, or 0 */
} kb_definition;

typedef struct {
    KB_LIST(kb_definition) list;
    kb_multimap by_name;
} kb_definitions;

kb_definitions kb_read_definitions(kb_bytes text, kb_arena *arena);
/* What the name most likely means in `scope`, after `qualifier`, which is "a::b::" or empty. NULL if nothing,
 * or if it is a template with specialisations. */
const kb_definition *kb_find_definition(const kb_definitions *all, const char *scope, const char *qualifier,
                                        const char *name);

#endif
