/* What the operations compute, for scalar and vector instructions alike. */
#include "wave.h"

#include <math.h>

/* No instruction takes the least or the greatest of 64-bit numbers. */
static uint64_t least(uint64_t a, uint64_t b) {
    return (int64_t)a < (int64_t)b ? a : b;
}

static uint64_t greatest(uint64_t a, uint64_t b) {
    return (int64_t)a > (int64_t)b ? a : b;
}

static uint64_t left(const integers *x, uint64_t value, uint64_t by) {
    return value << (by & (x->of.bits - 1));
}

static uint64_t right(const integers *x, uint64_t value, uint64_t by) {
    by &= x->of.bits - 1;
    return x->of.kind == 'i' ? (uint64_t)((int64_t)value >> by) : value >> by;
}

static uint64_t field(const integers *x, uint64_t at, uint64_t bits) {
    return extend(right(x, x->a, at), (type){x->of.kind, (unsigned)least(bits, 64)});
}

static uint64_t reversed(uint64_t value) {
    uint64_t result = 0;
    for (unsigned bit = 0; bit < 32; bit++)
        result = result << 1 | (value >> bit & 1);
    return result;
}

static uint64_t ones(uint64_t value) {
    return (uint64_t)__builtin_popcountll(value);
}

static uint64_t leading_zeros(uint64_t value) {
    return value ? (uint64_t)__builtin_clz((uint32_t)value) : UINT64_MAX;
}

static uint64_t trailing_zeros(uint64_t value) {
    return value ? (uint64_t)__builtin_ctzll(value) : UINT64_MAX;
}

static uint64_t lanes_before(const integers *x) {
    return (1ull << x->lane) - 1;
}

#define A (x->a)
#define B (x->b)
#define C (x->c)

// clang-format off
#define INTEGER_OPERATIONS(X)                                                                               \
    X(mov, A)                            X(not, ~A)                         X(brev, reversed(A))            \
    X(and, A & B)                        X(or, A | B)                       X(xor, A ^ B)                   \
    X(nand, ~(A & B))                    X(nor, ~(A | B))                   X(xnor, ~(A ^ B))               \
    X(andn2, A & ~B)                     X(orn2, A | ~B)                    X(or3, A | B | C)               \
    X(and_or, (A & B) | C)               X(bfi, (A & B) | (~A & C))         X(xad, (A ^ B) + C)             \
    X(add, A + B)                        X(sub, A - B)                      X(subrev, B - A)                \
    X(add3, A + B + C)                   X(subb, A - B - C)                 X(subbrev, B - A - C)           \
    X(mul, A * B)                        X(mul_hi, A * B >> 32)             X(mad, A * B + C)               \
    X(min, least(A, B))                  X(max, greatest(A, B))             X(abs, greatest(A, -A))         \
    X(min3, least(least(A, B), C))       X(max3, greatest(greatest(A, B), C))                               \
    X(med3, greatest(least(A, B), least(greatest(A, B), C)))                                                \
    X(lshl, left(x, A, B))               X(lshr, right(x, A, B))                                            \
    X(lshlrev, left(x, B, A))            X(lshrrev, right(x, B, A))                                         \
    X(lshl_add, left(x, A, B) + C)       X(add_lshl, left(x, A + B, C))     X(lshl_or, left(x, A, B) | C)   \
    X(bfe, field(x, B, C & 31))          X(packed_bfe, field(x, B, B >> 16 & 127))                          \
    X(bfm, left(x, left(x, 1, A) - 1, B))                                                                   \
    X(alignbit, (A << 32 | B) >> (C & 31))                                                                  \
    X(bcnt, ones(A) + B)                 X(ffbh, leading_zeros(A))          X(ffbl, trailing_zeros(A))      \
    X(mbcnt_lo, ones(A & lanes_before(x)) + B)                                                              \
    X(mbcnt_hi, ones(A & lanes_before(x) >> 32) + B)

/* A division is a sequence that ends in div_fixup. That one divides here, so the steps before it do not count. */
#define REAL_OPERATIONS(X)                                                                                  \
    X(add, A + B)                        X(sub, A - B)                      X(subrev, B - A)                \
    X(mul, A * B)                        X(fma, fused(x))                   X(mad, (double)(float)(A * B) + C) \
    X(min, fmin(A, B))                   X(max, fmax(A, B))                 X(ldexp, ldexp(A, (int)B))      \
    X(min3, fmin(fmin(A, B), C))         X(max3, fmax(fmax(A, B), C))                                       \
    X(rcp, 1 / A)                        X(sqrt, sqrt(A))                   X(rsq, 1 / sqrt(A))             \
    X(exp, exp2(A))                      X(log, log2(A))                    X(fract, A - floor(A))          \
    X(trunc, trunc(A))                   X(floor, floor(A))                 X(ceil, ceil(A))                \
    X(rndne, rint(A))                    X(cvt, A)                          X(div_fixup, C / B)             \
    X(frexp_mant, frexp(A, &(int){0}))   X(frexp_exp, isfinite(A) && A != 0 ? logb(A) + 1 : 0)

/* Other names for these. */
static const char *const synonyms[][2] = {
    {"accvgpr_read", "mov"}, {"accvgpr_write", "mov"}, {"accvgpr_mov", "mov"}, {"sext", "mov"}, {"bfrev", "brev"},
    {"addc", "add3"}, {"mul_lo", "mul"}, {"ashr", "lshr"}, {"ashrrev", "lshrrev"}, {"bcnt1", "bcnt"},
    {"flbit", "ffbh"}, {"ff1", "ffbl"}, {"rcp_iflag", "rcp"}, {"div_fmas", "fma"},
    {"fmac", "fma"}, {"fmaak", "fma"}, {"fmamk", "fma"}, {"mac", "mad"}, {"madak", "mad"}, {"madmk", "mad"}};
// clang-format on

static double fused(const reals *x) {
    return x->single ? (double)fmaf((float)A, (float)B, (float)C) : fma(A, B, C);
}

static const char *usual_name(const char *stem) {
    for (size_t n = 0; n < COUNT(synonyms); n++)
        if (same(stem, synonyms[n][0]))
            return synonyms[n][1];
    return stem;
}

#define DEFINE_INTEGER(name, value)                                                                          \
    static uint64_t integer_##name(const integers *x) {                                                      \
        return value;                                                                                        \
    }
#define DEFINE_REAL(name, value)                                                                             \
    static double real_##name(const reals *x) {                                                              \
        return value;                                                                                        \
    }
INTEGER_OPERATIONS(DEFINE_INTEGER)
REAL_OPERATIONS(DEFINE_REAL)

integer_function *integer_named(const char *stem) {
#define IF_INTEGER(name, value) same(usual_name(stem), #name) ? integer_##name:
    return INTEGER_OPERATIONS(IF_INTEGER) NULL;
}

real_function *real_named(const char *stem) {
#define IF_REAL(name, value) same(usual_name(stem), #name) ? real_##name:
    return REAL_OPERATIONS(IF_REAL) NULL;
}

int relation_named(const char *name) {
    /* Each stands at the index that is its set. */
    static const char *const names[] = {"",  "lt",  "eq",  "le",  "gt",  "lg",  "ge", "o",
                                        "u", "nge", "nlg", "ngt", "nle", "neq", "nlt"};
    for (int set = 1; set < (int)COUNT(names); set++)
        if (same(name, names[set]))
            return set;
    return same(name, "ne") ? LESS | GREATER : 0;
}

int compare(const wave *w, const operand *a, const operand *b, type as, unsigned lane) {
    if (as.kind == 'f') {
        double x = get_real(w, a, as, lane), y = get_real(w, b, as, lane);
        return isunordered(x, y) ? UNORDERED : x < y ? LESS : x > y ? GREATER : EQUAL;
    }
    uint64_t bias = as.kind == 'i' ? 1ull << 63 : 0, x = get_integer(w, a, as, lane) + bias,
             y = get_integer(w, b, as, lane) + bias;
    return x < y ? LESS : x > y ? GREATER : EQUAL;
}
