/* From machine code to an instruction, by way of the text that LLVM's disassembler gives. */
#include "wave.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* LLVM's headers come only with its whole development package. */
void LLVMInitializeAMDGPUTargetInfo(void);
void LLVMInitializeAMDGPUTargetMC(void);
void LLVMInitializeAMDGPUDisassembler(void);
void *LLVMCreateDisasmCPU(const char *triple, const char *processor, void *user, int tag, void *, void *);
size_t LLVMDisasmInstruction(void *context, void *code, uint64_t size, uint64_t address, char *text,
                             size_t room);

void stop(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("soft GPU: ", stderr);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputs("\n", stderr);
    abort();
}

bool same(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

const char *after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

action *action_named(const named_action *table, size_t count, const char *stem) {
    for (size_t n = 0; n < count; n++)
        if (same(table[n].stem, stem))
            return table[n].run;
    return NULL;
}

static void read_mnemonic(instruction *i, char *name) {
    for (char *end; (end = strrchr(name, '_')); *end = 0) {
        const char *suffix = end + 1;
        if (strchr("buif", *suffix) && isdigit(suffix[1])) {
            i->result = (type){*suffix, (unsigned)strtoul(suffix + 1, NULL, 10)};
            i->source = i->source.bits ? i->source : i->result;
        } else if (after(suffix, "ubyte") && isdigit(suffix[5])) {
            i->source = (type){'u', 32};
            i->operands[1].part_bits = 8, i->operands[1].part_shift = 8 * (unsigned)(suffix[5] - '0');
        } else if (!same(suffix, "e32") && !same(suffix, "e64") && !same(suffix, "sdwa")) {
            break;
        }
    }
    sscanf(name, "%7[a-z]_%31s", i->unit, i->stem);
}

static bool read_register(operand *o, const char *text) {
    static const struct {
        const char *name;
        unsigned first;
    } special[] = {{"vcc", VCC}, {"exec", EXEC}, {"flat_scratch", FLAT_SCRATCH}, {"m0", M0}};
    for (size_t n = 0; n < COUNT(special); n++) {
        const char *half = after(text, special[n].name);
        if (!half)
            continue;
        o->kind = SCALAR;
        o->first = special[n].first + same(half, "_hi");
        o->count = *half || o->first == M0 ? 1 : 2;
        return true;
    }
    if (!strchr("sva", *text) || !(isdigit(text[1]) || text[1] == '['))
        return false;
    char *end;
    o->kind = *text == 's' ? SCALAR : VECTOR;
    o->first = (unsigned)strtoul(text + 1 + (text[1] == '['), &end, 10);
    o->count = *end == ':' ? (unsigned)strtoul(end + 1, NULL, 10) - o->first + 1 : 1;
    o->first += *text == 'a' ? ACCUMULATORS : 0;
    return true;
}

/* Such as v1, -|s[2:3]|, sext(v4), neg(0.5), 0x3f800000 or off. */
static bool read_operand(operand *o, char *text) {
    o->extends_sign = after(text, "sext(");
    o->negated = after(text, "neg(") || (*text == '-' && !isdigit(text[1]));
    text = strchr(text, '(') ? strchr(text, '(') + 1 : text + o->negated;
    o->absolute = *text == '|';
    text += o->absolute;
    text[strcspn(text, "|),")] = 0;
    if (same(text, "src_shared_base") || same(text, "src_private_base")) {
        o->kind = INTEGER;
        o->integer = (uint64_t)(strstr(text, "shared") ? SHARED_APERTURE : PRIVATE_APERTURE) << 48;
    } else if (isdigit(*text) || *text == '-') {
        o->kind = strchr(text, '.') ? REAL : after(text, "0x") ? LITERAL : INTEGER;
        o->real = strtod(text, NULL);
        o->integer = strtoull(text, NULL, 0);
    }
    return o->kind != ABSENT || same(text, "off") || read_register(o, text);
}

/* BYTE_2, WORD_1 or DWORD. */
static void read_part(operand *o, const char *text) {
    o->part_bits = *text == 'B' ? 8 : *text == 'W' ? 16 : 0;
    o->part_shift = o->part_bits * (unsigned)(text[strlen(text) - 1] - '0');
}

/* A number, or a list of bits such as [0,1,1]. */
static int value_of(const char *text) {
    int bits = 0;
    if (*text != '[')
        return (int)strtol(text, NULL, 0);
    for (int n = 0; *text != ']'; text += 2)
        bits |= (text[1] == '1') << n++;
    return bits;
}

static bool read_modifier(instruction *i, const char *word) {
#define MODIFIER(name)                                                                                       \
    { #name, &i->name }
    const struct {
        const char *name;
        int *field;
    } modifiers[] = {MODIFIER(offset),    MODIFIER(offset0), MODIFIER(offset1), MODIFIER(op_sel),
                     MODIFIER(op_sel_hi), MODIFIER(neg_lo),  MODIFIER(neg_hi),  MODIFIER(mul),
                     MODIFIER(div),       MODIFIER(glc),     MODIFIER(slc),     MODIFIER(offen),
                     MODIFIER(clamp)};
    const char *rest;
    for (size_t n = 0; n < COUNT(modifiers); n++)
        if ((rest = after(word, modifiers[n].name)) && (!*rest || *rest == ':'))
            return *modifiers[n].field = *rest ? value_of(rest + 1) : 1, true;
    operand *sources = &i->operands[strstr(i->stem, "_co") ? 2 : 1];
    if ((rest = after(word, "src0_sel:")) || (rest = after(word, "src1_sel:")))
        return read_part(&sources[word[3] - '0'], rest), true;
    return same(word, "dst_sel:DWORD") || after(word, "dst_unused:");
}

static void do_nothing(wave *w, const instruction *i) {
    (void)w, (void)i;
}

static action *read_text(instruction *i) {
    /* Memory has no cache here, and no access is under way. */
    static const char *const idle[] = {"nop",     "waitcnt",     "sleep", "setprio",
                                       "wbinvl1", "wbinvl1_vol", "wbl2",  "invl2"};
    char line[sizeof i->text], *rest;
    memcpy(line, i->text, sizeof line);
    read_mnemonic(i, strtok_r(line, " \t", &rest));
    for (size_t n = 0; n < COUNT(idle); n++)
        if (same(i->stem, idle[n]))
            return do_nothing;
    for (char *word; (word = strtok_r(NULL, " ", &rest)) && !after(word, "hwreg(");)
        if (!read_modifier(i, word) &&
            (i->operand_count == COUNT(i->operands) || !read_operand(&i->operands[i->operand_count++], word)))
            return NULL;
    if (same(i->unit, "s"))
        return scalar_action(i);
    if (same(i->unit, "v"))
        return vector_action(i);
    return strstr("global flat buffer ds", i->unit) ? memory_action(i) : NULL;
}

const instruction *decode(uint64_t address, const char *processor) {
    static instruction known[1 << 15];
    static void *disassembler;
    instruction *i = &known[address / 4 % COUNT(known)];
    if (i->address == address && memcmp(i->words, (const void *)address, i->size) == 0)
        return i;
    if (!disassembler) {
        LLVMInitializeAMDGPUTargetInfo();
        LLVMInitializeAMDGPUTargetMC();
        LLVMInitializeAMDGPUDisassembler();
        disassembler = LLVMCreateDisasmCPU("amdgcn-amd-amdhsa", processor, NULL, 0, NULL, NULL);
    }
    *i = (instruction){.address = address, .op_sel_hi = 7, .mul = 1, .div = 1};
    i->size = LLVMDisasmInstruction(disassembler, (void *)address, sizeof i->words, address, i->text,
                                    sizeof i->text);
    if (!i->size)
        stop("%08x is no instruction of %s", *(const uint32_t *)address, processor);
    memcpy(i->words, (const void *)address, i->size);
    i->run = read_text(i);
    if (!i->run)
        stop("unknown instruction:%s", i->text);
    return i;
}
