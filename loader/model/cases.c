/* Counts a kernel's launches by their values in bounded memory, and finds the values that hold. */
#include "model/recording.h"

enum { MOST_SIZES = KB_MOST_BODIES - 1, LEADERS = 8 };

/* A launch into a graph has no time. */
static double weight(const kb_case *each) {
    return each->nanoseconds + each->launches;
}

static bool is_same(const kb_held *a, const kb_held *b, size_t count) {
    return memcmp(a, b, count * sizeof *a) == 0;
}

/* The heaviest first. A case that is taken out keeps its memory, past the list's end. */
static void merge_and_sort(kb_recorded *r) {
    kb_case *cases = r->cases.at;
    size_t kept = 0;
    for (size_t i = 0; i < r->cases.count; i++) {
        kb_case next = cases[i];
        size_t at = 0;
        while (at < kept && !is_same(cases[at].values, next.values, r->fields.count))
            at++;
        if (at < kept) {
            cases[at].launches += next.launches, cases[at].nanoseconds += next.nanoseconds;
            next = cases[at];
        } else {
            cases[i] = cases[kept++];
        }
        for (; at && weight(&cases[at - 1]) < weight(&next); at--)
            cases[at] = cases[at - 1];
        cases[at] = next;
    }
    r->cases.count = kept;
}

void kb_give_up_field(kb_recorded *recorded, size_t field) {
    recorded->fields.at[field].varies = true;
    KB_EACH (each, recorded->cases)
        each->values[field] = (kb_held){0};
    merge_and_sort(recorded);
}

/* The weight of the field's few commonest values, with that of the commonest once more. 0 if it has one. */
static double steadiness(const kb_recorded *r, size_t field) {
    kb_case by_value[KB_MOST_CASES + 1];
    kb_recorded one = {.fields.count = 1, .cases = {by_value, r->cases.count, 0}};
    for (size_t i = 0; i < r->cases.count; i++)
        by_value[i] = r->cases.at[i], by_value[i].values += field;
    merge_and_sort(&one);
    double sum = one.cases.count > 1 ? 1 + weight(by_value) : 0;
    for (size_t i = 0; sum > 0 && i < one.cases.count && i < MOST_SIZES; i++)
        sum += weight(&by_value[i]);
    return sum;
}

/* There must be two cases or more. */
static void give_up_loosest(kb_recorded *r) {
    size_t loosest = 0;
    double least = 0;
    for (size_t i = 0; i < r->fields.count; i++) {
        double its = r->fields.at[i].varies ? 0 : steadiness(r, i);
        if (its > 0 && (least <= 0 || its < least))
            loosest = i, least = its;
    }
    kb_give_up_field(r, loosest);
}

static void make_room(kb_recorded *r) {
    double leading = 0;
    merge_and_sort(r);
    for (size_t i = 0; i < LEADERS; i++)
        leading += r->cases.at[i].launches > 1 ? weight(&r->cases.at[i]) : 0;
    if (2 * leading >= r->nanoseconds + r->launches)
        r->cases.count = KB_MOST_CASES / 2;
    while (r->cases.count > KB_MOST_CASES)
        give_up_loosest(r);
}

void kb_add_case(kb_recorded *recorded, const kb_case *launched, kb_arena *arena) {
    size_t count = recorded->fields.count;
    if (!recorded->cases.at && !(recorded->cases.at = kb_alloc(arena, KB_MOST_CASES + 1, sizeof(kb_case))))
        return;
    kb_case *next = &recorded->cases.at[recorded->cases.count], *same = recorded->cases.at;
    if (!next->values && !(next->values = kb_alloc(arena, count, sizeof(kb_held))))
        return;
    next->launches = next->nanoseconds = 0;
    for (size_t i = 0; i < count; i++)
        next->values[i] = recorded->fields.at[i].varies ? (kb_held){0} : launched->values[i];
    while (!is_same(same->values, next->values, count))
        same++;
    same->launches += launched->launches, same->nanoseconds += launched->nanoseconds;
    if (same == next && ++recorded->cases.count > KB_MOST_CASES)
        make_room(recorded);
}

/* The more bodies, the more of the time they must take in. */
static bool has_few_sizes(const kb_recorded *r) {
    static const double shares[MOST_SIZES] = {0.5, 0.67, 0.8, 0.9};
    double sum = 0;
    for (size_t i = 0; i < r->cases.count && i < MOST_SIZES; i++)
        if ((sum += weight(&r->cases.at[i])) > shares[i] * (r->nanoseconds + r->launches))
            return true;
    return r->cases.count < 2;
}

/* What all cases agree on, which serves the sizes that were not seen. */
static kb_case common_case(const kb_recorded *r, kb_arena *arena) {
    kb_case common = {.values = kb_alloc(arena, r->fields.count, sizeof(kb_held))};
    for (size_t i = 0; common.values && r->cases.count && i < r->fields.count; i++) {
        common.values[i] = r->cases.at->values[i];
        KB_EACH (each, r->cases)
            if (!is_same(&each->values[i], &common.values[i], 1))
                common.values[i] = (kb_held){0};
    }
    return common;
}

static void add_body(kb_recorded *bodies, const kb_case *body, kb_field_kind last_to_count, kb_arena *arena) {
    bool fixes = false;
    for (size_t i = 0; body->values && i < bodies->fields.count; i++)
        fixes |= body->values[i].is_known && kb_field_kind_of(&bodies->fields.at[i]) <= last_to_count;
    if (fixes)
        kb_add_case(bodies, body, arena);
}

kb_recorded kb_choose_bodies(const kb_recorded *recorded, kb_field_kind last, kb_arena *arena) {
    enum { SMALLEST_PART = 10 };
    kb_recorded r = *recorded;
    r.fields = (kb_fields){0}, r.exact = true, r.specialised = (kb_strings){0}, r.left_alone = NULL;
    memset(&r.cases, 0, sizeof r.cases);
    KB_EACH (field, recorded->fields)
        KB_ADD(
            arena, r.fields,
            (kb_field){.name = field->name, .type = field->type, .varies = kb_field_kind_of(field) > last});
    kb_recorded bodies = r;
    KB_EACH (each, recorded->cases)
        kb_add_case(&r, each, arena);
    for (merge_and_sort(&r); !has_few_sizes(&r);)
        give_up_loosest(&r);
    for (size_t i = 0; i < r.cases.count && i < MOST_SIZES; i++)
        if (SMALLEST_PART * weight(&r.cases.at[i]) >= r.nanoseconds + r.launches)
            add_body(&bodies, &r.cases.at[i], KB_GRID_FIELD, arena);
    kb_case common = common_case(&r, arena);
    add_body(&bodies, &common, KB_VALUE_FIELD, arena);
    return bodies;
}
