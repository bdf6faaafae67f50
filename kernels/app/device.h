/* GPU memory and timing for either vendor, with no vendor header. An application with a CUDA or HIP runtime
 * of its own would use that. Work goes to the default stream, and an error ends the program. */
#ifndef APP_DEVICE_H
#define APP_DEVICE_H

#include <kbake/kbake.h>
#include <stdbool.h>
#include <stddef.h>

/* Whether any driver reports a GPU. It tells a machine without one from a driver that failed. */
bool device_present(void);

/* Binds to the driver that loaded this kernel. The calls below need that, and the context that kbake_load()
 * made current. */
void device_open(const kbake_kernel *kernel);

bool device_is_cuda(void);

/* The bytes start as 0xff, so that output which a kernel never wrote cannot pass a check. */
void *device_alloc(size_t size);
void device_free(void *memory);
void device_upload(void *memory, const void *data, size_t size);
void device_download(void *data, void *memory, size_t size);
void device_memset(void *memory, unsigned char value, size_t size);
void device_synchronise(void);

void *device_event_new(void);
void device_event_free(void *event);
void device_event_record(void *event);

/* Waits for `stop`. */
float device_elapsed_ms(void *start, void *stop);

#endif
