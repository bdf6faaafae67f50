/* The device operations of a back end whose driver has the calls that GPU vendors' have in common. */
#ifndef KB_RUNTIME_H
#define KB_RUNTIME_H

#include "base/system.h"
#include "model/backend.h"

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
    int (*resident_blocks)(int *count, void *function, int threads, size_t shared_bytes); /* optional */
    /* For timing. Only a stand-in for a driver lacks these, and nothing is then timed. */
    int (*event_create)(void **event, unsigned flags);
    int (*event_record)(void *event, void *stream);
    int (*event_wait)(void *event);
    int (*event_elapsed)(float *milliseconds, void *start, void *end);
    int (*event_destroy)(void *event);
    int (*is_capturing)(void *stream, int *capturing);
} kb_runtime_calls;

#define KB_RUNTIME_CALL(name, member)                                                                        \
    { name, offsetof(kb_runtime_calls, member), false }
#define KB_OPTIONAL_CALL(name, member)                                                                       \
    { name, offsetof(kb_runtime_calls, member), true }

typedef struct {
    const char *title;
    const char *library_names;                   /* a list, newest first */
    const char *(*last_resort)(kb_arena *arena); /* a path to try after those; may be NULL */
    const uint16_t *image_errors;                /* the results that find fault with an image; ends with 0 */
    kb_status (*bind)(void *library);
    const char *(*error_name)(int result);
    void (*forget_error)(void); /* which the application would else take for its own; may be NULL */
    kb_runtime_calls calls;
} kb_runtime;

/* KBAKE_ERROR_DRIVER for a result other than 0. */
kb_status kb_runtime_result(const kb_runtime *runtime, int result, const char *action);

bool kb_runtime_is_in_use(void *state);
kb_status kb_runtime_open(void *state);
kb_status kb_runtime_load(const kb_device *device, kb_bytes image, void **out_code);
kb_status kb_runtime_find_kernel(const kb_device *device, void *code, bool measure, kbake_kernel *kernel);
kb_status kb_runtime_find_variable(const kb_device *device, void *code, const char *symbol,
                                   void **out_address, size_t *out_size);
void kb_runtime_unload(const kb_device *device, void *code);
kb_status kb_runtime_write(const kb_device *device, void *address, kb_bytes bytes);
/* One that is neither cooperative nor in clusters. */
kb_status kb_runtime_launch(const kb_device *device, const kbake_kernel *kernel, const kb_launch *launch);
/* Shrinks a grid that may be shrunk, given how many of its blocks or clusters can run at once. */
void kb_shrink_grid(kb_launch *launch, unsigned at_once);
/* Of the launch's blocks, on the whole device. 0 if the driver does not say. */
unsigned kb_runtime_resident(const kb_device *device, const kbake_kernel *kernel, const kb_launch *launch);
/* Takes a driver's name for the device. */
void kb_name_device(kb_device *device, const char *name);
bool kb_runtime_mark(const kb_device *device, void *stream, void **mark);
bool kb_runtime_time_between(const kb_device *device, void *start, void *end, double *out_nanoseconds);
void kb_runtime_free_mark(const kb_device *device, void *mark);

#define KB_RUNTIME_OPS(runtime)                                                                              \
    .state = &(runtime), .is_in_use = kb_runtime_is_in_use, .open = kb_runtime_open,                         \
    .load = kb_runtime_load, .find_kernel = kb_runtime_find_kernel,                                          \
    .find_variable = kb_runtime_find_variable, .unload = kb_runtime_unload, .write = kb_runtime_write,       \
    .mark = kb_runtime_mark, .time_between = kb_runtime_time_between, .free_mark = kb_runtime_free_mark

#endif
