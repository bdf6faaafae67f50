/* The CUDA driver and the HIP runtime behind one table. Each is opened on first need and never closed. */
#ifndef KB_DRIVER_H
#define KB_DRIVER_H

#include "base/system.h"
#include "model/target.h"

typedef struct kb_driver kb_driver;

typedef struct {
    const kb_driver *driver;
    void *context; /* CUDA's; HIP goes by the ordinal */
    int ordinal;
    unsigned multiprocessors;
    kb_target target;
} kb_device;

/* The vendors' functions agree in their arguments, and return 0 for success. */
typedef struct {
    int (*init)(unsigned flags);
    int (*version)(int *version);
    int (*attribute)(int *value, int attribute, int ordinal);
    int (*load)(void **module, const void *image);
    int (*unload)(void *module);
    int (*function)(void **function, void *module, const char *symbol);
    int (*function_attribute)(int *value, int attribute, void *function);
    int (*global)(void **address, size_t *size, void *module, const char *symbol);
    int (*upload)(void *address, const void *data, size_t size);
    int (*synchronize)(void *stream);
    int (*launch)(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                  unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **arguments,
                  void **extra);
    /* For timing. Only a stand-in for a driver lacks these, and nothing is then timed. */
    int (*event_create)(void **event, unsigned flags);
    int (*event_record)(void *event, void *stream);
    int (*event_wait)(void *event);
    int (*event_elapsed)(float *milliseconds, void *start, void *end);
    int (*event_destroy)(void *event);
    int (*is_capturing)(void *stream, int *capturing);
} kb_driver_calls;

enum { KB_FUNCTION_SHARED_BYTES = 1, KB_FUNCTION_LOCAL_BYTES = 3, KB_FUNCTION_REGISTERS = 4 };

struct kb_driver {
    const char *title;            /* "the CUDA driver" */
    const char *library_names;    /* newest first */
    bool borrows_images;          /* some releases keep a loaded image's address */
    const uint16_t *image_errors; /* the results that find fault with an image; ends with 0 */
    kb_status (*bind)(void *library);
    const char *(*error_name)(int result);
    /* The thread's device, or else the one of this ordinal. With `activate`, gives the thread a context too.
     */
    kb_status (*current)(int ordinal, bool activate, kb_device *out_device);
    /* Makes the device current for the thread, and `leave` restores what was. */
    kb_status (*enter)(const kb_device *device, intptr_t *out_before);
    void (*leave)(const kb_device *device, intptr_t before);
    kb_driver_calls calls;
    unsigned release; /* major * 100 + minor */
};

extern kb_driver kb_cuda_driver, kb_hip_driver;

/* Asks the vendors in the order given, but first one that the process already uses. */
kb_status kb_find_device(const kb_vendor *vendors, size_t count, int ordinal, bool activate,
                         kb_device *out_device);

/* Whether the process has loaded a driver, through kbake or by itself. */
bool kb_driver_is_loaded(void);

/* KBAKE_ERROR_DRIVER for a result other than 0. */
kb_status kb_driver_result(const kb_driver *driver, int result, const char *action);
/* The same for a call on an image, but KBAKE_ERROR_NO_VARIANT if the fault is the image's: another may serve.
 */
kb_status kb_driver_verdict(const kb_driver *driver, int result, const char *action);

#endif
