/* Loads, stores and atomics: global_ and flat_ in the process's memory, buffer_ on the stack, ds_ in shared
 * memory.
 */
#include "wave.h"

#include <string.h>

static uint8_t *within(region memory, uint64_t offset, const instruction *i) {
    if (offset >= memory.size)
        stop("offset %llu is outside %zu bytes in%s", (unsigned long long)offset, memory.size, i->text);
    return memory.data + offset;
}

/* The lanes' stacks are interleaved, word by word. */
static uint64_t interleaved(uint32_t offset, unsigned lane) {
    return (offset / 4 * (uint64_t)LANES + lane) * 4 + offset % 4;
}

/* `address` is the operand that holds it. With global_ and buffer_, the last operand holds a base. */
static uint8_t *locate(const wave *w, const instruction *i, const operand *address, unsigned lane, int more) {
    const operand *last = &i->operands[i->operand_count - 1];
    uint64_t at = get_integer(w, address, B64, lane) + (uint64_t)(i->offset + more);
    switch (i->unit[0]) {
    case 'g':
        return (uint8_t *)(at + get_integer(w, last, B64, 0));
    case 'f':
        return at >> 48 == SHARED_APERTURE    ? within(w->shared, (uint32_t)at, i)
               : at >> 48 == PRIVATE_APERTURE ? within(w->stack, interleaved((uint32_t)at, lane), i)
                                              : (uint8_t *)at;
    case 'b':
        return within(w->stack, get_integer(w, last, B32, 0) + interleaved((uint32_t)at, lane), i);
    default:
        return within(w->shared, (uint32_t)at, i);
    }
}

/* Where the n-th word of the data lies. With a `detail`, it has two halves, whose offsets count in that many
 * bytes.
 */
static int offset_of(const instruction *i, unsigned n) {
    unsigned words = i->source.bits == 64 ? 2 : 1;
    return i->detail ? (n < words ? i->offset0 : i->offset1) * i->detail + 4 * (int)(n % words) : 4 * (int)n;
}

static type piece_of(const instruction *i) {
    return i->source.bits < 32 ? i->source : B32;
}

static void load(wave *w, const instruction *i) {
    const operand *data = &i->operands[0];
    EACH_ACTIVE (lane, w) {
        uint32_t words[4] = {0}; /* the address may be in one of the data's registers */
        for (unsigned n = 0; n < data->count; n++)
            memcpy(&words[n], locate(w, i, &i->operands[1], lane, offset_of(i, n)), piece_of(i).bits / 8);
        for (unsigned n = 0; n < data->count; n++)
            w->vectors[data->first + n][lane] = (uint32_t)extend(words[n], piece_of(i));
    }
}

static void store(wave *w, const instruction *i) {
    bool data_first = same(i->unit, "buffer");
    const operand *address = &i->operands[data_first], *data = &i->operands[!data_first];
    EACH_ACTIVE (lane, w)
        for (unsigned n = 0; n < data->count * (i->detail ? 2 : 1); n++)
            memcpy(locate(w, i, address, lane, offset_of(i, n)),
                   &w->vectors[data[n / data->count].first + n % data->count][lane], piece_of(i).bits / 8);
}

/* One wave runs at a time, so these need not be atomic. */
static void update(wave *w, const instruction *i) {
    const operand *address = &i->operands[i->glc];
    operand value = address[1], expected = address[1];
    bool compares = strstr(i->stem, "cmpswap");
    if (compares)
        expected.count = value.count /= 2, expected.first += value.count;
    type as = {i->source.kind, 32 * value.count};
    EACH_ACTIVE (lane, w) {
        operand old = {.kind = INTEGER};
        uint8_t *place = locate(w, i, address, lane, 0);
        memcpy(&old.integer, place, as.bits / 8);
        uint64_t new = get_integer(w, &value, as, lane);
        if (as.kind == 'f')
            new = bits_of(w, get_real(w, &old, as, 0) + get_real(w, &value, as, lane), as);
        else if (i->integer)
            new = i->integer(&(integers){.a = old.integer, .b = new});
        if (!compares || old.integer == get_integer(w, &expected, as, lane))
            memcpy(place, &new, as.bits / 8);
        if (i->glc)
            put_integer(w, &i->operands[0], lane, old.integer);
    }
}

/* A shuffle: each lane takes the value of the one that it names. */
static void permute(wave *w, const instruction *i) {
    uint32_t offered[LANES] = {0};
    EACH_ACTIVE (lane, w)
        offered[lane] = (uint32_t)get_integer(w, &i->operands[2], B32, lane);
    EACH_ACTIVE (lane, w)
        put_integer(w, &i->operands[0], lane,
                    offered[(get_integer(w, &i->operands[1], B32, lane) + (uint64_t)i->offset) / 4 % LANES]);
}

static action *shared_action(instruction *i) {
    static const named_action named[] = {{"read", load},       {"read2", load},   {"read2st64", load},
                                         {"write", store},     {"write2", store}, {"write2st64", store},
                                         {"bpermute", permute}};
    if (strchr(i->stem, '2'))
        i->detail = (int)i->source.bits / 8 * (strstr(i->stem, "st64") ? 64 : 1);
    return action_named(named, COUNT(named), i->stem);
}

static action *atomic_action(instruction *i, const char *name) {
    static const char *const known[] = {"add", "sub", "and", "or", "xor", "swap", "cmpswap"};
    for (size_t n = 0; n < COUNT(known); n++) {
        const char *rest = after(name, known[n]);
        if (rest && (!*rest || same(rest, "_x2")))
            return i->integer = integer_named(known[n]), update;
    }
    return NULL;
}

action *memory_action(instruction *i) {
    static const struct {
        const char *name;
        type as;
    } sizes[] = {{"byte", {'u', 8}},     {"ubyte", {'u', 8}},    {"sbyte", {'i', 8}},  {"short", {'u', 16}},
                 {"ushort", {'u', 16}},  {"sshort", {'i', 16}},  {"dword", {'b', 32}}, {"dwordx2", {'b', 64}},
                 {"dwordx3", {'b', 96}}, {"dwordx4", {'b', 128}}};
    const char *rest;
    if (same(i->unit, "ds"))
        return shared_action(i);
    if (!same(i->unit, "buffer") && (rest = after(i->stem, "atomic_")))
        return atomic_action(i, rest);
    for (size_t n = 0; n < COUNT(sizes); n++)
        if (((rest = after(i->stem, "load_")) || (rest = after(i->stem, "store_"))) &&
            same(rest, sizes[n].name))
            return i->source = sizes[n].as, after(i->stem, "load_") ? load : store;
    return NULL;
}
