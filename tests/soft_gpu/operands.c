/* Reads and writes an instruction's operands. */
#include "wave.h"

#include <math.h>
#include <string.h>

uint64_t get_pair(const wave *w, unsigned scalar) {
    return w->scalars[scalar] | (uint64_t)w->scalars[scalar + 1] << 32;
}

void put_pair(wave *w, unsigned scalar, uint64_t value) {
    w->scalars[scalar] = (uint32_t)value;
    w->scalars[scalar + 1] = (uint32_t)(value >> 32);
}

unsigned next_active(const wave *w, unsigned from) {
    uint64_t rest = from < LANES ? get_pair(w, EXEC) >> from : 0;
    return rest ? from + (unsigned)__builtin_ctzll(rest) : LANES;
}

uint64_t extend(uint64_t value, type as) {
    if (!as.bits)
        return 0;
    value <<= 64 - as.bits;
    return as.kind == 'i' ? (uint64_t)((int64_t)value >> (64 - as.bits)) : value >> (64 - as.bits);
}

static float flushed(const wave *w, float value) {
    return w->flushes_denormals && fpclassify(value) == FP_SUBNORMAL ? copysignf(0, value) : value;
}

uint64_t bits_of(const wave *w, double value, type as) {
    float single = flushed(w, (float)value);
    uint64_t bits = 0;
    if (as.bits == 64)
        memcpy(&bits, &value, sizeof value);
    else
        memcpy(&bits, &single, sizeof single);
    return bits;
}

static uint64_t raw(const wave *w, const operand *o, type as, unsigned lane) {
    switch (o->kind) {
    case VECTOR:
        return w->vectors[o->first][lane] |
               (o->count > 1 ? (uint64_t)w->vectors[o->first + 1][lane] << 32 : 0);
    case SCALAR:
        return o->count > 1 ? get_pair(w, o->first) : w->scalars[o->first];
    case REAL:
        return bits_of(w, o->real, as);
    case LITERAL: /* 32 bits, which are a double's upper ones */
        return as.kind == 'f' && as.bits == 64 && o->integer <= UINT32_MAX ? o->integer << 32 : o->integer;
    default:
        return o->integer;
    }
}

uint64_t get_integer(const wave *w, const operand *o, type as, unsigned lane) {
    uint64_t value = raw(w, o, as, lane), sign = as.bits == 64 ? 1ull << 63 : 1ull << 31;
    if (o->part_bits)
        value = extend(value >> o->part_shift, (type){o->extends_sign ? 'i' : 'u', o->part_bits});
    value &= o->absolute ? ~sign : ~0ull;
    return extend(o->negated ? value ^ sign : value, as);
}

double get_real(const wave *w, const operand *o, type as, unsigned lane) {
    uint64_t bits = get_integer(w, o, as, lane);
    double wide;
    float single;
    if (as.kind != 'f')
        return (double)(int64_t)bits;
    memcpy(&wide, &bits, sizeof wide);
    memcpy(&single, &bits, sizeof single);
    return as.bits == 64 ? wide : (double)flushed(w, single);
}

void put_integer(wave *w, const operand *o, unsigned lane, uint64_t value) {
    for (unsigned n = 0; n < o->count; n++, value >>= 32)
        *(o->kind == VECTOR ? &w->vectors[o->first + n][lane] : &w->scalars[o->first + n]) = (uint32_t)value;
}
