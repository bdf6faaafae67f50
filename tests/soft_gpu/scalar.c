/* The s_ instructions: one value for the whole wave, and the flow of control. */
#include "wave.h"

#include <string.h>

/* What an operation leaves in SCC. */
enum { KEEPS, NONZERO, OVERFLOW, FIRST_WINS };

static uint64_t source(const wave *w, const instruction *i, size_t n) {
    return get_integer(w, &i->operands[n], i->source, 0);
}

static void apply(wave *w, const instruction *i, integers x) {
    uint64_t value = i->integer(&x), kept = extend(value, i->result);
    put_integer(w, &i->operands[0], 0, value);
    w->scc = i->detail == NONZERO      ? kept != 0
             : i->detail == OVERFLOW   ? kept != value
             : i->detail == FIRST_WINS ? kept != x.b
                                       : w->scc;
}

static void compute(wave *w, const instruction *i) {
    apply(w, i, (integers){source(w, i, 1), source(w, i, 2), w->scc, i->source, 0});
}

static void accumulate(wave *w, const instruction *i) {
    apply(w, i, (integers){source(w, i, 0), source(w, i, 1), 0, i->source, 0});
}

static void save_exec(wave *w, const instruction *i) {
    integers x = {.a = source(w, i, 1), .b = get_pair(w, EXEC)};
    put_integer(w, &i->operands[0], 0, x.b);
    put_pair(w, EXEC, i->integer(&x));
    w->scc = get_pair(w, EXEC) != 0;
}

static void test(wave *w, const instruction *i) {
    w->scc = compare(w, &i->operands[0], &i->operands[1], i->source, 0) & i->detail;
}

static void test_bit(wave *w, const instruction *i) {
    w->scc = (source(w, i, 0) >> (source(w, i, 1) & (i->source.bits - 1)) & 1) == same(i->stem, "bitcmp1");
}

static void choose(wave *w, const instruction *i) {
    put_integer(w, &i->operands[0], 0, source(w, i, w->scc ? 1 : 2));
}

static void branch(wave *w, const instruction *i) {
    w->next += 4 * extend(i->words[0], (type){'i', 16});
}

static const char *const conditions[] = {"scc0", "scc1", "vccz", "vccnz", "execz", "execnz"};

static void branch_if(wave *w, const instruction *i) {
    const bool set[] = {w->scc, get_pair(w, VCC) != 0, get_pair(w, EXEC) != 0};
    if (set[i->detail / 2] == i->detail % 2)
        branch(w, i);
}

static void get_pc(wave *w, const instruction *i) {
    put_integer(w, &i->operands[0], 0, w->next);
}

static void jump(wave *w, const instruction *i) {
    w->next = source(w, i, 0);
}

static void call(wave *w, const instruction *i) {
    uint64_t function = source(w, i, 1);
    get_pc(w, i);
    w->next = function;
}

/* Compilers read one hardware register, which holds the apertures. */
static void get_register(wave *w, const instruction *i) {
    enum { MEMORY_BASES = 15 };
    uint32_t which = i->words[0];
    if ((which & 63) != MEMORY_BASES)
        stop("unknown hardware register in%s", i->text);
    uint64_t bases = (uint64_t)SHARED_APERTURE << 16 | PRIVATE_APERTURE;
    put_integer(w, &i->operands[0], 0,
                extend(bases >> (which >> 6 & 31), (type){'u', (which >> 11 & 31) + 1}));
}

static void load(wave *w, const instruction *i) {
    uint64_t address = get_integer(w, &i->operands[1], B64, 0) + get_integer(w, &i->operands[2], B64, 0);
    memcpy(&w->scalars[i->operands[0].first], (const uint8_t *)address + i->offset,
           i->operands[0].count * sizeof(uint32_t));
}

static void wait_at_barrier(wave *w, const instruction *i) {
    (void)i;
    w->state = AT_BARRIER;
}

static void end(wave *w, const instruction *i) {
    (void)i;
    w->state = ENDED;
}

static void trap(wave *w, const instruction *i) {
    (void)w;
    stop("the kernel trapped:%s", i->text);
}

static int scc_rule(const char *stem) {
    static const char *const rules[] = {[KEEPS] = " mov brev mul mul_hi sext bfm ff1 flbit ",
                                        [OVERFLOW] = " add addc sub subb ",
                                        [FIRST_WINS] = " min max "};
    size_t length = strlen(stem);
    for (int rule = 0; rule < (int)COUNT(rules); rule++)
        for (const char *at = rules[rule]; at && (at = strstr(at, stem)); at++)
            if (at[-1] == ' ' && at[length] == ' ')
                return rule;
    return NONZERO;
}

/* Takes the suffix off the stem, if it is there. */
static bool cut(char *stem, const char *suffix) {
    size_t length = strlen(stem), tail = strlen(suffix);
    bool present = length > tail && same(stem + length - tail, suffix);
    stem[present ? length - tail : length] = 0;
    return present;
}

action *scalar_action(instruction *i) {
    static const named_action named[] = {
        {"branch", branch},  {"getpc", get_pc},           {"setpc", jump},
        {"swappc", call},    {"bitcmp0", test_bit},       {"bitcmp1", test_bit},
        {"cselect", choose}, {"getreg", get_register},    {"endpgm", end},
        {"trap", trap},      {"barrier", wait_at_barrier}};
    const char *rest;
    for (size_t n = 0; (rest = after(i->stem, "cbranch_")) && n < COUNT(conditions); n++)
        if (same(rest, conditions[n]))
            return i->detail = (int)n, branch_if;
    if (after(i->stem, "load_dword"))
        return load;
    /* A k marks a constant of 16 bits. */
    if (cut(i->stem, "k") || after(i->stem, "cmpk_")) {
        i->operands[1].integer = extend(i->words[0], (type){i->source.kind, 16});
        i->integer = integer_named(i->stem);
        i->detail = scc_rule(i->stem);
        if (i->integer)
            return same(i->stem, "mov") ? compute : accumulate;
    }
    if ((rest = after(i->stem, "cmp_")) || (rest = after(i->stem, "cmpk_")))
        return (i->detail = relation_named(rest)) ? test : NULL;
    bool saves = cut(i->stem, "_saveexec");
    i->integer = integer_named(same(i->stem, "bfe") ? "packed_bfe" : i->stem);
    i->detail = scc_rule(i->stem);
    return !i->integer ? action_named(named, COUNT(named), i->stem) : saves ? save_exec : compute;
}
