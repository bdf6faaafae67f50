/* The process's one table from host addresses to what was registered there. Launches read it, so readers
 * take no lock. Writers must exclude each other. */
#ifndef KB_ADDRESSES_H
#define KB_ADDRESSES_H

#include <stdbool.h>
#include <stdint.h>

void *kb_address_get(uintptr_t address);
/* NULL removes it. False if memory ran out. */
bool kb_address_set(uintptr_t address, void *value);

#endif
