/* Where the kernels, functions and device variables stand in a compiler's preprocessed text. Which kernel of
 * an image a declaration makes is not decided here, and what rests on an outline is checked against the code.
 */
#ifndef KB_OUTLINE_H
#define KB_OUTLINE_H

#include "base/map.h"
#include "model/backend.h"
#include "source/lexer.h"

/* KBAKE_BOUNDS(name) leaves this and the name as one word. */
#define KB_ROW_MARK "KBAKE_ROW_"

typedef struct {
    size_t start, end; /* empty when they are equal */
} kb_span;

typedef KB_LIST(kb_span) kb_spans;

typedef enum { KB_DEFINITION, KB_PROTOTYPE, KB_INSTANTIATION, KB_SITE_KINDS } kb_site_kind;

enum { KB_NOT_LITERAL = 1 << 20 };

/* One declaration of a kernel. */
typedef struct {
    const char *name;  /* with no namespace and no template arguments */
    const char *scope; /* opens its namespaces: "namespace a { namespace {" */
    kb_site_kind kind;
    bool is_template, is_specialisation, is_internal;
    bool has_directive; /* in it, other than a pragma or a line marker */
    kb_span whole, parameters, body, file;
    size_t insert_at;         /* where an attribute can go, and outweigh those that it has */
    kb_spans bounds;          /* its own, each an item of an attribute list */
    unsigned threads, second; /* theirs, and their blocks or waves: 0 if they name none, or KB_NOT_LITERAL */
    const char *row;          /* the argument of its KBAKE_BOUNDS, or empty */
} kb_site;

typedef struct {
    const char *name;
    size_t end;       /* of its declaration */
    size_t static_at; /* where `static` can go, if only its namespace makes it internal; else 0 */
    bool is_internal, is_constant; /* in constant memory */
} kb_variable;

typedef struct {
    size_t at; /* just after its __device__ */
    bool is_inline, noinline;
    kb_span body;
} kb_device_function;

typedef struct {
    KB_LIST(kb_site) sites;
    kb_spans marks; /* the words that start with KBAKE_: macros that were not defined */

    /* These are of the project's own files. */
    KB_LIST(kb_variable) variables; /* writable, at namespace scope */
    KB_LIST(kb_device_function) functions;
    kb_spans host_bodies; /* of functions that no device code can depend on */
    kb_indexes
        stops; /* the line markers between declarations where the text comes to them from other files */
} kb_outline;

kb_outline kb_read_outline(kb_bytes text, const kb_compile_ops *language, kb_arena *arena);

#endif
