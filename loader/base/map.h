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

static inline bool kb_map_has(const kb_map *map, const char *key) {
    return kb_map_get(map, kb_bytes_of(key)) != KB_ABSENT;
}
/* For a map that serves as a set. Whether the key is new. */
bool kb_map_mark(kb_arena *arena, kb_map *map, const char *key);

typedef KB_LIST(size_t) kb_indexes;

/* The same from a text to any number of values. */
typedef struct {
    kb_map keys;
    KB_LIST(kb_indexes) lists;
} kb_multimap;

/* In the order in which they were added. The list is the map's own. */
kb_indexes kb_multimap_get(const kb_multimap *map, const char *key);
void kb_multimap_add(kb_arena *arena, kb_multimap *map, const char *key, size_t value);

#endif
