/* The kernels, device functions and static device variables of a file, found without preprocessing it.
 * This is a best effort. What rests on it is checked against the compiler's output. */
#ifndef KB_OUTLINE_H
#define KB_OUTLINE_H

#include "base/map.h"
#include "source/directives.h"

typedef struct {
    size_t start, end; /* empty when they are equal */
} kb_span;

typedef struct {
    const char *name, *scope; /* "fit", "tracker::detail" */
    size_t insert_at;         /* where launch bounds can go */
    KB_LIST(kb_span) bounds;  /* those that it declares, one for each branch of a conditional */
    bool kbake_bounds;        /* they come from KBAKE_BOUNDS */
    const char *bounds_name;  /* its argument, when that is plain to see */
    bool defined;
    kb_span body; /* with its braces; empty unless it can be cut out safely */
    bool is_template;
    bool is_explicit; /* an instantiation or a specialisation */
    bool is_internal;
    kb_span instantiation; /* the whole declaration, if it is an explicit instantiation */
    const char *arguments; /* of a specialisation: "<float>" */
    kb_lexer parameters;   /* from its opening parenthesis to its closing one */
} kb_kernel_decl;

typedef struct {
    const char *name;
    size_t end;       /* of its declaration */
    size_t static_at; /* where `static` can go, if only its namespace makes it internal; else 0 */
} kb_static_variable;

typedef struct {
    size_t at; /* just after its __device__ */
    bool is_inline;
} kb_device_function;

typedef struct {
    KB_LIST(kb_kernel_decl) kernels;
    KB_LIST(kb_static_variable) variables; /* writable, at namespace scope, with internal linkage */
    KB_LIST(kb_device_function) functions; /* definitions that may be inlined */
} kb_outline;

/* The words that mark kernels, device code and bounds: the language's own, and macros that stand for them. */
typedef struct {
    kb_map kinds;
} kb_markers;

/* Returns whether anything was learnt. Macros build on one another, so repeat until nothing is. */
bool kb_markers_learn(kb_markers *markers, const kb_directives *directives, kb_arena *arena);

kb_outline kb_read_outline(kb_bytes text, const kb_markers *markers, kb_arena *arena);

#endif
