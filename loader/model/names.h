/* Readable C++ names, as manifests and demanglers spell them, and an index that finds a kernel by any. */
#ifndef KB_NAMES_H
#define KB_NAMES_H

#include "base/map.h"

/* One spelling for all that differ in spaces, literals' suffixes, the place of `const`, unnamed namespaces or
 * the way that a function is passed. It is still C++, and may be `text` itself. */
const char *kb_name_plain(kb_arena *arena, const char *text);

/* "void ns::scan<float, 4u>(int *)" and "(void (*)(int *))&ns::scan<float, 4>" are both scope "ns", base
 * "scan", arguments "<float,4>" and parameters "(int*)". */
typedef struct {
    const char *scope, *base, *arguments, *parameters;
} kb_name;

kb_name kb_name_parse(kb_arena *arena, const char *expression);
/* "ns::scan<float,4>" */
const char *kb_name_qualified(kb_arena *arena, const kb_name *name);

/* How well a name that was found answers to the one asked for: 0 if not at all, and more the less the one
 * asked for leaves out of namespaces and template arguments. */
unsigned kb_name_fit(const kb_name *asked, const kb_name *found);

/* The base names that an expression may have: its own, or for a mangled name each that it holds. */
kb_strings kb_name_bases(kb_arena *arena, const char *expression);

/* Zero-filled to start. Entries are numbered in the order in which they are added. */
typedef struct {
    KB_LIST(kb_name) names;
    kb_multimap entries;
} kb_name_index;

void kb_index_add(kb_name_index *index, kb_arena *arena, const char *signature, const char *symbol);
/* The entries with this symbol, or else those that the name fits best. */
kb_indexes kb_index_find(const kb_name_index *index, const char *text, kb_arena *arena);

#endif
