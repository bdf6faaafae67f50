/* What a file includes, defines and takes from the matrix. Every branch of every conditional counts, so the
 * result holds for variants that no compiler has yet seen. */
#ifndef KB_DIRECTIVES_H
#define KB_DIRECTIVES_H

#include "base/map.h"
#include "model/catalog.h"
#include "source/lexer.h"

typedef struct {
    const char *name; /* NULL when a macro gives it */
    bool angled;
    bool next;  /* #include_next */
    bool probe; /* __has_include */
} kb_include;

typedef struct {
    kb_token name;
    kb_lexer body;
} kb_macro;

/* KBAKE_BOUNDS(name), KBAKE_CONST(name) and their like. */
typedef struct {
    kb_use use; /* no name: it is an argument of an enclosing macro, and so may be any */
    size_t at;
    bool in_directive;
} kb_mention;

typedef struct {
    KB_LIST(kb_include) includes;
    KB_LIST(kb_macro) macros;
    KB_LIST(kb_mention) mentions;
    kb_multimap
        by_kernel; /* once they are placed: by the kernel whose definition seems to hold them, or "" */
    bool has_o2_words;
    kb_strings tested; /* the words of its conditions */
} kb_directives;

kb_directives kb_read_directives(kb_bytes text, kb_arena *arena);

/* Reads "name" or <name>. */
kb_include kb_read_header_name(kb_lexer *lexer, kb_arena *arena);

#endif
