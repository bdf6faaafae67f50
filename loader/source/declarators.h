/* Lists of C++ parameters and arguments, taken apart by their brackets and commas. */
#ifndef KB_DECLARATORS_H
#define KB_DECLARATORS_H

#include "source/outline.h"

#define KB_TYPE_WORDS "void bool char short int long signed unsigned float double size_t"
#define KB_QUALIFIER_WORDS                                                                                   \
    "const volatile __restrict__ __restrict __grid_constant__ register mutable __extension__"
#define KB_ATTRIBUTE_WORDS "__attribute__ __attribute alignas __align__"

kb_lexer kb_lexer_in(kb_bytes text, kb_span span);
/* These two pass over preprocessor lines. */
kb_token kb_lex_code(kb_lexer *lexer);
kb_token kb_peek_code(kb_lexer lexer);
/* From just after an opening bracket or angle to just after its closing one. */
void kb_skip_brackets(kb_lexer *lexer, kb_token opening);

typedef struct {
    kb_span span;
    const char *name;      /* that it declares, or empty */
    bool is_pack, is_type; /* `class T`, in a template's head */
    bool is_read_only;     /* __grid_constant__ */
} kb_declarator;

typedef KB_LIST(kb_declarator) kb_declarators;

/* The lexer stands just inside the list, and is left just after it. `(void)` has none. */
kb_declarators kb_read_declarators(kb_lexer *lexer, kb_arena *arena);

#endif
