/* A hash table from bytes to numbers, in an arena. It works zero-filled and does not copy its keys. */
#ifndef KB_MAP_H
#define KB_MAP_H

#include "base/memory.h"

typedef struct {
    struct kb_map_slot *slots;
    size_t count, room;
} kb_map;

/* KB_ABSENT if the key is not there. */
size_t kb_map_get(const kb_map *map, kb_bytes key);
/* Adds the key unless it is there, and returns the value that it now has. */
size_t kb_map_add(kb_arena *arena, kb_map *map, kb_bytes key, size_t value);

#endif
