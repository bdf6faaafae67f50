/* Work spread over threads. */
#ifndef KB_PARALLEL_H
#define KB_PARALLEL_H

#include "base/error.h"

/* Calls `run` for each index below `count` on up to `threads` threads, the caller's among them, and as a job
 * server allows. `thread` is below `threads`. After a failure no new index starts, and the first failure is
 * returned with its message.
 */
kb_status kb_parallel(size_t count, unsigned threads,
                      kb_status (*run)(void *user, size_t index, unsigned thread), void *user);

#endif
