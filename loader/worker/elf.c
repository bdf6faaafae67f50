#include "worker/elf.h"

#include "base/text.h"

kb_bytes kb_slice(kb_bytes whole, uint64_t offset, uint64_t size) {
    return offset <= whole.size && size <= whole.size - offset ? (kb_bytes){whole.data + offset, size}
                                                               : kb_bytes_of("");
}

bool kb_read_record(kb_bytes table, size_t index, void *record, size_t size) {
    bool present = index < table.size / size;
    if (present)
        memcpy(record, table.data + index * size, size);
    else
        memset(record, 0, size);
    return present;
}

static Elf64_Shdr section(const kb_elf *e, size_t index) {
    Elf64_Shdr header;
    kb_read_record(kb_slice(e->code, e->header.e_shoff, e->section_count * sizeof header), index, &header,
                   sizeof header);
    return header;
}

kb_bytes kb_elf_content(const kb_elf *e, Elf64_Shdr header) {
    return kb_slice(e->code, header.sh_offset, header.sh_type == SHT_NOBITS ? 0 : header.sh_size);
}

static const char *string(const kb_elf *e, size_t table, size_t offset) {
    kb_bytes strings = kb_elf_content(e, section(e, table));
    return offset < strings.size && memchr(strings.data + offset, 0, strings.size - offset)
               ? (const char *)strings.data + offset
               : "";
}

static const char *section_name(const kb_elf *e, size_t index) {
    return string(e, e->header.e_shstrndx, section(e, index).sh_name);
}

Elf64_Shdr kb_elf_section(const kb_elf *e, const char *prefix, const char *rest) {
    return section(e, kb_map_get(&e->sections, kb_bytes_of(kb_format(e->arena, "%s%s", prefix, rest))));
}

bool kb_elf_symbol(const kb_elf *e, Elf64_Shdr table, size_t index, Elf64_Sym *symbol, const char **name) {
    bool present = kb_read_record(kb_elf_content(e, table), index, symbol, sizeof *symbol);
    *name = string(e, table.sh_link, symbol->st_name);
    return present;
}

static const char *function_at(const kb_elf *e, uint64_t address) {
    Elf64_Sym symbol;
    const char *name;
    for (size_t i = 0; kb_elf_symbol(e, e->symbols, i, &symbol, &name); i++)
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_value == address)
            return name;
    return "";
}

/* The symbol whose address a pointer variable starts with. */
static const char *pointee(const kb_elf *e, const Elf64_Sym *pointer) {
    for (size_t i = 1; i < e->section_count; i++) {
        Elf64_Shdr table = section(e, i);
        if ((table.sh_type != SHT_REL && table.sh_type != SHT_RELA) ||
            (e->dialect->relative_addresses && table.sh_info != pointer->st_shndx))
            continue;
        /* Some compilers link such a table to the wrong section. */
        Elf64_Shdr symbols = e->dialect->relative_addresses ? e->symbols : section(e, table.sh_link);
        Elf64_Rela relocation = {0};
        for (size_t j = 0; kb_read_record(kb_elf_content(e, table), j, &relocation,
                                          table.sh_type == SHT_REL ? sizeof(Elf64_Rel) : sizeof relocation);
             j++) {
            Elf64_Sym target;
            const char *name;
            if (relocation.r_offset == pointer->st_value &&
                kb_elf_symbol(e, symbols, ELF64_R_SYM(relocation.r_info), &target, &name))
                return *name ? name : function_at(e, (uint64_t)relocation.r_addend);
        }
    }
    return "";
}

static bool is_variable(const kb_elf *e, const Elf64_Sym *symbol, const char *name) {
    unsigned type = ELF64_ST_TYPE(symbol->st_info);
    const char *home = section_name(e, symbol->st_shndx);
    return (type == STT_OBJECT || type == e->dialect->variable_type) && *name && *home &&
           !kb_starts_with_any(name, "$ . __unnamed_ __const kbake_array_ _param") &&
           !kb_starts_with_any(name, e->dialect->internal) && e->dialect->is_data(home, name);
}

static const char *signature_of(const kb_elf *e, const char *symbol) {
    const char *plain = e->dialect->plain_symbol(symbol, e->arena);
    return kb_signature(e->arena, kb_strndup(e->arena, plain, strcspn(plain, ".")));
}

static uint64_t checksum_of(const kb_elf *e, const Elf64_Sym *symbol) {
    Elf64_Shdr home = section(e, symbol->st_shndx);
    kb_bytes bytes = kb_slice(kb_elf_content(e, home), symbol->st_value - home.sh_addr, symbol->st_size);
    return kb_checksum(symbol->st_size, bytes.data, bytes.size);
}

static void add_symbol(const kb_elf *e, const Elf64_Sym *symbol, const char *name, kb_reply *reply) {
    bool function = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx;
    if (!function && !is_variable(e, symbol, name))
        return;
    const char *readable = signature_of(e, name);
    if (kb_starts_with_any(readable, e->dialect->libraries))
        return;
    reply->essence += checksum_of(e, symbol);
    if (!function && !(e->dialect->twin_suffix && strstr(name, e->dialect->twin_suffix)))
        KB_ADD(
            e->arena, reply->image.variables,
            (kb_variable_info){readable, kb_starts_with(name, KB_PROBE_PREFIX) ? pointee(e, symbol) : name});
}

kb_status kb_elf_inspect(const kb_elf_dialect *dialect, kb_bytes code, kb_arena *arena, kb_reply *reply) {
    kb_elf e = {.dialect = dialect, .code = code, .arena = arena, .section_count = 1};
    kb_read_record(code, 0, &e.header, sizeof e.header);
    if (memcmp(e.header.e_ident, ELFMAG, SELFMAG) != 0 || e.header.e_ident[EI_CLASS] != ELFCLASS64 ||
        e.header.e_machine != dialect->machine)
        return kb_fail(KBAKE_ERROR_COMPILE, "the compiler's output is not code for the target");
    e.section_count =
        e.header.e_shnum ? e.header.e_shnum : section(&e, 0).sh_size % (code.size / sizeof(Elf64_Shdr) + 1);
    for (size_t i = 1; i < e.section_count; i++)
        kb_map_add(arena, &e.sections, kb_bytes_of(section_name(&e, i)), i);
    e.symbols = kb_elf_section(&e, dialect->symbols, "");
    KB_TRY(dialect->read_kernels(&e, &reply->image));
    Elf64_Sym symbol;
    const char *name;
    for (size_t i = 0; kb_elf_symbol(&e, e.symbols, i, &symbol, &name); i++)
        add_symbol(&e, &symbol, name, reply);
    KB_EACH (kernel, reply->image.kernels) {
        kernel->signature = signature_of(&e, kernel->symbol);
        kernel->name = kb_without_parameters(arena, kernel->signature);
        reply->essence += kb_checksum(kernel->max_threads, kernel->parameters.at,
                                      kernel->parameters.count * sizeof *kernel->parameters.at) +
                          kernel->shared_bytes +
                          kb_checksum(0, kernel->shapes.cluster, sizeof kernel->shapes.cluster);
    }
    return kb_memory_status();
}
