/* The order in which variants are compiled. */
#ifndef KB_QUEUE_H
#define KB_QUEUE_H

#include "matrix/plan.h"
#include "matrix/workshop.h"

/* Siblings that are still to compile, as a range of `missed`. A thread stays with its group, whose
 * precompiled header it has. */
typedef struct {
    size_t next, end;
    unsigned threads;
    double weight; /* a guess at how long it takes */
    bool heavy;    /* most of a first compile is spent on its headers */
    bool follows;  /* another group makes its PTX */
    /* The latest times of a thread's first compile in it, and of a later one; 0 until known. */
    double first_seconds, later_seconds;
} kb_group;

typedef struct {
    const kb_plan *plan;
    kb_workshop *shop;
    KB_LIST(size_t) missed;
    KB_LIST(kb_group) groups;
    kb_map fronts;
    double unit_weight; /* of the last group's variants */
    size_t begun;       /* groups */
} kb_queue;

/* Takes the plan's variants in their order. It fails for one that no tool reaches. */
kb_status kb_queue_add(kb_queue *queue, size_t planned);
void kb_queue_sort(kb_queue *queue);
/* The group for a thread to join, or NULL. */
kb_group *kb_queue_next(kb_queue *queue);
/* Keeps the time of one of a unit's compiles in the build cache, for later builds' order. */
void kb_queue_note_time(const kb_queue *queue, size_t unit, double seconds);

#endif
