#include "tune/constraint.h"

#include "base/text.h"
#include "model/reads.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_TERMS = 256, DEEPEST = 32 };
enum { OR, AND, EQUAL, UNEQUAL, AT_MOST, AT_LEAST, LESS, MORE, PLUS, MINUS, TIMES, OVER, REST, OPERATORS };
enum { NUMBER = OPERATORS, VARIABLE };

static const struct {
    const char *sign;
    int level;
} operators[OPERATORS] = {{"||", 0}, {"&&", 1}, {"==", 2}, {"!=", 2}, {"<=", 3}, {">=", 3}, {"<", 3},
                          {">", 3},  {"+", 4},  {"-", 4},  {"*", 5},  {"/", 5},  {"%", 5}};

typedef struct {
    const char *at;
    const kb_strings *variables, *words;
    kb_arena *arena;
    kb_constraint made;
    int depth;
} parser;

double kb_constraint_value(const char *text) {
    char *end;
    double number = strtod(text, &end);
    if (kb_same(text, "true") || kb_same(text, "false"))
        return *text == 't';
    return end > text && isfinite(number) ? number : (double)(kb_checksum(0, text, strlen(text)) >> 11);
}

static bool take(parser *p, const char *sign) {
    p->at += strspn(p->at, " \t");
    bool found = kb_starts_with(p->at, sign);
    p->at += found ? strlen(sign) : 0;
    return found;
}

/* The longest that stands here whole. */
static size_t take_name(parser *p, const kb_strings *names) {
    size_t best = KB_ABSENT, most = 0;
    for (size_t i = 0; i < names->count; i++) {
        size_t length = strlen(names->at[i]);
        if (length > most && kb_starts_with(p->at, names->at[i]) && !kb_is_word(p->at[length]))
            best = i, most = length;
    }
    p->at += most;
    return best;
}

static kb_status add(parser *p, kb_term term) {
    KB_ADD(p->arena, p->made.terms, term);
    return p->made.terms.count > MOST_TERMS
               ? kb_fail(KBAKE_ERROR_LIMIT, "more than the limit of %d terms", MOST_TERMS)
               : kb_memory_status();
}

static kb_status fail_expected(const parser *p, const char *what) {
    return *p->at ? kb_fail(KBAKE_ERROR_FORMAT, "expected %s before '%.20s'", what, p->at)
                  : kb_fail(KBAKE_ERROR_FORMAT, "expected %s at the end", what);
}

static kb_status read_value(parser *p) {
    size_t found = take_name(p, p->variables), length = 0;
    if (found != KB_ABSENT) {
        KB_ADD(p->arena, p->made.variables, found);
        return add(p, (kb_term){.what = VARIABLE, .variable = found});
    }
    if (kb_is_digit(*p->at)) {
        char *end;
        double number = strtod(p->at, &end);
        p->at = end;
        return add(p, (kb_term){.what = NUMBER, .number = number});
    }
    if ((found = take_name(p, p->words)) != KB_ABSENT)
        return add(p, (kb_term){.what = NUMBER, .number = kb_constraint_value(p->words->at[found])});
    while (kb_is_word(p->at[length]) || p->at[length] == '.')
        length++;
    if (!length)
        return fail_expected(p, "a number or a name");
    kb_strings known = {0};
    KB_EACH (name, *p->variables)
        if (**name)
            kb_strings_add(p->arena, &known, *name);
    return kb_fail_unknown("name", kb_strndup(p->arena, p->at, length), &known);
}

static kb_status read_operations(parser *p, int level);

static kb_status read_operand(parser *p) {
    if (++p->depth > DEEPEST)
        return kb_fail(KBAKE_ERROR_LIMIT, "nested more than the limit of %d deep", DEEPEST);
    int unary = take(p, "!") ? EQUAL : take(p, "-") ? MINUS : NUMBER; /* 0 == x, and 0 - x */
    if (unary != NUMBER) {
        KB_TRY(add(p, (kb_term){.what = NUMBER}));
        KB_TRY(read_operand(p));
        KB_TRY(add(p, (kb_term){.what = unary}));
    } else if (take(p, "(")) {
        KB_TRY(read_operations(p, 0));
        KB_TRY(take(p, ")") ? KBAKE_OK : fail_expected(p, "')'"));
    } else {
        KB_TRY(read_value(p));
    }
    p->depth--;
    return KBAKE_OK;
}

/* Those of this level and above. */
static kb_status read_operations(parser *p, int level) {
    KB_TRY(read_operand(p));
    for (int what = 0; what < OPERATORS; what++)
        if (operators[what].level >= level && take(p, operators[what].sign)) {
            KB_TRY(read_operations(p, operators[what].level + 1));
            KB_TRY(add(p, (kb_term){.what = what}));
            what = -1;
        }
    return KBAKE_OK;
}

kb_status kb_constraint_parse(const char *text, const kb_strings *variables, const kb_strings *words,
                              kb_arena *arena, kb_constraint *out_constraint) {
    parser p = {.at = text, .variables = variables, .words = words, .arena = arena};
    KB_TRY(read_operations(&p, 0));
    *out_constraint = p.made;
    if (*p.at)
        return fail_expected(&p, "an operator such as <= or ==");
    return p.made.variables.count ? KBAKE_OK : kb_fail(KBAKE_ERROR_FORMAT, "it names nothing of the space");
}

static double apply(int what, double a, double b) {
    const double results[] = {a != 0 || b != 0, a != 0 && b != 0, a == b, a != b, a <= b,
                              a >= b,           a<b, a> b,        a + b,  a - b,  a * b};
    return what < OVER ? results[what] : b == 0 ? NAN : what == OVER ? a / b : fmod(a, b);
}

bool kb_constraint_holds(const kb_constraint *constraint, kb_variable_fn *value_of, const void *user) {
    double stack[MOST_TERMS];
    size_t count = 0;
    KB_EACH (term, constraint->terms)
        if (term->what >= NUMBER) {
            stack[count++] = term->what == NUMBER ? term->number : value_of(user, term->variable);
        } else if (count > 1) {
            count--;
            stack[count - 1] = apply(term->what, stack[count - 1], stack[count]);
        }
    return count && fabs(stack[0]) > 0;
}
