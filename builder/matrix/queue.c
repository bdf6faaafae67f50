#include "matrix/queue.h"

#include <stdlib.h>

enum { LIBRARY_HEADER_BYTES = 100000 };

/* A guess at the text that one compile parses. */
static uint64_t bytes_to_parse(const kb_tree *tree) {
    return tree->encoded.size + LIBRARY_HEADER_BYTES * tree->externals.count;
}

static kb_digest time_key(const kb_queue *queue, size_t index) {
    const kb_unit *unit = &queue->plan->manifest->catalog.units.at[index];
    kb_codec codec = {0};
    kb_put_string(&codec, "kbake compile time");
    kb_put_string(&codec, queue->plan->manifest->name);
    kb_put_string(&codec, unit->module);
    kb_put_string(&codec, kb_unit_kernel(unit));
    kb_put_number(&codec, unit->backend);
    return kb_digest_of(&codec);
}

void kb_queue_note_time(const kb_queue *queue, size_t unit, double seconds) {
    kb_digest key = time_key(queue, unit);
    if (queue->shop->cache)
        kb_store_put(queue->shop->cache, &key, (kb_bytes){(const uint8_t *)&seconds, sizeof seconds});
}

/* Its last time, in seconds. A unit with none may take any time: its bytes put it before those. */
static double weight_of(const kb_queue *queue, size_t unit) {
    enum { LONGER_THAN_ANY = 100000 };
    kb_digest key = time_key(queue, unit);
    kb_bytes stored;
    double weight = LONGER_THAN_ANY + (double)bytes_to_parse(queue->plan->manifest->projects[unit].tree);
    if (queue->shop->cache && kb_store_get(queue->shop->cache, &key, queue->plan->arena, &stored) &&
        stored.size == sizeof weight)
        memcpy(&weight, stored.data, sizeof weight);
    return weight;
}

static kb_status add_group(kb_queue *queue, const kb_planned *planned) {
    const kb_plan *plan = queue->plan;
    const kb_variant *variant = &planned->variant;
    kb_status status = kb_check_reach(&queue->shop->compiler, variant->unit, &variant->target, variant->form);
    if (status)
        return kb_fail(status, "%s: module '%s': %s", plan->manifest->path, variant->unit->module,
                       kb_error());
    kb_strings options = variant->unit->options;
    const char *front = kb_format(plan->arena, "%u %s %s", planned->cell.unit,
                                  kb_front_target(variant->unit, &variant->target, &options, plan->arena),
                                  variant->mode->name);
    KB_ADD(plan->arena, queue->groups,
           (kb_group){.next = queue->missed.count,
                      .heavy = bytes_to_parse(plan->manifest->projects[planned->cell.unit].tree) >=
                               LIBRARY_HEADER_BYTES,
                      .follows = !kb_map_mark(plan->arena, &queue->fronts, front)});
    queue->unit_weight = weight_of(queue, planned->cell.unit);
    return kb_memory_status();
}

kb_status kb_queue_add(kb_queue *queue, size_t planned) {
    const kb_planned *all = queue->plan->variants.at;
    if (!queue->missed.count ||
        !kb_are_siblings(&all[planned], &all[queue->missed.at[queue->missed.count - 1]]))
        KB_TRY(add_group(queue, &all[planned]));
    KB_ADD(queue->plan->arena, queue->missed, planned);
    KB_CHECK_ALLOCATED(queue->groups.count);
    kb_group *last = &queue->groups.at[queue->groups.count - 1];
    last->end = queue->missed.count;
    last->weight += queue->unit_weight;
    return KBAKE_OK;
}

static int heaviest_first(const void *a, const void *b) {
    const kb_group *x = a, *y = b;
    return x->follows != y->follows ? x->follows - y->follows
           : x->weight > y->weight  ? -1
           : x->weight < y->weight  ? 1
           : x->next < y->next      ? -1
                                    : 1;
}

/* Those that differ in their bounds alone come together, and so share nvcc's preprocessing. */
static int by_profile(const void *a, const void *b, void *variants) {
    size_t x = *(const size_t *)a, y = *(const size_t *)b;
    const kb_planned *planned = variants;
    int order = strcmp(planned[x].cell.profile, planned[y].cell.profile);
    return order ? order : x < y ? -1 : 1;
}

void kb_queue_sort(kb_queue *queue) {
    KB_EACH (each, queue->groups)
        qsort_r(queue->missed.at + each->next, each->end - each->next, sizeof(size_t), by_profile,
                queue->plan->variants.at);
    if (queue->groups.count)
        qsort(queue->groups.at, queue->groups.count, sizeof *queue->groups.at, heaviest_first);
}

/* A newcomer must parse the headers anew, and would hold the build up if the group's own threads can finish
 * in less than that takes. Making the precompiled header, which it can do without, is a third of a first
 * compile. */
static bool needs_help(const kb_group *each) {
    size_t rounds = (each->end - each->next + each->threads - 1) / each->threads;
    return rounds && (!each->heavy || each->later_seconds == 0 ||
                      (double)rounds * each->later_seconds > each->first_seconds * 2 / 3);
}

/* A group that nobody has begun, or else the one with most left for each of its threads. One that follows
 * would only wait, while those that lead need help. */
kb_group *kb_queue_next(kb_queue *queue) {
    kb_group *fresh = queue->begun < queue->groups.count ? &queue->groups.at[queue->begun] : NULL,
             *best = NULL;
    KB_EACH (each, queue->groups) {
        if (fresh && (each == fresh || each->follows || !fresh->follows))
            break;
        if (needs_help(each) &&
            (!best || (each->end - each->next) * best->threads > (best->end - best->next) * each->threads))
            best = each;
    }
    queue->begun += fresh && !best;
    return best ? best : fresh;
}
