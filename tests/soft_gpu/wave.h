/* An interpreter of GFX9 machine code, one wave at a time. Whatever it does not know ends the process. */
#ifndef SOFT_WAVE_H
#define SOFT_WAVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { LANES = 64, FLAT_SCRATCH = 102, VCC = 106, M0 = 124, EXEC = 126, SCALARS = 128, ACCUMULATORS = 256 };

/* The top 16 bits of a flat address that means a block's shared memory, or a thread's stack. */
enum { SHARED_APERTURE = 0x1000, PRIVATE_APERTURE = 0x2000 };

typedef struct {
    uint8_t *data;
    size_t size;
} region;

typedef struct {
    enum { RUNNING, AT_BARRIER, ENDED } state;
    uint64_t next; /* the address of an instruction */
    bool scc, flushes_denormals;
    uint32_t scalars[SCALARS], vectors[2 * ACCUMULATORS][LANES];
    region shared, stack;
} wave;

/* As in a mnemonic's suffix: b32, u24, i64, f32. */
typedef struct {
    char kind;
    unsigned bits;
} type;

typedef struct {
    enum { ABSENT, INTEGER, LITERAL, REAL, SCALAR, VECTOR } kind;
    unsigned first, count; /* registers */
    uint64_t integer;
    double real;
    bool negated, absolute, extends_sign;
    unsigned part_shift, part_bits; /* where it is a byte or a half of the register */
} operand;

typedef struct instruction instruction;
typedef void action(wave *w, const instruction *i);

typedef struct {
    uint64_t a, b, c; /* extended to 64 bits as their types say */
    type of;
    unsigned lane;
} integers;

typedef struct {
    double a, b, c;
    bool single;
} reals;

typedef uint64_t integer_function(const integers *x);
typedef double real_function(const reals *x);

struct instruction {
    uint64_t address;
    uint32_t words[2];
    size_t size;
    char text[160];

    /* v_mad_u64_u32 has the unit "v", the stem "mad", the result u64 and the source u32. */
    char unit[8], stem[32];
    type result, source;
    operand operands[5];
    size_t operand_count;
    int offset, offset0, offset1, op_sel, op_sel_hi, neg_lo, neg_hi, mul, div, glc, slc, offen, clamp;

    action *run;
    integer_function *integer;
    real_function *real;
    int detail; /* for `run` to read */
};

_Noreturn void stop(const char *format, ...) __attribute__((format(printf, 1, 2)));
bool same(const char *a, const char *b);
/* What follows the prefix, or NULL. */
const char *after(const char *text, const char *prefix);

/* decode.c. The result lasts until the next call. */
const instruction *decode(uint64_t address, const char *processor);

/* operands.c */
uint64_t extend(uint64_t value, type as);
uint64_t get_integer(const wave *w, const operand *o, type as, unsigned lane);
double get_real(const wave *w, const operand *o, type as, unsigned lane);
void put_integer(wave *w, const operand *o, unsigned lane, uint64_t value);
uint64_t bits_of(const wave *w, double value, type as);
uint64_t get_pair(const wave *w, unsigned scalar);
void put_pair(wave *w, unsigned scalar, uint64_t value);

#define B32 ((type){'b', 32})
#define B64 ((type){'b', 64})
#define I32 ((type){'i', 32})
#define F32 ((type){'f', 32})

/* LANES if there is none. */
unsigned next_active(const wave *w, unsigned from);
#define EACH_ACTIVE(lane, w)                                                                                 \
    for (unsigned lane = next_active(w, 0); lane < LANES; lane = next_active(w, lane + 1))

/* arithmetic.c. These give NULL or 0 for a name that they do not know. */
integer_function *integer_named(const char *stem);
real_function *real_named(const char *stem);
/* A set of the outcomes below. */
int relation_named(const char *name);
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };
int compare(const wave *w, const operand *a, const operand *b, type as, unsigned lane);

/* scalar.c, vector.c and memory.c: what runs an instruction, or NULL. They may fill in its last fields. */
action *scalar_action(instruction *i);
action *vector_action(instruction *i);
action *memory_action(instruction *i);

typedef struct {
    const char *stem;
    action *run;
} named_action;

action *action_named(const named_action *table, size_t count, const char *stem);

#endif
