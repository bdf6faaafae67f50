#include "wrapped/addresses.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { FIRST_ROOM = 256 };

typedef struct {
    atomic_uintptr_t address; /* 0 while it is free; a removed one stays, with no value */
    _Atomic(void *) value;
} slot;

typedef struct table {
    struct table *smaller; /* never freed, since a reader may be in it */
    size_t room, used;
    slot slots[];
} table;

static _Atomic(table *) current;

static slot *slot_of(table *in, uintptr_t address) {
    size_t at = (size_t)((address * UINT64_C(0x9e3779b97f4a7c15)) >> 32);
    for (uintptr_t held; (held = in->slots[at &= in->room - 1].address) && held != address;)
        at++;
    return &in->slots[at];
}

void *kb_address_get(uintptr_t address) {
    table *in = current;
    slot *found = in ? slot_of(in, address) : NULL;
    return found && found->address == address ? found->value : NULL;
}

static void put(table *in, uintptr_t address, void *value) {
    slot *place = slot_of(in, address);
    in->used += !place->address;
    place->value = value;
    place->address = address;
}

static table *grow(table *old) {
    size_t room = old ? 2 * old->room : FIRST_ROOM;
    table *new = calloc(1, sizeof *new + room * sizeof(slot));
    if (!new)
        return NULL;
    new->smaller = old;
    new->room = room;
    for (size_t i = 0; old && i < old->room; i++)
        if (old->slots[i].value)
            put(new, old->slots[i].address, old->slots[i].value);
    current = new;
    return new;
}

bool kb_address_set(uintptr_t address, void *value) {
    table *in = current;
    if (!address || (!value && !kb_address_get(address)))
        return true;
    if (!in || (value && 2 * in->used >= in->room))
        in = grow(in);
    if (in)
        put(in, address, value);
    return in;
}
