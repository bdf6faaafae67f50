#include "base/map.h"

struct kb_map_slot {
    kb_bytes key;
    size_t value;
};

static struct kb_map_slot *slot_for(const kb_map *map, kb_bytes key) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < key.size; i++)
        hash = (hash ^ key.data[i]) * UINT64_C(0x100000001b3);
    for (size_t i = hash ^ hash >> 32;; i++) {
        struct kb_map_slot *slot = &map->slots[i & (map->room - 1)];
        if (!slot->key.data || kb_same_bytes(slot->key, key))
            return slot;
    }
}

size_t kb_map_get(const kb_map *map, kb_bytes key) {
    const struct kb_map_slot *slot = map->count ? slot_for(map, key) : NULL;
    return slot && slot->key.data ? slot->value : KB_ABSENT;
}

size_t kb_map_add(kb_arena *arena, kb_map *map, kb_bytes key, size_t value) {
    if (4 * map->count >= 3 * map->room) {
        kb_map larger = {.count = map->count, .room = map->room ? 2 * map->room : 16};
        larger.slots = kb_alloc(arena, larger.room, sizeof *larger.slots);
        if (!larger.slots)
            return value;
        for (size_t i = 0; i < map->room; i++)
            if (map->slots[i].key.data)
                *slot_for(&larger, map->slots[i].key) = map->slots[i];
        *map = larger;
    }
    struct kb_map_slot *slot = slot_for(map, key);
    if (!slot->key.data) {
        *slot = (struct kb_map_slot){key, value};
        map->count++;
    }
    return slot->value;
}

bool kb_map_mark(kb_arena *arena, kb_map *map, const char *key) {
    size_t count = map->count;
    kb_map_add(arena, map, kb_bytes_of(key), count);
    return map->count > count;
}

kb_indexes kb_multimap_get(const kb_multimap *map, const char *key) {
    size_t list = kb_map_get(&map->keys, kb_bytes_of(key));
    return list < map->lists.count ? map->lists.at[list] : (kb_indexes){0};
}

void kb_multimap_add(kb_arena *arena, kb_multimap *map, const char *key, size_t value) {
    size_t list = kb_map_add(arena, &map->keys, kb_bytes_of(key), map->lists.count);
    if (list == map->lists.count)
        KB_ADD(arena, map->lists, (kb_indexes){0});
    if (list < map->lists.count)
        KB_ADD(arena, map->lists.at[list], value);
}
