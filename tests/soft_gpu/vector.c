/* The v_ instructions: a value for each active lane. */
#include "wave.h"

#include <math.h>
#include <string.h>

static void compute_integer(wave *w, const instruction *i) {
    const operand *o = i->operands;
    EACH_ACTIVE (lane, w) {
        integers x = {get_integer(w, &o[1], i->source, lane), get_integer(w, &o[2], i->source, lane),
                      get_integer(w, &o[3], i->result, lane), i->source, lane};
        put_integer(w, &o[0], lane, extend(i->integer(&x), i->result));
    }
}

/* The second operand takes a carry for each lane. The last is a mask of carries, or for `mad` a number. */
static void compute_with_carry(wave *w, const instruction *i) {
    const operand *o = i->operands;
    bool wide = i->result.bits == 64;
    uint64_t carries = 0;
    EACH_ACTIVE (lane, w) {
        uint64_t last = get_integer(w, &o[4], B64, lane);
        integers x = {get_integer(w, &o[2], i->source, lane), get_integer(w, &o[3], i->source, lane),
                      wide ? last : last >> lane & 1, i->source, lane};
        uint64_t value = i->integer(&x);
        put_integer(w, &o[0], lane, value);
        carries |= (wide ? value < last : value >> 32 & 1) << lane;
    }
    put_integer(w, &o[1], 0, carries);
}

static uint64_t result_of(const wave *w, const instruction *i, double value) {
    if (i->result.kind != 'f') {
        double low = i->result.kind == 'i' ? INT32_MIN : 0;
        return isnan(value) ? 0 : (uint64_t)(int64_t)fmin(fmax(value, low), low + UINT32_MAX);
    }
    value = value * i->mul / i->div;
    return bits_of(w, i->clamp ? fmin(fmax(value, 0), 1) : value, i->result);
}

static void compute_real(wave *w, const instruction *i) {
    const operand *o = i->operands,
                  *third = i->operand_count > 3 ? &o[3] : &o[0]; /* fmac adds to its result */
    type second = same(i->stem, "ldexp") ? I32 : i->source;
    EACH_ACTIVE (lane, w) {
        reals x = {get_real(w, &o[1], i->source, lane), get_real(w, &o[2], second, lane),
                   get_real(w, third, i->source, lane), i->source.bits == 32};
        put_integer(w, &o[0], lane, result_of(w, i, i->real(&x)));
    }
}

/* The half of the n-th source that `selection` names. */
static operand half_of(const instruction *i, int n, int selection, int negation) {
    operand half = i->operands[n + 1];
    bool high = selection >> n & 1;
    if (half.count)
        half.first += high, half.count = 1;
    else if (high)
        half = (operand){.kind = INTEGER, .integer = half.kind == INTEGER ? half.integer >> 32 : 0};
    half.negated = negation >> n & 1;
    return half;
}

static uint64_t compute_half(const wave *w, const instruction *i, int selection, int negation,
                             unsigned lane) {
    double sources[3];
    for (int n = 0; n < 3; n++) {
        operand half = half_of(i, n, selection, negation);
        sources[n] = get_real(w, &half, F32, lane);
    }
    return result_of(w, i, i->real(&(reals){sources[0], sources[1], sources[2], true}));
}

static void compute_packed(wave *w, const instruction *i) {
    EACH_ACTIVE (lane, w)
        put_integer(w, &i->operands[0], lane,
                    compute_half(w, i, i->op_sel, i->neg_lo, lane) |
                        compute_half(w, i, i->op_sel_hi, i->neg_hi, lane) << 32);
}

static void move_packed(wave *w, const instruction *i) {
    operand low = half_of(i, 0, i->op_sel, 0), high = half_of(i, 1, i->op_sel, 0);
    EACH_ACTIVE (lane, w)
        put_integer(w, &i->operands[0], lane,
                    get_integer(w, &low, B32, lane) | get_integer(w, &high, B32, lane) << 32);
}

static void test(wave *w, const instruction *i) {
    uint64_t mask = 0;
    EACH_ACTIVE (lane, w)
        if (compare(w, &i->operands[1], &i->operands[2], i->source, lane) & i->detail)
            mask |= 1ull << lane;
    put_integer(w, &i->operands[0], 0, mask);
    if (after(i->stem, "cmpx"))
        put_pair(w, EXEC, mask);
}

/* The classes are two kinds of NaN, and then run from minus to plus infinity. */
static void test_class(wave *w, const instruction *i) {
    double least_normal = i->source.bits == 64 ? 0x1p-1022 : 0x1p-126;
    uint64_t mask = 0;
    EACH_ACTIVE (lane, w) {
        double x = get_real(w, &i->operands[1], i->source, lane);
        int size = (x != 0) + (fabs(x) >= least_normal) + (isinf(x) != 0);
        int class = isnan(x) ? 1 : signbit(x) ? 5 - size : 6 + size;
        mask |= (get_integer(w, &i->operands[2], B32, lane) >> class & 1) << lane;
    }
    put_integer(w, &i->operands[0], 0, mask);
}

static void choose(wave *w, const instruction *i) {
    uint64_t mask = get_integer(w, &i->operands[3], B64, 0);
    EACH_ACTIVE (lane, w)
        put_integer(w, &i->operands[0], lane,
                    get_integer(w, &i->operands[1 + (mask >> lane & 1)], B32, lane));
}

/* The first step of a division, which need not scale: see div_fixup. */
static void scale_for_division(wave *w, const instruction *i) {
    EACH_ACTIVE (lane, w)
        put_integer(w, &i->operands[0], lane, get_integer(w, &i->operands[2], i->source, lane));
    put_integer(w, &i->operands[1], 0, 0);
}

static void read_lane(wave *w, const instruction *i) {
    unsigned lane =
        same(i->stem, "readlane") ? (unsigned)get_integer(w, &i->operands[2], B32, 0) : next_active(w, 0);
    put_integer(w, &i->operands[0], 0, get_integer(w, &i->operands[1], B32, lane % LANES));
}

static void write_lane(wave *w, const instruction *i) {
    put_integer(w, &i->operands[0], get_integer(w, &i->operands[2], B32, 0) % LANES,
                get_integer(w, &i->operands[1], B32, 0));
}

action *vector_action(instruction *i) {
    static const named_action named[] = {{"cmp_class", test_class}, {"div_scale", scale_for_division},
                                         {"cndmask", choose},       {"pk_mov", move_packed},
                                         {"readlane", read_lane},   {"readfirstlane", read_lane},
                                         {"writelane", write_lane}};
    action *special = action_named(named, COUNT(named), i->stem);
    const char *rest;
    char *carry = strstr(i->stem, "_co");
    bool is_real = i->source.kind == 'f' || i->result.kind == 'f';
    if (is_real ? i->source.bits < 32 || i->result.bits < 32 : i->clamp)
        return NULL;
    if (special)
        return special;
    if ((rest = after(i->stem, "cmp_")) || (rest = after(i->stem, "cmpx_")))
        return (i->detail = relation_named(rest)) ? test : NULL;
    if (is_real && (rest = after(i->stem, "pk_")))
        return (i->real = real_named(rest)) ? compute_packed : NULL;
    if (is_real)
        return (i->real = real_named(i->stem)) ? compute_real : NULL;
    if (carry)
        *carry = 0;
    i->integer = integer_named(i->stem);
    return !i->integer                                               ? NULL
           : carry || (same(i->stem, "mad") && i->result.bits == 64) ? compute_with_carry
                                                                     : compute_integer;
}
