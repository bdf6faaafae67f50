/* An ELF file's tables hold offsets that grow from row to row, and all differ between two targets. Their
 * differences, byte column by byte column, compress to a fraction. */
#include "archive/format.h"

#include <elf.h>

enum { CODE_AT = 16 /* in an image's record */, NARROWEST = 8 };

static void fold(const uint8_t *from, uint8_t *to, size_t rows, size_t width, bool back) {
    for (size_t column = 0, folded = 0; column < width; column++) {
        uint8_t above = 0;
        for (size_t plain = column; plain < rows * width; plain += width, folded++)
            if (back)
                above = to[plain] = (uint8_t)(from[folded] + above);
            else
                to[folded] = (uint8_t)(from[plain] - above), above = from[plain];
    }
}

void kb_fold_tables(kb_bytes content, uint8_t *out, bool back) {
    Elf64_Ehdr file;
    if (content.size < CODE_AT + sizeof file)
        return;
    const uint8_t *from = content.data + CODE_AT;
    uint8_t *to = out + CODE_AT;
    size_t size = content.size - CODE_AT, done = sizeof file;
    memcpy(&file, from, sizeof file);
    if (memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 || file.e_shoff < done || file.e_shoff > size ||
        file.e_shnum > (size - file.e_shoff) / sizeof(Elf64_Shdr))
        return;
    fold(from + file.e_shoff, to + file.e_shoff, file.e_shnum, sizeof(Elf64_Shdr), back);
    for (size_t i = 0; i < file.e_shnum; i++) {
        Elf64_Shdr table;
        memcpy(&table, (back ? to : from) + file.e_shoff + i * sizeof table, sizeof table);
        if (table.sh_entsize < NARROWEST || table.sh_offset < done || table.sh_offset > file.e_shoff ||
            table.sh_size > file.e_shoff - table.sh_offset || table.sh_entsize > table.sh_size)
            continue;
        fold(from + table.sh_offset, to + table.sh_offset, table.sh_size / table.sh_entsize, table.sh_entsize,
             back);
        done = table.sh_offset + table.sh_size;
    }
}
