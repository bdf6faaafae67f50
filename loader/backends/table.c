/* The back ends, in the order by which archives number them. Each program compiles this for the columns it
 * needs. */
#include "model/backend.h"

/* Only the first kind has commands that kbake can read and wrap. */
#define USUAL(each) each(cuda) each(hip)
#ifdef KB_FOR_LOADING
#define ON_REQUEST(each)
#else
#define ON_REQUEST(each) each(cpu) each(opencl)
#endif

#if defined(KB_FOR_WORKER)
#define COLUMNS(name) .worker = &kb_##name##_worker
#elif defined(KB_FOR_LOADING)
#define COLUMNS(name) .targets = &kb_##name##_targets, .device = &kb_##name##_device
#else
#define COLUMNS(name)                                                                                        \
    .targets = &kb_##name##_targets, .device = &kb_##name##_device, .compile = &kb_##name##_compile
#endif

#if defined(KB_FOR_BUILDER)
#define WRAPPING(name) .commands = &kb_##name##_commands, .wrap = &kb_##name##_wrap
#elif defined(KB_FOR_WRAPPED)
#define WRAPPING(name) .runtime = &kb_##name##_runtime
#else
#define WRAPPING(name)
#endif

#define DECLARE(name)                                                                                        \
    extern const kb_target_ops kb_##name##_targets;                                                          \
    extern const kb_device_ops kb_##name##_device;                                                           \
    extern const kb_compile_ops kb_##name##_compile;                                                         \
    extern const kb_worker_ops kb_##name##_worker;                                                           \
    extern const kb_command_ops kb_##name##_commands;                                                        \
    extern const kb_wrap_ops kb_##name##_wrap;                                                               \
    extern const kb_runtime_ops kb_##name##_runtime;
USUAL(DECLARE)
ON_REQUEST(DECLARE)

#define ROW(name) {COLUMNS(name)},
#define USUAL_ROW(name) {COLUMNS(name), WRAPPING(name)},
const kb_backend kb_backends[KB_BACKENDS] = {USUAL(USUAL_ROW) ON_REQUEST(ROW)};
