/* Finds a device. Each back end is opened on first need, and never closed. */
#ifndef KB_DEVICE_H
#define KB_DEVICE_H

#include "model/backend.h"

/* Asks the back ends in the order given, but first one that the process already uses. `context` is the
 * application's, or NULL. */
kb_status kb_find_device(const kb_backend_id *backends, size_t count, kb_device_query query, int ordinal,
                         void *context, kb_device *out_device);

enum { KB_MOST_DEVICES = 256 };
typedef KB_LIST(kb_device) kb_devices;

/* All of a back end. With none, the thread's message says why. */
kb_devices kb_list_devices(kb_backend_id backend, kb_arena *arena);

/* Whether the process uses any back end, through kbake or by itself. */
bool kb_uses_a_device(void);

#endif
