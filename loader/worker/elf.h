/* Reads the kernels and variables out of a code object. What lies outside the bytes reads as empty. */
#ifndef KB_ELF_H
#define KB_ELF_H

#include "base/map.h"
#include "model/task.h"

#include <elf.h>

typedef struct kb_elf kb_elf;

/* How one back end's compilers write ELF. */
typedef struct {
    unsigned machine;
    const char *symbols;     /* the section */
    unsigned variable_type;  /* besides STT_OBJECT */
    const char *internal;    /* a list of the starts of symbols that are the compiler's own */
    const char *libraries;   /* a list of namespaces whose constants would crowd out the project's */
    const char *twin_suffix; /* marks a symbol that only holds the first value of a variable; may be NULL */
    bool relative_addresses; /* each section starts at 0 */
    bool (*is_data)(const char *section, const char *symbol);
    /* The symbol without what separate compilation adds to make it unique. */
    const char *(*plain_symbol)(const char *symbol, kb_arena *arena);
    /* Without their readable names. */
    kb_status (*read_kernels)(const kb_elf *e, kb_image *image);
} kb_elf_dialect;

struct kb_elf {
    const kb_elf_dialect *dialect;
    kb_bytes code;
    Elf64_Ehdr header;
    Elf64_Shdr symbols;
    kb_arena *arena;
    size_t section_count;
    kb_map sections; /* by name */
};

/* Gives the reply its kernels, variables and essence. */
kb_status kb_elf_inspect(const kb_elf_dialect *dialect, kb_bytes code, kb_arena *arena, kb_reply *reply);

kb_bytes kb_slice(kb_bytes whole, uint64_t offset, uint64_t size);
/* The index-th record of a table; zeros where there is none. */
bool kb_read_record(kb_bytes table, size_t index, void *record, size_t size);
Elf64_Shdr kb_elf_section(const kb_elf *e, const char *prefix, const char *rest);
kb_bytes kb_elf_content(const kb_elf *e, Elf64_Shdr header);
bool kb_elf_symbol(const kb_elf *e, Elf64_Shdr table, size_t index, Elf64_Sym *symbol, const char **name);

/* demangle.c: a symbol as the source spells it, without return type or unnamed namespaces. */
const char *kb_signature(kb_arena *arena, const char *symbol);
const char *kb_without_parameters(kb_arena *arena, const char *signature);

#endif
